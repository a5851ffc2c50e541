//! Writing nodes. A node has a row while it is present, and while any pod is bound to its name.

use super::allocator::Area;
use super::change_log::Version;
use super::node_keys::NodeKey;
use super::room::Full;
use super::snapshot::Snapshot;
use super::unique::unique_number;
use berth_abi::NodeId;
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{NODE_HOST_PORTS, NODE_PRESENT, NODE_TAINTED, NODE_UNSCHEDULABLE, NodeRow};
use berth_abi::raw::region::ROOT;
use berth_abi::{Events, Kind};
use berth_objects::NodeRecord;
use berth_objects::archive::Archived;

/// The flags that come from the node itself, and not from its pods.
fn own_flags(record: &NodeRecord) -> u32 {
    let mut flags = NODE_PRESENT;
    if record.unschedulable {
        flags |= NODE_UNSCHEDULABLE;
    }
    if !record.detail.taints.is_empty() {
        flags |= NODE_TAINTED;
    }
    flags
}

impl Snapshot {
    /// Adds or replaces a node, and tells what changed. Its pods stay.
    pub fn set_node(&mut self, record: &NodeRecord) -> Result<Events, Full> {
        let detail = Archived::new(&record.detail);
        self.begin_update(self.room_for_node(record, detail.as_bytes().len()))?;
        let node = self.find_or_add_row(&record.name);
        let old = self.node_row(node);
        let [cpu, memory, storage] = record.allocatable;
        let mut new = NodeRow {
            flags: own_flags(record) | (old.flags & NODE_HOST_PORTS),
            allocatable: [cpu, memory],
            allocatable_storage: storage,
            allocatable_pods: record.allocatable_pods,
            detail: self.arena.put_record(Area::NodeDetails, &detail),
            allocatable_scalars: self.put_amounts(record.scalars.clone()),
            document: Handle::NULL,
            protobuf: self.put_protobuf(record.protobuf.as_ref()),
            ..old
        };
        if let Some(document) = &record.document {
            let shared = self.shared_annotations(&self.arena.get(new.detail).annotations);
            new.document = self.put_document(Kind::NODE, document, &shared);
        }
        *self.arena.get_mut(node.0) = new;

        let mut events = self.node_changes(&old, &new);
        if self.images_differ(node, &record.images) {
            events |= Events::NODE_STATUS;
            self.remove_images(node);
            self.add_images(node, &record.images);
        }
        if events.contains(Events::NODE_LABELS) {
            self.remove_labels(&old);
            for pair in &record.detail.labels.pairs {
                self.add_label(new.index, &pair.key, &pair.value);
            }
        }
        if old.flags & NODE_PRESENT == 0 {
            events = Events::NODE_ADDED;
            self.node_keys.insert(new.index, node, unique_number());
            self.arena.get_mut(ROOT).nodes = self.arena.list_add(Area::Core, self.root().nodes, node.0);
        }
        if events.intersects(Events::NODE_ADDED | Events::NODE_LABELS | Events::NODE_TAINTS) {
            self.start_generation();
        }
        self.release_node_records(&old);
        self.touch(node);
        Ok(events)
    }

    /// Removes a node, and tells whether there was one. Pods bound to it stay.
    pub fn remove_node(&mut self, name: &str) -> bool {
        self.drop_views();
        let Some(node) = self.cluster().node(name).map(|node| node.id()) else {
            return false;
        };
        self.remove_images(node);
        self.unlink_device_lists(node);
        let old = self.node_row(node);
        self.node_keys.remove(old.index);
        self.remove_labels(&old);
        self.release_node_records(&old);
        *self.arena.get_mut(node.0) = NodeRow {
            index: old.index,
            name: old.name,
            pods: old.pods,
            finished: old.finished,
            requested_scalars: old.requested_scalars,
            ..NodeRow::default()
        };
        self.recount(node);
        self.touch(node);
        self.arena.get_mut(ROOT).nodes = self.arena.list_remove(self.root().nodes, node.0);
        self.start_generation();
        self.release_row_if_unused(node);
        true
    }

