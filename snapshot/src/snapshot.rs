//! A snapshot's safe interface: it checks ids and room, and passes each write to the part that owns it.

use std::io;

use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{NodeRow, PodRow, Root};
use berth_abi::raw::region::ROOT;
use berth_abi::{Cluster, Events, Kind, NodeId, OwnedKind, Pod, PodId, StoreId};
use berth_objects::archive::Archived;
use berth_objects::{Document, NodeRecord, PodRecord};

use super::allocator::Area;
use super::arena::Arena;
use super::change_log::Version;
use super::cycle_document::CycleDocument;
use super::devices::{self, DeviceLists, DeviceRecord};
use super::node_keys::NodeKey;
use super::nodes::Nodes;
use super::objects::{self, Objects, is_same_kind};
use super::pods::{self, PodWriter, SetAside};
use super::read_only_file::ReadOnlyFile;
use super::room::{self, Full};
use super::stores::{StoreFull, Stores};
use super::unique::unique_number;
use super::views::Views;

/// What one guest may see beyond the typed records.
#[derive(Clone, Copy, Default)]
pub struct Access<'a> {
    pub reads: &'a [OwnedKind],
    pub store: StoreId,
    pub protobuf: bool,
}

impl Access<'_> {
    fn reads(self, kind: Kind<'_>) -> bool {
        self.reads.iter().any(|read| is_same_kind(read.as_kind(), kind))
    }
}

/// The cluster, in memory that guests map.
///
/// Any id is safe to pass. A write to a pod that has been released, or that is of another snapshot, changes nothing.
pub struct Snapshot {
    arena: Arena,
    nodes: Nodes,
    views: Views,
    device_lists: DeviceLists,
    cycle_document: CycleDocument,
    objects: Objects,
    stores: Stores,
}

fn empty_root(arena: &mut Arena) -> Root {
    Root {
        generation: unique_number(),
        nodes_by_name: arena.allocate(Area::NodeNames, 1),
        pods_by_name: arena.allocate(Area::Core, 1),
        columns: arena.allocate(Area::Core, 1),
        label_values: arena.allocate(Area::Core, 1),
        images: arena.allocate(Area::Core, 1),
        same_label_pods: arena.allocate(Area::Core, 1),
        same_label_pods_by_label: arena.allocate(Area::Core, 1),
        terms: arena.allocate(Area::Core, 1),
        terms_by_label: arena.allocate(Area::Core, 1),
        pods_by_claim: arena.allocate(Area::Core, 1),
        kinds: arena.allocate(Area::Core, 1),
        pods_by_scheduling_group: arena.allocate(Area::Core, 1),
        ..Root::default()
    }
}

/// The memory, and what of it each guest is given.
impl Snapshot {
    /// An empty cluster.
    pub fn new() -> io::Result<Self> {
        let mut arena = Arena::new()?;
        *arena.get_mut(ROOT) = empty_root(&mut arena);
        Ok(Self {
            device_lists: DeviceLists::new(&mut arena),
            arena,
            nodes: Nodes::default(),
            views: Views::default(),
            cycle_document: CycleDocument::default(),
            objects: Objects::default(),
            stores: Stores::default(),
        })
    }

    /// An empty cluster that is [`Full`] at about `limit` segments, for tests. One node and one pod take five.
    pub fn with_segment_limit(limit: usize) -> io::Result<Self> {
        let mut snapshot = Self::new()?;
        snapshot.arena.lower_limit(limit);
        Ok(snapshot)
    }

