//! PreEnqueue, QueueSort and QueueShare.

use std::hash::BuildHasher;

use berth_abi::frame::{self, Tag};
use berth_abi::{Code, Hook};
use rustc_hash::FxBuildHasher;

use super::context::Framework;
use super::status::Status;

/// The lowest goes first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SortKey([i64; 4]);

impl SortKey {
    /// PrioritySort's order.
    pub fn by_priority(priority: i32, queued_at: i64) -> Self {
        Self([-i64::from(priority), queued_at, 0, 0])
    }

    /// The part that counts before a share's standing.
    pub fn leading_part(self) -> i64 {
        self.0[0]
    }
}

/// A hash of a plugin's name and its name for the share.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ShareId(u64);

#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub id: ShareId,
    pub standing: i64,
}

/// A pod's place in the queue.
pub(crate) struct Rank {
    pub sort_key: SortKey,
    pub share: Option<Share>,
}

impl Framework<'_> {
    pub fn pre_enqueue(&mut self) -> Result<(), Status> {
        self.call_all(Hook::PreEnqueue)
    }

    /// Gives the pod's rank in the queue, or the status that keeps it out.
    pub(crate) fn enqueue(&mut self) -> Result<Rank, Status> {
        self.pre_enqueue()?;
        Ok(Rank { sort_key: self.sort_key()?, share: self.queue_share()? })
    }

    fn sort_key(&mut self) -> Result<SortKey, Status> {
        if let Some(sorter) = self.profile.at(Hook::QueueSort).first()
            && self.call(sorter.plugin, Hook::QueueSort, &[])? == Code::Success
        {
            return Ok(SortKey(self.runtime.reply.values));
        }
        Ok(SortKey::by_priority(self.pod().priority(), self.cycle.queued_at))
    }

    /// The first plugin that names a share decides.
    pub(crate) fn queue_share(&mut self) -> Result<Option<Share>, Status> {
        for enabled in self.profile.at(Hook::QueueShare) {
            if self.call(enabled.plugin, Hook::QueueShare, &[])? != Code::Success {
                continue;
            }
            let reply = &self.runtime.reply;
            if let Some(name) = frame::records(&reply.output).flatten().find(|record| record.tag == Some(Tag::Share)) {
                let id = ShareId(FxBuildHasher.hash_one((self.profile.plugin_name(enabled.plugin), name.fields[0])));
                return Ok(Some(Share { id, standing: reply.values[0] }));
            }
        }
        Ok(None)
    }
}
