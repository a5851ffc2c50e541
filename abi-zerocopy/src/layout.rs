//! The snapshot's fixed-size records, and what each of its maps holds.
//! Offsets here are ABI: see `docs/internals/abi.md`.

use rkyv::vec::ArchivedVec;

use crate::container::{Entry, List, Map, Schema, Unused};
use crate::detail::{AffinityTerm, Amount, Device, NodeDetail, PodDetail, SameLabelPodsKey};
use crate::document::ArchivedDocument;
use crate::handle::Handle;

/// The unit in which a snapshot grows and is mapped.
pub const SEGMENT: usize = 1 << 20;
/// The most that a snapshot may take. With a guest's own memory it must fit 32-bit addresses.
pub const CAPACITY: usize = 2816 * SEGMENT;

/// Which ids may lead into a segment. A segment that is not `Other` never changes.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "host"), allow(dead_code))]
#[repr(u8)]
pub enum SegmentContents {
    Other = 0,
    /// An array of [`NodeRow`]s, in which the free slots are zeros.
    NodeRows,
    /// An array of [`PodSlot`]s, in which the free slots are zeros.
    PodSlots,
    /// The segment starts with a store's map.
    StoreMap,
}

/// A cell for each segment that a 32-bit offset can name. Only the host has this table: it is not ABI.
pub type SegmentTable = [SegmentContents; u32::MAX as usize / SEGMENT + 1];

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Root {
    pub generation: u64,
    pub node_indexes: u32,
    pub nodes: Handle<List<NodeRow>>,
    pub waiting: Handle<List<PodRow>>,
    pub nodes_by_name: Handle<Map<NodesByName>>,
    pub pods_by_name: Handle<Map<PodsByName>>,
    pub columns: Handle<Map<Columns>>,
    pub label_values: Handle<Map<LabelValues>>,
    pub images: Handle<Map<Images>>,
    pub same_label_pods: Handle<Map<SameLabelPodsByKey>>,
    pub same_label_pods_by_label: Handle<Map<SameLabelPodsByLabel>>,
    pub terms: Handle<Map<Terms>>,
    pub terms_by_label: Handle<Map<TermsByLabel>>,
    pub pods_by_claim: Handle<Map<PodsByClaim>>,
    pub kinds: Handle<Map<Kinds>>,
    pub pods_by_scheduling_group: Handle<Map<PodsBySchedulingGroup>>,
    pub nominated: Handle<List<PodRow>>,
    pub preempted: Handle<List<PodRow>>,
    /// 0 if it is not known.
    pub kubernetes_minor: u32,
    /// The last revision that any node has got.
    pub nodes_revision: u64,
}

pub const NODE_PRESENT: u32 = 1;
pub const NODE_UNSCHEDULABLE: u32 = 2;
pub const NODE_TAINTED: u32 = 4;
pub const NODE_HOST_PORTS: u32 = 8;

/// What Filter and Score read of every node, in two cache lines.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct NodeRow {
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
    pub name: Handle<Entry<NodesByName>>,
    pub detail: Handle<NodeDetail>,
    pub pods: Handle<List<PodRow>>,
    pub finished: Handle<List<PodRow>>,
    pub images: Handle<List<Entry<Images>>>,
    pub allocatable_scalars: Handle<ArchivedVec<Amount>>,
    pub requested_scalars: Handle<ArchivedVec<Amount>>,
    pub document: Handle<ArchivedDocument>,
    pub protobuf: Handle<ArchivedVec<u8>>,
    pub devices: Handle<List<Entry<DeviceLists>>>,
    pub revision: u64,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PodRow {
    pub state: u32,
    pub node: Handle<NodeRow>,
    pub placed_at: i64,
    pub detail: Handle<PodDetail>,
    /// Set for the one pod that plugins are being asked about, and visible to every plugin.
    pub cycle_document: Handle<ArchivedDocument>,
    /// Set for every pod, for plugins that declare pods.
    pub document: Handle<ArchivedDocument>,
    pub protobuf: Handle<ArchivedVec<u8>>,
    pub same_label_pods: Handle<Entry<SameLabelPodsByKey>>,
    pub terms: Handle<List<Entry<Terms>>>,
}

