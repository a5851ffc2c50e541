//! A snapshot, and what of it each guest is given. The files beside this one write its parts.

use std::fs::File;
use std::io;

use super::allocator::Area;
use super::arena::Arena;
use super::change_log::ChangeLog;
use super::node_keys::NodeKeys;
use super::unique::unique_number;
use berth_abi::Cluster;
use berth_abi::Kind;
use berth_abi::OwnedKind;
use berth_abi::raw::container::Map;
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{DeviceLists, NodeRow, PodRow, Root};
use berth_abi::raw::region::ROOT;
use berth_abi::{NodeId, PodId, StoreId};

/// What one guest may see beyond the typed records.
#[derive(Clone, Copy, Default)]
pub struct Access<'a> {
    pub reads: &'a [OwnedKind],
    pub store: StoreId,
    pub protobuf: bool,
}

pub(super) struct StoreUse {
    pub id: StoreId,
    /// `None` while its area waits for the next new store.
    pub name: Option<String>,
    pub bytes: usize,
}

/// The cluster, in memory that guests map.
pub struct Snapshot {
    pub(super) arena: Arena,
    /// The node indexes below the root's `node_indexes` that no row has.
    pub(super) free_indexes: Vec<u32>,
    pub(super) node_keys: NodeKeys,
    pub(super) change_log: ChangeLog,
    /// Guests reach its entries through the nodes.
    pub(super) device_lists: Handle<Map<DeviceLists>>,
    pub(super) views: Vec<NodeId>,
    /// The one pod whose row has a `cycle_document`.
    pub(super) cycle_pod: Option<PodId>,
    /// `Area::Store(n)` holds the n-th of these.
    pub(super) stores: Vec<StoreUse>,
    /// `Area::Kind(n)` holds the n-th of these.
    kinds: Vec<OwnedKind>,
}

/// The plural name plays no part in telling kinds apart.
pub(super) fn is_same_kind(one: Kind<'_>, other: Kind<'_>) -> bool {
    one.api_version() == other.api_version() && one.kind() == other.kind()
}

impl Snapshot {
    /// An empty cluster.
    pub fn new() -> io::Result<Self> {
        let mut arena = Arena::new()?;
        let root = Root {
            generation: unique_number(),
            nodes_by_name: arena.allocate(Area::NodeNames, 1),
            pods_by_name: arena.allocate(Area::Core, 1),
            columns: arena.allocate(Area::Core, 1),
            label_values: arena.allocate(Area::Core, 1),
            images: arena.allocate(Area::Core, 1),
            groups: arena.allocate(Area::Core, 1),
            groups_by_label: arena.allocate(Area::Core, 1),
            terms: arena.allocate(Area::Core, 1),
            terms_by_label: arena.allocate(Area::Core, 1),
            pods_by_claim: arena.allocate(Area::Core, 1),
            kinds: arena.allocate(Area::Core, 1),
            pods_by_scheduling_group: arena.allocate(Area::Core, 1),
            ..Root::default()
        };
        *arena.get_mut(ROOT) = root;
        Ok(Self {
            device_lists: arena.allocate(Area::Core, 1),
            arena,
            free_indexes: Vec::new(),
            node_keys: NodeKeys::default(),
            change_log: ChangeLog::default(),
            views: Vec::new(),
            cycle_pod: None,
            stores: Vec::new(),
            kinds: Vec::new(),
        })
    }

    /// An empty cluster that is [`Full`](crate::Full) at about `limit` segments, for tests.
    /// One node and one pod take five.
    pub fn with_segment_limit(limit: usize) -> io::Result<Self> {
        let mut snapshot = Self::new()?;
        snapshot.arena.allocator.lower_limit(limit);
        Ok(snapshot)
    }

    /// The cluster as plugins see it, with every area visible.
    #[inline]
    pub fn cluster(&self) -> Cluster<'_> {
        Cluster(self.arena.region())
    }

    /// Tells this snapshot from every other in the process. It also changes when an emptied segment
    /// is put to a new use. A guest whose mapping was made under another id must be mapped afresh.
    #[inline]
    pub fn id(&self) -> u64 {
        self.arena.allocator.mapping_id()
    }

    /// The shared memory, for mapping.
    pub fn file(&self) -> &File {
        self.arena.file()
    }

    /// How many segments there are to map. The number never falls.
    #[inline]
    pub fn segments(&self) -> usize {
        self.arena.allocator.segment_count()
    }

    /// Whether a guest with this access is given the segment. While [`id`](Self::id) stays the same,
    /// the answer changes only for a segment that has become all zeros.
    pub fn is_visible(&self, segment: usize, access: Access<'_>) -> bool {
        let Some(area) = self.arena.allocator.area_of_segment(segment) else {
            return false;
        };
        match area {
            Area::Core | Area::NodeRows | Area::NodeNames | Area::NodeDetails | Area::PodRows => true,
            Area::Protobuf => access.protobuf,
            Area::Store(index) => self.stores[index as usize].id == access.store,
            Area::Kind(index) => {
                let kind = self.kinds[index as usize].as_kind();
                access.reads.iter().any(|read| is_same_kind(read.as_kind(), kind))
            }
        }
    }

    /// The bytes that live records take.
    pub fn live_bytes(&self) -> usize {
        self.arena.allocator.live_bytes()
    }

    pub(super) fn kind_area(&mut self, kind: Kind<'_>) -> Area {
        if let Some(index) = self.kinds.iter().position(|known| is_same_kind(known.as_kind(), kind)) {
            return Area::Kind(index as u32);
        }
        self.kinds.push(kind.into());
        Area::Kind(self.kinds.len() as u32 - 1)
    }

    pub(super) fn root(&self) -> Root {
        *self.arena.get(ROOT)
    }

    pub(super) fn node_row(&self, node: NodeId) -> NodeRow {
        *self.arena.get(node.0)
    }

    pub(super) fn pod_row(&self, pod: PodId) -> PodRow {
        *self.arena.get(pod.0)
    }
}