    /// The cluster as plugins see it, with every area visible.
    #[inline]
    pub fn cluster(&self) -> Cluster<'_> {
        self.arena.region().cluster()
    }

    /// Tells this snapshot from every other in the process. The id also changes when an emptied segment
    /// is put to a new use. A guest whose mapping was made under another id must be mapped afresh.
    #[inline]
    pub fn id(&self) -> u64 {
        self.arena.allocator().mapping_id()
    }

    /// The shared memory, for mapping.
    pub fn file(&self) -> ReadOnlyFile<'_> {
        self.arena.file()
    }

    /// How many segments there are to map. The number never falls.
    #[inline]
    pub fn segments(&self) -> usize {
        self.arena.allocator().segment_count()
    }

    /// Whether a guest with this access is given the segment. While [`id`](Self::id) stays the same,
    /// the answer changes only for a segment that has become all zeros.
    pub fn is_visible(&self, segment: usize, access: Access<'_>) -> bool {
        let Some(area) = self.arena.allocator().area_of_segment(segment) else {
            return false;
        };
        match area {
            Area::Core | Area::NodeRows | Area::NodeNames | Area::NodeDetails | Area::PodSlots => true,
            Area::Protobuf => access.protobuf,
            Area::NodeDocuments => access.reads(Kind::NODE),
            Area::PodDocuments => access.reads(Kind::POD),
            Area::Kind(number) => access.reads(self.objects.kind_in_area(number)),
            Area::Store(number) => self.stores.id_in_area(number) == access.store,
        }
    }

    /// The bytes that live records take.
    pub fn live_bytes(&self) -> usize {
        self.arena.allocator().live_bytes()
    }

    /// Whether an object of ordinary size would be accepted. Removals work either way. The writes that
    /// return no [`Full`] draw on a reserve, so start no new cycle while there is no room.
    pub fn has_room(&mut self) -> bool {
        self.arena.has_room(0)
    }

    /// Starts an update that stores at most `bytes`. Views borrow from their nodes' records, so no view survives.
    fn begin_update(&mut self, bytes: usize) -> Result<(), Full> {
        self.drop_views();
        if self.arena.has_room(bytes) { Ok(()) } else { Err(Full) }
    }
}

/// Nodes, views of nodes, and devices.
impl Snapshot {
    /// Adds or replaces a node, and tells what changed. The node's pods stay.
    pub fn set_node(&mut self, record: &NodeRecord) -> Result<Events, Full> {
        let detail = Archived::new(record.detail());
        self.begin_update(room::for_node(&self.arena, record, detail.as_bytes().len()))?;
        Ok(self.nodes.set(&mut self.arena, record, &detail))
    }

    /// Removes a node, and tells whether it was present. Pods bound to the node stay.
    pub fn remove_node(&mut self, name: &str) -> bool {
        self.drop_views();
        let Some(node) = self.cluster().node(name).and_then(|node| self.present_node(node.id())) else {
            return false;
        };
        self.device_lists.unlink(&mut self.arena, node);
        self.nodes.remove(&mut self.arena, node);
        true
    }

    /// Sets the cluster's version. Any answer about a node may depend on it, so a change begins a generation.
    pub fn set_kubernetes_minor(&mut self, minor: u32) {
        if self.arena.root().kubernetes_minor != minor {
            self.arena.get_mut(ROOT).kubernetes_minor = minor;
            self.nodes.start_generation(&mut self.arena);
        }
    }

    /// The pods that are placed on the node with this name, even if it is not present.
    pub fn pods_on(&self, name: &str) -> impl Iterator<Item = Pod<'_>> {
        let region = self.arena.region();
        let entry = region.find(region.root().nodes_by_name, name.as_bytes());
        entry.into_iter().flat_map(move |entry| region.node(region.get(entry).link).pods())
    }

    /// The key of a node, or of the node behind a view. If the node is not present, the key names no node.
    #[inline]
    pub fn node_key(&self, id: NodeId) -> NodeKey {
        self.nodes.keys().key_of(self.cluster().node_at(id))
    }

    /// The node that the key was made for, unless it has been removed since.
    #[inline]
    pub fn node_by_key(&self, key: NodeKey) -> Option<NodeId> {
        self.nodes.keys().id(key)
    }

    /// The node with this [`index`](berth_abi::Node::index), if it is present.
    #[inline]
    pub fn node_by_index(&self, index: u32) -> Option<NodeId> {
        self.nodes.keys().id_at(index)
    }

    /// Where the nodes stand now, for [`nodes_changed_since`](Self::nodes_changed_since).
    pub fn version(&self) -> Version {
        self.nodes.version()
    }

    /// The nodes that have got a new revision, in the order of the cluster's nodes. `None` if that is not
    /// known: a generation has begun since, or about as many changes as there are nodes have passed.
    pub fn nodes_changed_since(&self, version: Version) -> Option<Vec<NodeId>> {
        self.nodes.changed_since(version)
    }

    /// The node as it would be with some pods added and others removed. The view lasts until
    /// [`drop_views`](Self::drop_views) or the next update of a node or pod.
    pub fn view(&mut self, node: NodeId, added: &[PodId], removed: &[PodId]) -> NodeId {
        let region = self.arena.region();
        let node = region.node_row(node).unwrap_or_default();
        let own = region.items(region.get(node).pods).iter().map(|item| item.handle);
        let kept = own.filter(|pod| !removed.contains(&region.pod_id(*pod)));
        let pods = Vec::from_iter(kept.chain(added.iter().filter_map(|pod| region.pod_row(*pod))));
        let view = self.views.add(&mut self.arena, node, &pods);
        self.arena.region().node_id(view)
    }

    /// Counts further amounts as requested on the newest [view](Self::view), with `cpu` in millicores.
    pub fn add_requests_to_view(&mut self, amounts: &[(String, i64)]) {
        self.views.add_requests(&mut self.arena, amounts);
    }

    /// Releases every view.
    pub fn drop_views(&mut self) {
        self.views.drop_all(&mut self.arena);
    }

    /// Gives a present node these device lists and no others. Returns the positions of the lists that no node had,
    /// which are empty. If the snapshot is full, the node gets no lists, and a new revision all the same.
    pub fn link_device_lists(&mut self, node: NodeId, keys: &[&str]) -> Vec<usize> {
        let has_room = self.begin_update(self.device_lists.room_to_link(&self.arena, keys)).is_ok();
        let Some(node) = self.present_node(node) else { return Vec::new() };
        let new = self.device_lists.link(&mut self.arena, node, if has_room { keys } else { &[] });
        self.nodes.touch(&mut self.arena, node);
        new
    }

    /// Replaces the devices of a list that some node has. If the snapshot is full, the list is left empty,
    /// and its nodes get new revisions all the same.
    pub fn set_device_list(&mut self, key: &str, devices: Vec<DeviceRecord>) {
        let Some(list) = self.device_lists.find(&self.arena, key) else { return };
        let record = devices::archive(devices);
        let has_room = self.begin_update(record.as_bytes().len()).is_ok();
        for node in devices::replace(&mut self.arena, list, has_room.then_some(&record)) {
            self.nodes.touch(&mut self.arena, node);
        }
    }

    fn present_node(&self, id: NodeId) -> Option<Handle<NodeRow>> {
        let region = self.arena.region();
        region.node_row(id).filter(|row| region.node(*row).is_present())
    }
}

