//! The snapshot's fixed-size records and containers. Offsets here are ABI: see `docs/abi.md`.

use rkyv::vec::ArchivedVec;

use crate::detail::{Amount, NodeDetail, PodDetail};
use crate::document::ArchivedDocument;
use crate::region::{Handle, Region};

/// The first page is all zeros, for null handles to point at.
pub(crate) const ROOT: Handle<Root> = Handle::at(4096);

/// How many nodes share one page of a label column.
pub(crate) const COLUMN_PAGE: u32 = 64;

/// Names a node, or a view of one, in a call frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct NodeId(pub(crate) u32);

/// Names a pod in a call frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct PodId(pub(crate) u32);

/// Names a plugin's store in a call frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct StoreId(pub(crate) u32);

impl NodeId {
    #[inline]
    pub(crate) fn row(self) -> Handle<NodeRow> {
        Handle::at(self.0)
    }
}

impl PodId {
    #[inline]
    pub(crate) fn row(self) -> Handle<PodRow> {
        Handle::at(self.0)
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

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Root {
    pub generation: u64,
    pub node_indexes: u32,
    pub nodes: Handle<List>,
    pub waiting: Handle<List>,
    pub nodes_by_name: Handle<Map>,
    pub pods_by_name: Handle<Map>,
    pub columns: Handle<Map>,
    pub label_values: Handle<Map>,
    pub images: Handle<Map>,
    pub groups: Handle<Map>,
    pub groups_by_label: Handle<Map>,
    pub terms: Handle<Map>,
    pub terms_by_label: Handle<Map>,
    pub pods_by_claim: Handle<Map>,
    pub kinds: Handle<Map>,
}

pub(crate) const NODE_PRESENT: u32 = 1;
pub(crate) const NODE_UNSCHEDULABLE: u32 = 2;
pub(crate) const NODE_TAINTED: u32 = 4;
pub(crate) const NODE_HOST_PORTS: u32 = 8;

/// What Filter and Score read of every node, in two cache lines.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct NodeRow {
    pub flags: u32,
    pub index: u32,
    pub allocatable_pods: u32,
    pub pod_count: u32,
    /// CPU in millicores, then memory.
    pub allocatable: [i64; 2],
    pub requested: [i64; 2],
    pub non_zero_requested: [i64; 2],
    pub allocatable_storage: i64,
    pub requested_storage: i64,
    pub name: Handle<Entry>,
    pub detail: Handle<NodeDetail>,
    pub pods: Handle<List>,
    pub finished: Handle<List>,
    pub images: Handle<List>,
    pub allocatable_scalars: Handle<ArchivedVec<Amount>>,
    pub requested_scalars: Handle<ArchivedVec<Amount>>,
    pub document: Handle<ArchivedDocument>,
    pub protobuf: Handle<ArchivedVec<u8>>,
    pub reserved: u32,
    pub revision: u64,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct PodRow {
    pub state: u32,
    pub node: Handle<NodeRow>,
    pub placed_at: i64,
    pub detail: Handle<PodDetail>,
    /// Set while the pod is in a cycle, for every plugin.
    pub cycle_document: Handle<ArchivedDocument>,
    /// Set for every pod, for plugins that declare pods.
    pub document: Handle<ArchivedDocument>,
    pub protobuf: Handle<ArchivedVec<u8>>,
    pub group: Handle<Entry>,
    pub terms: Handle<List>,
}

/// A sorted multiset of handles.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct List {
    pub items: Handle<Item>,
    pub len: u32,
    pub capacity: u32,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Item {
    pub handle: u32,
    pub count: u32,
}

/// A hash table from bytes to an [`Entry`], with linear probing.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Map {
    pub slots: Handle<Slot>,
    pub len: u32,
    /// Zero or a power of two, never filled past half.
    pub capacity: u32,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Slot {
    pub hash: u32,
    pub entry: Handle<Entry>,
}

/// A map's value, followed in memory by its key. Each map gives the fields its own meaning.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Entry {
    pub key_len: u32,
    pub uses: u32,
    pub list: Handle<List>,
    pub link: u32,
    pub number: i64,
}

/// The two maps of one kind: `namespace\0name` to an object, and a namespace to its objects.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct KindMaps {
    pub objects: Handle<Map>,
    pub namespaces: Handle<Map>,
}

const _: () = {
    assert!(size_of::<Root>() == 64 && size_of::<NodeRow>() == 128 && size_of::<PodRow>() == 40);
    assert!(size_of::<List>() == 12 && size_of::<Map>() == 12 && size_of::<Entry>() == 24);
};

/// FNV-1a, with the high half folded in because slots are chosen by the low bits.
pub(crate) fn hash(key: &[u8]) -> u32 {
    let hash = key.iter().fold(0x811c_9dc5_u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    hash ^ (hash >> 16)
}

/// The key for a pair of names.
pub(crate) fn pair_key(first: &str, second: &str) -> Vec<u8> {
    [first.as_bytes(), second.as_bytes()].join(&0)
}

impl<'a> Region<'a> {
    #[inline]
    pub fn root(self) -> &'a Root {
        self.get(ROOT)
    }

    #[inline]
    pub fn items(self, list: Handle<List>) -> &'a [Item] {
        let list = self.get(list);
        self.slice(list.items, list.len)
    }

    pub fn slots(self, map: Handle<Map>) -> &'a [Slot] {
        let map = self.get(map);
        self.slice(map.slots, map.capacity)
    }

    pub fn entries(self, map: Handle<Map>) -> impl Iterator<Item = Handle<Entry>> + use<'a> {
        self.slots(map).iter().map(|slot| slot.entry).filter(|entry| !entry.is_null())
    }

    pub fn find(self, map: Handle<Map>, key: &[u8]) -> Option<Handle<Entry>> {
        let (slots, hash) = (self.slots(map), hash(key));
        let mask = slots.len().checked_sub(1)?;
        (hash as usize & mask..)
            .map(|at| slots[at & mask])
            .take_while(|slot| !slot.entry.is_null())
            .find(|slot| slot.hash == hash && self.key(slot.entry) == key)
            .map(|slot| slot.entry)
    }

    /// The list filed under `key`, empty if there is none.
    pub fn filed(self, map: Handle<Map>, key: &[u8]) -> &'a [Item] {
        self.find(map, key).map_or(&[], |entry| self.items(self.get(entry).list))
    }
}
