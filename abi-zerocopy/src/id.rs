//! How the host and a call frame name nodes, pods and stores, and where a pod stands.

use crate::container::Map;
use crate::handle::Handle;
use crate::layout::{NodeRow, PodRow, StoredValues};

/// Names a node, or a view of one, in a call frame. It lasts until the snapshot next changes: the
/// host holds a `NodeKey` for longer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct NodeId(pub Handle<NodeRow>);

/// Names a pod in a call frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct PodId(pub Handle<PodRow>);

/// Names a plugin's store in a call frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct StoreId(pub Handle<Map<StoredValues>>);

/// Where a pod stands with the scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PodState {
    /// Not on a node.
    Pending = 0,
    /// Counted against a node, with its binding not yet seen in the watch.
    Assumed = 1,
    /// Assumed, and held by a Permit plugin.
    Waiting = 2,
    /// Bound to a node.
    Bound = 3,
    /// Succeeded or Failed: it no longer counts against its node.
    Finished = 4,
    /// Not in the cluster: deleted during its cycle, or known only from a request.
    Absent = 5,
}

impl PodState {
    /// Whether the pod counts against a node.
    #[inline]
    pub fn is_placed(self) -> bool {
        matches!(self, Self::Assumed | Self::Waiting | Self::Bound)
    }

    #[inline]
    pub fn decode(state: u32) -> Self {
        const ALL: [PodState; 5] =
            [PodState::Pending, PodState::Assumed, PodState::Waiting, PodState::Bound, PodState::Finished];
        ALL.get(state as usize).copied().unwrap_or(Self::Absent)
    }
}