/// Pods.
impl Snapshot {
    /// Adds a pod, in the state that its manifest implies.
    pub fn add_pod(&mut self, record: &PodRecord) -> Result<PodId, Full> {
        let id = self.add_absent_pod(record)?;
        self.write_pod(id, |mut pod| pod.join_cluster(record));
        Ok(id)
    }

    /// Adds a pod that no lookup finds and no node counts.
    pub fn add_absent_pod(&mut self, record: &PodRecord) -> Result<PodId, Full> {
        let detail = Archived::new(record.detail());
        self.begin_update(room::for_pod(&self.arena, record, detail.as_bytes().len()))?;
        Ok(PodWriter::add_absent(&mut self.arena, &mut self.nodes, record, &detail))
    }

    /// Replaces a pod's record, and tells what changed. An assumed pod stays assumed until its
    /// manifest names a node.
    pub fn update_pod(&mut self, pod: PodId, record: &PodRecord) -> Result<Events, Full> {
        let detail = Archived::new(record.detail());
        self.begin_update(room::for_pod(&self.arena, record, detail.as_bytes().len()))?;
        Ok(self.write_pod(pod, |mut pod| pod.update(record, &detail)).unwrap_or(Events::empty()))
    }

    /// Whether `record` differs from the pod in any typed field.
    pub fn pod_differs(&self, pod: PodId, record: &PodRecord) -> bool {
        let detail = Archived::new(record.detail());
        self.pod_row(pod).is_none_or(|row| !self.arena.holds(self.arena.get(row).detail, &detail))
    }

    /// Counts a pending pod against a node.
    pub fn assume(&mut self, pod: PodId, node: &str, now: i64) {
        self.drop_views();
        self.write_pod(pod, |mut pod| pod.assume(node, now));
    }

    /// Moves an assumed pod into or out of the waiting list.
    pub fn set_waiting(&mut self, pod: PodId, is_waiting: bool) {
        self.write_pod(pod, |mut pod| pod.set_waiting(is_waiting));
    }

    /// Undoes [`assume`](Self::assume), and tells whether the pod was assumed.
    pub fn forget(&mut self, pod: PodId) -> bool {
        self.drop_views();
        self.write_pod(pod, |mut pod| pod.forget()).unwrap_or(false)
    }

    /// Takes a placed pod off its node, to see what would fit then. Put the pod back before the next update.
    pub fn set_aside(&mut self, pod: PodId) -> Option<SetAside> {
        self.drop_views();
        self.write_pod(pod, |mut pod| pod.set_aside())?
    }

