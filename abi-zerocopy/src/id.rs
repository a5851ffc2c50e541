//! How the host and a call frame name nodes, pods and stores, and where a pod stands.
//!
//! An id may outlive its record, or be given to another snapshot. So the host follows an id only after
//! a look at the [`SegmentTable`](crate::layout::SegmentTable), which makes any bits safe. A guest has no such
//! table and needs none: its safe code cannot get hold of an id, and the SDK follows only those of the current call.
#![allow(unsafe_code)]

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::container::Map;
use crate::handle::Handle;
use crate::layout::{NodeRow, PodRow, PodSlot, SEGMENT, SegmentContents, StoredValues};
use crate::region::{Region, SEGMENT_TABLE};

const IS_GUEST: bool = cfg!(target_arch = "wasm32");

/// Names a node, or a view of a node, until the snapshot next changes. It is a bare address, so that a list of nodes
/// is copied into a frame as it is. A later node may reuse the address: the host holds a `NodeKey` across changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct NodeId(Handle<NodeRow>);

/// Names one pod of one snapshot until the pod is released, and from then on no pod.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodId {
    row: Handle<PodRow>,
    serial: u32,
}

/// Names a plugin's store. Once the store is released, the next new store gets the id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct StoreId(Handle<Map<StoredValues>>);

impl PodId {
    /// The pod that a frame's header names.
    ///
    /// # Safety
    /// `offset` comes from the current call's frame, and the result is not used after that call.
    #[cfg(target_arch = "wasm32")]
    #[inline]
    pub unsafe fn from_frame(offset: u32) -> Self {
        // SAFETY: passed on to the caller.
        Self { row: unsafe { Handle::at(offset) }, serial: 0 }
    }

    /// What a frame's header holds for the pod.
    #[inline]
    pub fn offset(self) -> u32 {
        self.row.offset()
    }
}

// Serials differ from run to run, so they are kept out of the order of hash maps and out of logs.

impl Hash for PodId {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.row.hash(state);
    }
}

impl fmt::Debug for PodId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PodId").field(&self.row).finish()
    }
}

/// From an id to its record.
impl Region<'_> {
    /// `None` unless the id is the address of a node's row, or of a free slot for one, which holds zeros.
    #[inline]
    pub fn node_row(self, id: NodeId) -> Option<Handle<NodeRow>> {
        (IS_GUEST || self.is_slot::<NodeRow>(id.0.offset(), SegmentContents::NodeRows)).then_some(id.0)
    }

    /// As [`node_row`](Self::node_row) for a whole list, in which the null id is allowed.
    #[inline]
    pub(crate) fn node_rows(self, ids: &[NodeId]) -> Option<&[Handle<NodeRow>]> {
        const RUN: usize = 256;
        let are_rows = IS_GUEST || ids.chunks(RUN).all(|run| self.are_node_rows(run));
        // SAFETY: a `NodeId` is a transparent wrapper of a handle.
        are_rows.then(|| unsafe { std::slice::from_raw_parts(ids.as_ptr().cast(), ids.len()) })
    }

    /// A segment holds 8,192 nodes, so one vectorized pass usually shows that the first id can stand for the whole run.
    fn are_node_rows(self, run: &[NodeId]) -> bool {
        const SLOT_BITS: u32 = (SEGMENT - size_of::<NodeRow>()) as u32;
        const _: () = assert!(SEGMENT.is_power_of_two() && size_of::<NodeRow>().is_power_of_two());

        let first = run[0];
        let differing_bits = run.iter().fold(0, |bits, id| bits | (id.0.offset() ^ first.0.offset()));
        if differing_bits & !SLOT_BITS == 0 && self.node_row(first).is_some() {
            return true;
        }
        run.iter().all(|id| self.node_row(*id).is_some() || id.0.is_null())
    }

    /// `None` if the pod has been released, or is of another snapshot.
    #[inline]
    pub fn pod_row(self, id: PodId) -> Option<Handle<PodRow>> {
        if IS_GUEST {
            return Some(id.row);
        }
        let is_slot = self.is_slot::<PodSlot>(id.offset(), SegmentContents::PodSlots);
        (is_slot && id.serial != 0 && self.pod_id(id.row) == id).then_some(id.row)
    }

    /// `None` unless the id is the address of a store.
    #[inline]
    pub fn store_map(self, id: StoreId) -> Option<Handle<Map<StoredValues>>> {
        let offset = id.0.offset();
        let starts_segment = (offset as usize).is_multiple_of(SEGMENT);
        (IS_GUEST || (starts_segment && self.segment_holds(offset, SegmentContents::StoreMap))).then_some(id.0)
    }

    /// Whether `offset` is that of a whole `T` in a segment that is an array of them.
    #[inline]
    fn is_slot<T>(self, offset: u32, contents: SegmentContents) -> bool {
        let start = offset as usize % SEGMENT;
        let is_whole_slot = start.is_multiple_of(size_of::<T>()) && start + size_of::<T>() <= SEGMENT;
        is_whole_slot && self.segment_holds(offset, contents)
    }

    #[inline]
    fn segment_holds(self, offset: u32, contents: SegmentContents) -> bool {
        self.get(SEGMENT_TABLE)[offset as usize / SEGMENT] == contents
    }
}

/// From a record to its id.
impl Region<'_> {
    #[cfg(not(target_arch = "wasm32"))]
    #[inline]
    pub fn node_id(self, row: Handle<NodeRow>) -> NodeId {
        NodeId(row)
    }

    #[inline]
    pub fn pod_id(self, row: Handle<PodRow>) -> PodId {
        // SAFETY: every pod's row starts a `PodSlot`.
        let slot = unsafe { Handle::<PodSlot>::at(row.offset()) };
        PodId { row, serial: self.get(slot).serial }
    }

    #[cfg(feature = "host")]
    pub fn store_id(self, map: Handle<Map<StoredValues>>) -> StoreId {
        StoreId(map)
    }
}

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
    pub(crate) fn decode(state: u32) -> Self {
        const ALL: [PodState; 5] =
            [PodState::Pending, PodState::Assumed, PodState::Waiting, PodState::Bound, PodState::Finished];
        ALL.get(state as usize).copied().unwrap_or(Self::Absent)
    }
}
