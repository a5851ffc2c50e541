//! The three views that lead to each other, and how each is made. Their other methods have a file each.

use crate::container::{Item, List};
use crate::handle::Handle;
use crate::id::{NodeId, PodId, PodState};
use crate::layout::{NodeRow, PodRow};
use crate::region::Region;

/// The row that a stale or foreign id reads as.
static NO_POD: PodRow = PodRow {
    state: PodState::Absent as u32,
    node: Handle::NULL,
    placed_at: 0,
    detail: Handle::NULL,
    cycle_document: Handle::NULL,
    document: Handle::NULL,
    protobuf: Handle::NULL,
    same_label_pods: Handle::NULL,
    terms: Handle::NULL,
};

/// The cluster, as it stands for the length of one call.
#[derive(Clone, Copy)]
pub struct Cluster<'a>(Region<'a>);

/// A node. In Filter it may be a view with some pods added or removed, and totals to match.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    region: Region<'a>,
    row: &'a NodeRow,
    #[cfg(not(target_arch = "wasm32"))]
    handle: Handle<NodeRow>,
}

/// A pod. Times are milliseconds since the Unix epoch.
#[derive(Clone, Copy)]
pub struct Pod<'a> {
    region: Region<'a>,
    row: &'a PodRow,
    handle: Handle<PodRow>,
}

/// Nodes whose ids have been checked together, so that a loop over them checks nothing.
#[derive(Clone, Copy)]
pub struct NodeList<'a> {
    region: Region<'a>,
    rows: &'a [Handle<NodeRow>],
}

impl<'a> Region<'a> {
    #[cfg(feature = "host")]
    #[inline]
    pub fn cluster(self) -> Cluster<'a> {
        Cluster(self)
    }

    #[inline]
    pub fn node(self, handle: Handle<NodeRow>) -> Node<'a> {
        Node {
            region: self,
            row: self.get(handle),
            #[cfg(not(target_arch = "wasm32"))]
            handle,
        }
    }

    #[inline]
    pub fn pod(self, handle: Handle<PodRow>) -> Pod<'a> {
        Pod { region: self, row: self.get(handle), handle }
    }

    #[inline]
    pub(super) fn pods(self, items: &'a [Item<PodRow>]) -> impl ExactSizeIterator<Item = Pod<'a>> + Clone + use<'a> {
        items.iter().map(move |item| self.pod(item.handle))
    }

    /// Each node of the list, with the number of times that it occurs.
    pub(super) fn placements(
        self,
        list: Handle<List<NodeRow>>,
    ) -> impl ExactSizeIterator<Item = (Node<'a>, u32)> + use<'a> {
        self.items(list).iter().map(move |item| (self.node(item.handle), item.count))
    }
}

impl<'a> Cluster<'a> {
    /// The snapshot that the host mapped at `base`.
    ///
    /// # Safety
    /// `base` comes from the current call's frame. The result does not outlive that call, and is given only that
    /// frame's ids.
    #[cfg(target_arch = "wasm32")]
    #[doc(hidden)]
    #[inline]
    #[allow(unsafe_code)]
    pub unsafe fn mapped_at(base: *const u8) -> Self {
        // SAFETY: passed on to the caller.
        Self(unsafe { Region::new(base) })
    }

    #[inline]
    pub(super) fn region(self) -> Region<'a> {
        self.0
    }

    /// An id at which this snapshot has no node gives an empty node that is not present.
    #[doc(hidden)]
    #[inline]
    pub fn node_at(self, id: NodeId) -> Node<'a> {
        self.0.node(self.0.node_row(id).unwrap_or_default())
    }

    /// `None` if one of the ids cannot be that of a node of this snapshot.
    #[doc(hidden)]
    #[inline]
    pub fn nodes_at(self, ids: &'a [NodeId]) -> Option<NodeList<'a>> {
        Some(NodeList { region: self.0, rows: self.0.node_rows(ids)? })
    }

    /// A stale or foreign id gives an empty pod that is [`Absent`](PodState::Absent), and whose id is null.
    #[doc(hidden)]
    #[inline]
    pub fn pod_at(self, id: PodId) -> Pod<'a> {
        match self.0.pod_row(id) {
            Some(row) => self.0.pod(row),
            // A call that is about no pod reads the zero page, as it does in a guest.
            None if id == PodId::default() => self.0.pod(Handle::NULL),
            None => Pod { region: self.0, row: &NO_POD, handle: Handle::NULL },
        }
    }
}

impl<'a> Node<'a> {
    /// Guests lack this method, so that a plugin cannot keep an id past its call.
    #[cfg(not(target_arch = "wasm32"))]
    #[doc(hidden)]
    #[inline]
    pub fn id(&self) -> NodeId {
        self.region.node_id(self.handle)
    }

    /// Where `pod` is among this node's [`pods`](Self::pods).
    #[doc(hidden)]
    pub fn position_of(&self, pod: Pod) -> Option<usize> {
        self.region.items(self.row.pods).binary_search_by_key(&pod.handle, |item| item.handle).ok()
    }

    #[inline]
    pub(super) fn region(&self) -> Region<'a> {
        self.region
    }

    #[inline]
    pub(super) fn row(&self) -> &'a NodeRow {
        self.row
    }
}

impl<'a> Pod<'a> {
    /// Guests lack this method, so that a plugin cannot keep an id past its call.
    #[cfg(not(target_arch = "wasm32"))]
    #[doc(hidden)]
    #[inline]
    pub fn id(&self) -> PodId {
        self.region.pod_id(self.handle)
    }

    #[inline]
    pub(super) fn region(&self) -> Region<'a> {
        self.region
    }

    #[inline]
    pub(super) fn row(&self) -> &'a PodRow {
        self.row
    }
}

impl<'a> NodeList<'a> {
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Node<'a>> + Clone + use<'a> {
        self.rows.iter().map(move |row| self.region.node(*row))
    }
}