    /// The key of a node, or of the node behind a view. If it is not present, the key names no node.
    #[inline]
    pub fn node_key(&self, id: NodeId) -> NodeKey {
        let row = self.arena.get(id.0);
        if row.flags & NODE_PRESENT == 0 { NodeKey::NONE } else { self.node_keys.key(row.index) }
    }

    /// The node that the key was made for, unless it has been removed since.
    #[inline]
    pub fn node_by_key(&self, key: NodeKey) -> Option<NodeId> {
        self.node_keys.id(key)
    }

    /// The node with this [`index`](crate::Node::index), if one is present.
    #[inline]
    pub fn node_by_index(&self, index: u32) -> Option<NodeId> {
        self.node_keys.id_at(index)
    }

    /// Where the nodes stand now, for [`nodes_changed_since`](Self::nodes_changed_since).
    pub fn version(&self) -> Version {
        self.change_log.version()
    }

    /// The nodes that have got a new revision, in the order of the cluster's. `None` if that is not
    /// known: a generation has begun since, or about as many changes as there are nodes have passed.
    pub fn nodes_changed_since(&self, version: Version) -> Option<Vec<NodeId>> {
        let indexes = self.change_log.since(version)?;
        let mut nodes: Vec<NodeId> = indexes.iter().filter_map(|index| self.node_by_index(*index)).collect();
        nodes.sort_unstable();
        nodes.dedup();
        Some(nodes)
    }

    /// The row for this name, whether or not the node is present.
    pub(super) fn find_or_add_row(&mut self, name: &str) -> NodeId {
        let entry = self.arena.entry(self.root().nodes_by_name, name);
        if self.arena.get(entry).link.is_null() {
            let index = self.free_indexes.pop().unwrap_or_else(|| self.add_index());
            let row = self.arena.allocate(Area::NodeRows, 1);
            *self.arena.get_mut(row) = NodeRow { index, name: entry, ..NodeRow::default() };
            self.arena.get_mut(entry).link = row;
        }
        NodeId(self.arena.get(entry).link)
    }

    fn add_index(&mut self) -> u32 {
        let index = self.root().node_indexes;
        self.arena.get_mut(ROOT).node_indexes = index + 1;
        // A table cached for this generation has no cell for the new index.
        self.start_generation();
        index
    }

    fn start_generation(&mut self) {
        self.arena.get_mut(ROOT).generation = unique_number();
        self.change_log.forget_all();
    }

    /// Gives the node, if there is one, a new revision.
    pub(super) fn touch(&mut self, node: NodeId) {
        if node.0.is_null() {
            return;
        }
        let node_count = self.cluster().node_indexes();
        let row = self.arena.get_mut(node.0);
        row.revision = unique_number();
        self.change_log.record(row.index, node_count);
    }

    pub(super) fn release_row_if_unused(&mut self, node: NodeId) {
        let row = self.node_row(node);
        if row.flags & NODE_PRESENT == 0 && row.pods.is_null() && row.finished.is_null() {
            self.free_indexes.push(row.index);
            self.arena.remove_entry(self.root().nodes_by_name, row.name);
            self.arena.release(node.0, 1);
        }
    }

    fn release_node_records(&mut self, row: &NodeRow) {
        self.arena.release_record(row.document);
        self.arena.release_record(row.protobuf);
        self.arena.release_record(row.detail);
        self.arena.release_record(row.allocatable_scalars);
    }

    fn node_changes(&self, old: &NodeRow, new: &NodeRow) -> Events {
        let before = self.arena.get(old.detail);
        let after = self.arena.get(new.detail);
        let is_resized = old.allocatable != new.allocatable
            || old.allocatable_storage != new.allocatable_storage
            || old.allocatable_pods != new.allocatable_pods
            || self.arena.get(old.allocatable_scalars) != self.arena.get(new.allocatable_scalars);
        let mut events = Events::empty();
        events.set(Events::NODE_ALLOCATABLE, is_resized);
        events.set(Events::NODE_LABELS, before.labels != after.labels);
        events.set(Events::NODE_TAINTS, before.taints != after.taints || old.flags != new.flags);
        events.set(Events::NODE_ANNOTATIONS, before.annotations != after.annotations);
        events.set(Events::NODE_STATUS, before.conditions != after.conditions);
        events
    }
}
