//! Writing nodes. A node has a row while it is present, and while any pod is bound to its name.

use berth_abi::raw::detail::NodeDetail;
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{NODE_HOST_PORTS, NODE_PRESENT, NODE_TAINTED, NODE_UNSCHEDULABLE, NodeRow};
use berth_abi::raw::region::ROOT;
use berth_abi::{Events, NodeId};
use berth_objects::NodeRecord;
use berth_objects::archive::Archived;

use super::allocator::Area;
use super::arena::Arena;
use super::change_log::{ChangeLog, Version};
use super::node_keys::NodeKeys;
use super::unique::unique_number;
use super::{documents, images, label_columns, totals};

/// Gives nodes their rows, indexes, keys and revisions.
#[derive(Default)]
pub(super) struct Nodes {
    /// The node indexes below the root's `node_indexes` that no row has.
    free_indexes: Vec<u32>,
    keys: NodeKeys,
    change_log: ChangeLog,
}

impl Nodes {
    /// Adds or replaces a node, and tells what changed.
    pub fn set(&mut self, arena: &mut Arena, record: &NodeRecord, detail: &Archived<NodeDetail>) -> Events {
        let node = self.find_or_add_row(arena, record.name());
        let old = *arena.get(node);
        let [cpu, memory, storage] = record.allocatable();
        let mut new = NodeRow {
            flags: own_flags(record) | (old.flags & NODE_HOST_PORTS),
            allocatable: [cpu, memory],
            allocatable_storage: storage,
            allocatable_pods: record.allocatable_pods(),
            detail: arena.put_record(Area::NodeDetails, detail),
            allocatable_scalars: totals::put_amounts(arena, record.scalars().to_vec()),
            document: Handle::NULL,
            protobuf: documents::put_protobuf(arena, record.protobuf.as_ref()),
            ..old
        };
        if let Some(document) = &record.document {
            let shared = documents::shared_annotations(arena, &arena.get(new.detail).annotations);
            new.document = documents::put_document(arena, Area::NodeDocuments, document, &shared);
        }
        *arena.get_mut(node) = new;

        let mut events = changes(arena, &old, &new);
        if images::differ(arena, node, record.images()) {
            events |= Events::NODE_STATUS;
            images::remove(arena, node);
            images::add(arena, node, record.images());
        }
        if events.contains(Events::NODE_LABELS) {
            label_columns::remove_all(arena, &old);
            for pair in &record.detail().labels.pairs {
                label_columns::add(arena, new.index, &pair.key, &pair.value);
            }
        }
        if old.flags & NODE_PRESENT == 0 {
            events = Events::NODE_ADDED;
            self.keys.insert(new.index, arena.region().node_id(node), unique_number());
            arena.get_mut(ROOT).nodes = arena.list_add(Area::Core, arena.root().nodes, node);
        }
        if events.intersects(Events::NODE_ADDED | Events::NODE_LABELS | Events::NODE_TAINTS) {
            self.start_generation(arena);
        }
        release_records(arena, &old);
        self.touch(arena, node);
        events
    }

    /// Removes a present node that has no device lists. Pods bound to the node keep its row.
    pub fn remove(&mut self, arena: &mut Arena, node: Handle<NodeRow>) {
        images::remove(arena, node);
        let old = *arena.get(node);
        self.keys.remove(old.index);
        label_columns::remove_all(arena, &old);
        release_records(arena, &old);
        *arena.get_mut(node) = NodeRow {
            index: old.index,
            name: old.name,
            pods: old.pods,
            finished: old.finished,
            requested_scalars: old.requested_scalars,
            ..NodeRow::default()
        };
        totals::recount(arena, node);
        self.touch(arena, node);
        arena.get_mut(ROOT).nodes = arena.list_remove(arena.root().nodes, node);
        self.start_generation(arena);
        self.release_row_if_unused(arena, node);
    }

    #[inline]
    pub fn keys(&self) -> &NodeKeys {
        &self.keys
    }

    pub fn version(&self) -> Version {
        self.change_log.version()
    }

