//! The three views that lead to each other, and how each is made. Their other methods have a file each.

use crate::container::{Item, List};
use crate::handle::Handle;
use crate::id::{NodeId, PodId};
use crate::layout::{NodeRow, PodRow};
use crate::region::Region;

/// The cluster, as it stands for the length of one call.
#[derive(Clone, Copy)]
pub struct Cluster<'a>(pub Region<'a>);

/// A node. In Filter it may be a view with some pods added or removed, and totals to match.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(super) cluster: Cluster<'a>,
    pub(super) row: &'a NodeRow,
    pub(super) id: NodeId,
}

/// A pod. Times are milliseconds since the Unix epoch.
#[derive(Clone, Copy)]
pub struct Pod<'a> {
    pub(super) cluster: Cluster<'a>,
    pub(super) row: &'a PodRow,
    pub(super) id: PodId,
}

impl<'a> Cluster<'a> {
    /// The snapshot that the host mapped at `base`.
    ///
    /// # Safety
    /// `base` comes from the current call's frame, and the result does not outlive that call.
    #[doc(hidden)]
    #[inline]
    #[allow(unsafe_code)]
    pub unsafe fn mapped_at(base: *const u8) -> Self {
        // SAFETY: passed on to the caller.
        Self(unsafe { Region::new(base) })
    }

    #[doc(hidden)]
    #[inline]
    pub fn node_at(self, id: NodeId) -> Node<'a> {
        Node { cluster: self, row: self.0.get(id.0), id }
    }

    #[doc(hidden)]
    #[inline]
    pub fn pod_at(self, id: PodId) -> Pod<'a> {
        Pod { cluster: self, row: self.0.get(id.0), id }
    }

    #[inline]
    pub(super) fn pods_in(self, items: &'a [Item<PodRow>]) -> impl ExactSizeIterator<Item = Pod<'a>> + Clone + use<'a> {
        items.iter().map(move |item| self.pod_at(PodId(item.handle)))
    }

    /// Each node of the list, with the number of times that it occurs.
    pub(super) fn placements(
        self,
        list: Handle<List<NodeRow>>,
    ) -> impl ExactSizeIterator<Item = (Node<'a>, u32)> + use<'a> {
        self.0.items(list).iter().map(move |item| (self.node_at(NodeId(item.handle)), item.count))
    }
}
