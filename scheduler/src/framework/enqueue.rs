//! PreEnqueue, QueueSort and QueueShare.

use std::hash::BuildHasher;

use berth_abi::frame::{self, Tag};
use berth_abi::{Code, Hook};
use rustc_hash::FxBuildHasher;

use super::runner::Framework;
use super::status::Status;

/// What QueueSort gives a pod. The lowest key goes first.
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

/// Runs the PreEnqueue plugins until one objects.
pub fn pre_enqueue(framework: &mut Framework) -> Result<(), Status> {
    framework.extension_point(Hook::PreEnqueue, |framework| {
        for enabled in framework.profile().at(Hook::PreEnqueue) {
            framework.call(enabled.plugin, Hook::PreEnqueue, &[])?;
        }
        Ok(())
    })
}

/// Gives the pod's rank in the queue, or the status that keeps it out.
pub(crate) fn rank(framework: &mut Framework) -> Result<Rank, Status> {
    if framework.env().holds.destinations().is_closed_to(framework.cycle().pod()) {
        return Err(Status::of_berth(
            Code::UnschedulableAndUnresolvable,
            "waiting for the pod that it replaces to stop",
        ));
    }
    pre_enqueue(framework)?;
    Ok(Rank { sort_key: sort_key(framework)?, share: queue_share(framework)? })
}

fn sort_key(framework: &mut Framework) -> Result<SortKey, Status> {
    if let Some(sorter) = framework.profile().at(Hook::QueueSort).first()
        && framework.call(sorter.plugin, Hook::QueueSort, &[])? == Code::Success
    {
        return Ok(SortKey(framework.reply().values));
    }
    Ok(SortKey::by_priority(framework.pod().priority(), framework.cycle().queued_at()))
}

/// The first plugin that names a share decides.
pub(crate) fn queue_share(framework: &mut Framework) -> Result<Option<Share>, Status> {
    for enabled in framework.profile().at(Hook::QueueShare) {
        if framework.call(enabled.plugin, Hook::QueueShare, &[])? != Code::Success {
            continue;
        }
        let reply = framework.reply();
        if let Some(name) = frame::records(&reply.output).flatten().find(|record| record.tag == Some(Tag::Share)) {
            let plugin = framework.profile().plugin_name(enabled.plugin);
            let id = ShareId(FxBuildHasher.hash_one((plugin, name.fields[0])));
            return Ok(Some(Share { id, standing: reply.values[0] }));
        }
    }
    Ok(None)
}