    pub fn changed_since(&self, version: Version) -> Option<Vec<NodeId>> {
        let indexes = self.change_log.since(version)?;
        let mut nodes: Vec<NodeId> = indexes.iter().filter_map(|index| self.keys.id_at(*index)).collect();
        nodes.sort_unstable();
        nodes.dedup();
        Some(nodes)
    }

    /// Tells whether any node had a document.
    pub fn remove_documents(&mut self, arena: &mut Arena) -> bool {
        let present = arena.region().items(arena.root().nodes).iter().map(|item| item.handle);
        let nodes = Vec::from_iter(present.filter(|node| !arena.get(*node).document.is_null()));
        for node in &nodes {
            let document = std::mem::take(&mut arena.get_mut(*node).document);
            arena.release_record(document);
            self.touch(arena, *node);
        }
        !nodes.is_empty()
    }

    /// The row for this name, whether or not the node is present.
    pub fn find_or_add_row(&mut self, arena: &mut Arena, name: &str) -> Handle<NodeRow> {
        let entry = arena.entry(arena.root().nodes_by_name, name);
        if arena.get(entry).link.is_null() {
            let index = self.free_indexes.pop().unwrap_or_else(|| self.add_index(arena));
            let row = arena.put_node_row(NodeRow { index, name: entry, ..NodeRow::default() });
            arena.get_mut(entry).link = row;
        }
        arena.get(entry).link
    }

    fn add_index(&mut self, arena: &mut Arena) -> u32 {
        let index = arena.root().node_indexes;
        arena.get_mut(ROOT).node_indexes = index + 1;
        // A table cached for this generation has no cell for the new index.
        self.start_generation(arena);
        index
    }

    pub fn start_generation(&mut self, arena: &mut Arena) {
        arena.get_mut(ROOT).generation = unique_number();
        self.change_log.forget_all();
    }

    /// Gives the node a new revision. A null handle, as of a pod with no node, is ignored.
    pub fn touch(&mut self, arena: &mut Arena, node: Handle<NodeRow>) {
        if node.is_null() {
            return;
        }
        let node_count = arena.root().node_indexes as usize;
        let revision = unique_number();
        arena.get_mut(ROOT).nodes_revision = revision;
        let row = arena.get_mut(node);
        row.revision = revision;
        self.change_log.record(row.index, node_count);
    }

    pub fn release_row_if_unused(&mut self, arena: &mut Arena, node: Handle<NodeRow>) {
        let row = *arena.get(node);
        if row.flags & NODE_PRESENT == 0 && row.pods.is_null() && row.finished.is_null() {
            self.free_indexes.push(row.index);
            arena.remove_entry(arena.root().nodes_by_name, row.name);
            arena.release(node, 1);
        }
    }
}

/// The flags that come from the node itself, and not from its pods.
fn own_flags(record: &NodeRecord) -> u32 {
    let mut flags = NODE_PRESENT;
    if record.is_unschedulable() {
        flags |= NODE_UNSCHEDULABLE;
    }
    if !record.detail().taints.is_empty() {
        flags |= NODE_TAINTED;
    }
    flags
}

fn release_records(arena: &mut Arena, row: &NodeRow) {
    arena.release_record(row.document);
    arena.release_record(row.protobuf);
    arena.release_record(row.detail);
    arena.release_record(row.allocatable_scalars);
}

fn changes(arena: &Arena, old: &NodeRow, new: &NodeRow) -> Events {
    let before = arena.get(old.detail);
    let after = arena.get(new.detail);
    let is_resized = old.allocatable != new.allocatable
        || old.allocatable_storage != new.allocatable_storage
        || old.allocatable_pods != new.allocatable_pods
        || arena.get(old.allocatable_scalars) != arena.get(new.allocatable_scalars);
    let mut events = Events::empty();
    events.set(Events::NODE_ALLOCATABLE, is_resized);
    events.set(Events::NODE_LABELS, before.labels != after.labels);
    events.set(Events::NODE_TAINTS, before.taints != after.taints || old.flags != new.flags);
    events.set(Events::NODE_ANNOTATIONS, before.annotations != after.annotations);
    events.set(Events::NODE_STATUS, before.conditions != after.conditions);
    events
}