    /// Undoes [`set_aside`](Self::set_aside), unless the pod has been removed since.
    pub fn put_back(&mut self, aside: SetAside) {
        self.drop_views();
        self.write_pod(aside.pod(), |mut pod| pod.put_back(aside));
    }

    /// Shows plugins whether room is held for a pending pod that has preempted.
    pub fn set_nominated(&mut self, pod: PodId, is_nominated: bool) {
        self.write_pod(pod, |mut pod| pod.set_nominated(is_nominated));
    }

    /// Shows plugins whether a pod is a victim on its way out.
    pub fn set_preempted(&mut self, pod: PodId, is_preempted: bool) {
        self.write_pod(pod, |mut pod| pod.set_preempted(is_preempted));
    }

    /// Shows one pod whole to every plugin, and wipes what was shown before, of whichever pod.
    /// With `None`, stops showing this pod. The document is copied, not parsed.
    pub fn set_cycle_document(&mut self, pod: PodId, document: Option<&Document>) {
        let Some(row) = self.pod_row(pod) else { return };
        match document {
            Some(document) => self.cycle_document.show(&mut self.arena, row, document),
            None => self.cycle_document.hide(&mut self.arena, row),
        }
    }

    /// Takes a pod out of the cluster. Its id stays readable until [`release_pod`](Self::release_pod).
    pub fn remove_pod(&mut self, pod: PodId) {
        self.drop_views();
        self.write_pod(pod, |mut pod| pod.remove());
    }

    /// Removes a pod and frees its memory. Its id then names no pod.
    pub fn release_pod(&mut self, pod: PodId) {
        self.drop_views();
        self.set_cycle_document(pod, None);
        self.write_pod(pod, |pod| pod.release());
    }

    fn pod_row(&self, id: PodId) -> Option<Handle<PodRow>> {
        self.arena.region().pod_row(id)
    }

    /// `None`, with nothing written, if the id is stale or foreign.
    fn write_pod<T>(&mut self, id: PodId, write: impl FnOnce(PodWriter<'_>) -> T) -> Option<T> {
        let row = self.pod_row(id)?;
        Some(write(PodWriter::new(&mut self.arena, &mut self.nodes, row)))
    }
}

/// Objects of declared kinds, and plugins' stores.
impl Snapshot {
    /// Adds or replaces an object, and tells whether that changed anything.
    pub fn set_object(
        &mut self,
        kind: Kind<'_>,
        namespace: &str,
        name: &str,
        document: &Document,
    ) -> Result<bool, Full> {
        let place = objects::Place::find(&self.arena, kind, namespace, name);
        self.begin_update(place.room_for(&self.arena, document))?;
        Ok(self.objects.set(&mut self.arena, place, document))
    }

    /// Records when a kind that cannot be watched was last listed. A kind that has had no object is left alone.
    pub fn set_polled_at(&mut self, kind: Kind<'_>, time: i64) {
        objects::set_polled_at(&mut self.arena, kind, time);
    }

    /// Removes an object, and tells whether it existed.
    pub fn remove_object(&mut self, kind: Kind<'_>, namespace: &str, name: &str) -> bool {
        objects::Place::find(&self.arena, kind, namespace, name).clear(&mut self.arena)
    }

    /// Frees the memory of a kind that no plugin reads any more, and tells whether the kind had objects.
    /// Nodes and pods lose only their documents.
    pub fn remove_kind(&mut self, kind: Kind<'_>) -> bool {
        self.drop_views();
        let mut had_objects = objects::remove_kind(&mut self.arena, kind);
        if is_same_kind(kind, Kind::NODE) {
            had_objects |= self.nodes.remove_documents(&mut self.arena);
        } else if is_same_kind(kind, Kind::POD) {
            had_objects |= pods::remove_documents(&mut self.arena, &mut self.nodes);
        }
        self.arena.reclaim();
        had_objects
    }

    /// The store with this name, created on first use.
    pub fn store(&mut self, name: &str) -> StoreId {
        self.stores.open(&mut self.arena, name)
    }

    /// Discards a store. The next new store gets its id and its segments.
    pub fn release_store(&mut self, id: StoreId) {
        self.stores.release(&mut self.arena, id);
    }

    /// Sets a key of a store, or with `None` removes the key. A store that has been released has no room.
    pub fn write_store(&mut self, id: StoreId, key: &str, value: Option<&[u8]>) -> Result<(), StoreFull> {
        self.stores.write(&mut self.arena, id, key, value)
    }
}
