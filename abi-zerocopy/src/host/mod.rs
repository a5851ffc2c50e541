//! The snapshot's writer. One owner changes it between calls; borrowing it pins it.

mod arena;
mod containers;
mod manifest;
mod node_keys;
mod nodes;
mod objects;
mod pods;
pub mod protobuf;
mod stores;
mod totals;

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use rkyv::api::high::HighSerializer;
use rkyv::rancor::Panic;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;

use self::arena::{Area, Arena};
pub use self::arena::{CAPACITY, SEGMENT};
pub use self::manifest::{Document, InvalidManifest, NEWEST_CHECKED_MINOR, NodeRecord, PodRecord, ScheduledCondition};
pub use self::node_keys::NodeKey;
pub use self::stores::{MAX_STORE_BYTES, MAX_STORE_VALUE, StoreFull};
use crate::declaration::Read;
use crate::layout::{ROOT, Root};
use crate::{Cluster, NodeId, StoreId};

/// The cluster does not fit the snapshot.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the cluster snapshot is full (2.5 GiB); split the cluster between schedulers, or declare fewer kinds")]
pub struct Full;

/// What one guest may see beyond the typed records.
#[derive(Clone, Copy, Default)]
pub struct Access<'a> {
    pub reads: &'a [Read],
    pub store: StoreId,
    pub protobuf: bool,
}

/// The cluster, in memory that guests map.
pub struct Snapshot {
    arena: Arena,
    id: u64,
    free_indexes: Vec<u32>,
    node_keys: node_keys::NodeKeys,
    views: Vec<NodeId>,
    /// `Area::Kind(n)` holds the n-th of these `apiVersion` and kind pairs.
    kinds: Vec<(String, String)>,
    stores: Vec<stores::StoreUse>,
}

/// Unique across snapshots, because guests cache by generation and by revision.
fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn archive<T>(value: &T) -> AlignedVec
where
    T: for<'a> rkyv::Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, Panic>>,
{
    // Only a record over 2 GiB fails, and manifests are limited to far less.
    let Ok(bytes) = rkyv::api::high::to_bytes_in(value, AlignedVec::with_capacity(1024));
    bytes
}

impl Snapshot {
    /// An empty cluster.
    pub fn new() -> io::Result<Self> {
        let mut arena = Arena::new()?;
        let nodes_by_name = arena.allocate(Area::NodeNames, 1);
        let mut map = || arena.allocate(Area::Core, 1);
        let root = Root {
            generation: unique_number(),
            nodes_by_name,
            pods_by_name: map(),
            columns: map(),
            label_values: map(),
            images: map(),
            groups: map(),
            groups_by_label: map(),
            terms: map(),
            terms_by_label: map(),
            pods_by_claim: map(),
            kinds: map(),
            ..Root::default()
        };
        *arena.get_mut(ROOT) = root;
        let (free_indexes, views, kinds, stores) = Default::default();
        Ok(Self { arena, id: unique_number(), free_indexes, node_keys: Default::default(), views, kinds, stores })
    }

    /// An empty cluster that is [`Full`] at about `limit` segments, for tests. One node and one pod take five.
    pub fn with_segment_limit(limit: usize) -> io::Result<Self> {
        let mut snapshot = Self::new()?;
        snapshot.arena.segment_limit = snapshot.arena.segment_limit.min(limit);
        Ok(snapshot)
    }

    /// The cluster as plugins see it, with every area visible.
    #[inline]
    pub fn cluster(&self) -> Cluster<'_> {
        Cluster(self.arena.region())
    }

    /// Tells this snapshot from every other in the process.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The shared memory, for mapping.
    pub fn file(&self) -> &File {
        self.arena.file()
    }

    /// How many segments are in use. The number never falls.
    pub fn segments(&self) -> usize {
        self.arena.segments().len()
    }

    /// Whether a guest with this access is given the segment. The answer never changes.
    pub fn is_visible(&self, segment: usize, access: Access<'_>) -> bool {
        match self.arena.segments()[segment] {
            Area::Core | Area::NodeRows | Area::NodeNames | Area::NodeDetails | Area::PodRows => true,
            Area::Protobuf => access.protobuf,
            Area::Store(index) => self.stores[index as usize].id == access.store,
            Area::Kind(index) => {
                let (api_version, kind) = &self.kinds[index as usize];
                access.reads.iter().any(|read| read.api_version == *api_version && read.kind == *kind)
            }
        }
    }

    /// The bytes that live records take.
    pub fn live_bytes(&self) -> usize {
        self.arena.live_bytes()
    }

    fn root(&self) -> Root {
        *self.arena.region().root()
    }

    /// Views borrow from their nodes' records, so none survives an update.
    fn begin_update(&mut self) -> Result<(), Full> {
        self.drop_views();
        if self.arena.is_full() { Err(Full) } else { Ok(()) }
    }
}