/// A pod's block. Only the row is ABI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PodSlot {
    pub row: PodRow,
    /// Tells the pod from others that have had its address, in any snapshot. Only a free slot has 0.
    pub serial: u32,
}

/// The two maps of one kind, a number that changes with any of its objects, and its latest changes.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct KindMaps {
    pub objects: Handle<Map<ObjectsByName>>,
    pub namespaces: Handle<Map<Namespaces>>,
    pub revision: u64,
    pub changes: Handle<ChangeRows>,
    /// How many of the rows are in use.
    pub change_count: u32,
}

/// That one object has come, gone or changed.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ChangeRow {
    /// The kind's revision before the change.
    pub kind_revision: u64,
    /// The object's revision before the change; 0 if the object is new.
    pub old_revision: u64,
    /// Null if the object is gone, or has changed again.
    pub entry: Handle<Entry<ObjectsByName>>,
}

/// A kind's latest changes, the newest first.
pub type ChangeRows = [ChangeRow; 128];

/// How many nodes share one page of a label column.
pub const COLUMN_PAGE: u32 = 64;

/// One label's value on each node, by the node's index; null where a node lacks the label.
pub type ColumnPage = [Handle<Entry<LabelValues>>; COLUMN_PAGE as usize];

macro_rules! schemas {
    ($($(#[$doc:meta])* $name:ident { key: $key:ty, list: $listed:ty, link: $link:ty })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub enum $name {}

        impl Schema for $name {
            type Key = $key;
            type Listed = $listed;
            type Link = $link;
        }
    )*};
}

schemas! {
    /// Every node that is present or that a pod is bound to.
    NodesByName { key: str, list: Unused, link: NodeRow }
    /// By namespace and name. A name that is being reused has two pods for a moment.
    PodsByName { key: str, list: PodRow, link: Unused }
    /// By a node label's key. The link is to an array of `number` pages.
    Columns { key: str, list: Unused, link: Handle<ColumnPage> }
    /// Each value of a node label, once.
    LabelValues { key: str, list: Unused, link: Unused }
    /// By name, with the nodes that have it. `number` is the image's size.
    Images { key: str, list: NodeRow, link: Unused }
    /// The devices that the same nodes reach, with those nodes.
    DeviceLists { key: str, list: NodeRow, link: ArchivedVec<Device> }
    /// The unfinished pods that share a namespace and labels, with the node of each placed pod.
    SameLabelPodsByKey { key: SameLabelPodsKey, list: NodeRow, link: List<PodRow> }
    /// By a label's key and value.
    SameLabelPodsByLabel { key: str, list: Entry<SameLabelPodsByKey>, link: Unused }
    /// Each affinity term once, with the node of each placed pod that has the term.
    Terms { key: AffinityTerm, list: NodeRow, link: Unused }
    /// By a label's key and value that the term selects, or by the empty key.
    TermsByLabel { key: str, list: Entry<Terms>, link: Unused }
    /// Placed pods, by the namespace and name of a claim.
    PodsByClaim { key: str, list: PodRow, link: Unused }
    /// Unfinished pods, by their gang's [key](crate::GangName::key).
    PodsBySchedulingGroup { key: str, list: PodRow, link: Unused }
    /// By `apiVersion` and kind. `number` is when the kind was last polled.
    Kinds { key: str, list: Unused, link: KindMaps }
    /// One kind's objects, by namespace and name. `number` is the object's revision.
    ObjectsByName { key: str, list: Unused, link: ArchivedDocument }
    /// One kind's objects, by namespace.
    Namespaces { key: str, list: Entry<ObjectsByName>, link: Unused }
    /// One plugin's store.
    StoredValues { key: str, list: Unused, link: ArchivedVec<u8> }
}

const _: () = {
    assert!(size_of::<Root>() == 88 && size_of::<NodeRow>() == 128 && size_of::<PodRow>() == 40);
    assert!(size_of::<List<PodRow>>() == 12 && size_of::<Map<Kinds>>() == 12 && size_of::<Entry<Kinds>>() == 24);
};
