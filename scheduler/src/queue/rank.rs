//! The order of the queue.

use berth_abi::PodId;

use crate::framework::enqueue::{ShareId, SortKey};

/// A pod and its rank. The order of the fields is the order of the queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct QueuedPod {
    pub sort_key: SortKey,
    pub arrival: u64,
    pub pod: PodId,
    pub share: Option<ShareId>,
}
