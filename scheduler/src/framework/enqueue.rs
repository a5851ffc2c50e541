//! PreEnqueue and QueueSort.

use berth_abi::{Code, Hook};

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
}

impl Framework<'_> {
    pub fn pre_enqueue(&mut self) -> Result<(), Status> {
        self.call_all(Hook::PreEnqueue)
    }

    /// Gives the pod's rank in the queue, or the status that keeps it out.
    pub(crate) fn enqueue(&mut self) -> Result<SortKey, Status> {
        self.pre_enqueue()?;
        if let Some(sorter) = self.profile.at(Hook::QueueSort).first()
            && self.call(sorter.plugin, Hook::QueueSort, &[])? == Code::Success
        {
            return Ok(SortKey(self.runtime.reply.values));
        }
        Ok(SortKey::by_priority(self.pod().priority(), self.cycle.queued_at))
    }
}
