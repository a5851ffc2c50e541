//! Writing nodes, with their label columns and images.

use super::arena::Area;
use super::{Full, NodeKey, NodeRecord, Snapshot, archive, unique_number};
use crate::detail::NodeDetail;
use crate::layout::{
    COLUMN_PAGE, Entry, NODE_HOST_PORTS, NODE_PRESENT, NODE_TAINTED, NODE_UNSCHEDULABLE, NodeRow, ROOT,
};
use crate::region::Handle;
use crate::{Events, Kind, NodeId};

type Page = [u32; COLUMN_PAGE as usize];

impl Snapshot {
    /// Adds or replaces a node, and tells what changed. Its pods stay.
    pub fn set_node(&mut self, record: &NodeRecord) -> Result<Events, Full> {
        self.begin_update()?;
        let row = self.node_row(&record.name);
        let old = *self.arena.region().get(row);
        let mut new = NodeRow {
            flags: old.flags & NODE_HOST_PORTS
                | NODE_PRESENT
                | if record.unschedulable { NODE_UNSCHEDULABLE } else { 0 }
                | if record.detail.taints.is_empty() { 0 } else { NODE_TAINTED },
            allocatable: [record.allocatable[0], record.allocatable[1]],
            allocatable_storage: record.allocatable[2],
            allocatable_pods: record.allocatable_pods,
            detail: self.arena.put_record(Area::NodeDetails, &archive(&record.detail)),
            allocatable_scalars: self.put_amounts(&record.scalars),
            document: self.put_document(Kind::NODE, record.document.as_ref()),
            protobuf: self.put_protobuf(record.protobuf.as_deref()),
            ..old
        };
        let mut events = self.node_changes(&old, &new);
        if self.images_differ(&old, record) {
            events |= Events::NODE_STATUS;
            self.remove_images(row, &mut new);
            self.add_images(row, &mut new, record);
        }
        if events.contains(Events::NODE_LABELS) {
            self.remove_labels(&old);
            record.detail.labels.pairs.iter().for_each(|pair| self.add_label(old.index, &pair.key, &pair.value));
        }
        if old.flags & NODE_PRESENT == 0 {
            events = Events::NODE_ADDED;
            self.node_keys.insert(old.index, NodeId(row.0), unique_number());
            self.arena.get_mut(ROOT).nodes = self.arena.list_add(Area::Core, self.root().nodes, row.0);
        }
        if events.intersects(Events::NODE_ADDED | Events::NODE_LABELS | Events::NODE_TAINTS) {
            self.arena.get_mut(ROOT).generation = unique_number();
        }
        self.release_node_records(&old);
        *self.arena.get_mut(row) = new;
        self.touch(row);
        Ok(events)
    }

    /// Removes a node, and tells whether there was one. Pods bound to it stay.
    pub fn remove_node(&mut self, name: &str) -> bool {
        self.drop_views();
        let Some(row) = self.cluster().node(name).map(|node| node.id.row()) else { return false };
        let mut old = *self.arena.region().get(row);
        self.node_keys.remove(old.index);
        self.remove_images(row, &mut old);
        self.remove_labels(&old);
        self.release_node_records(&old);
        let NodeRow { index, name, pods, finished, .. } = old;
        *self.arena.get_mut(row) =
            NodeRow { index, name, pods, finished, requested_scalars: old.requested_scalars, ..NodeRow::default() };
        self.recount(row);
        self.touch(row);
        self.arena.get_mut(ROOT).nodes = self.arena.list_remove(self.root().nodes, row.0);
        self.arena.get_mut(ROOT).generation = unique_number();
        self.release_row_if_unused(row);
        true
    }

    /// The key of a node, or of the node behind a view. If it is not present, the key names no node.
    #[inline]
    pub fn node_key(&self, id: NodeId) -> NodeKey {
        let node = self.cluster().node_at(id);
        if node.is_present() { self.node_keys.key(node.row.index) } else { NodeKey::NONE }
    }

    /// The node that the key was made for, unless it has been removed since.
    #[inline]
    pub fn node_by_key(&self, key: NodeKey) -> Option<NodeId> {
        self.node_keys.id(key)
    }

    /// The node's row, whether or not the node is present.
    pub(super) fn node_row(&mut self, name: &str) -> Handle<NodeRow> {
        let entry = self.arena.entry(self.root().nodes_by_name, name.as_bytes());
        if self.arena.region().get(entry).link == 0 {
            let index = self.free_indexes.pop().unwrap_or_else(|| {
                let root = self.arena.get_mut(ROOT);
                // A table cached for this generation has no cell for the new index.
                root.generation = unique_number();
                root.node_indexes += 1;
                root.node_indexes - 1
            });
            let row = self.arena.allocate(Area::NodeRows, 1);
            *self.arena.get_mut(row) = NodeRow { index, name: entry, ..NodeRow::default() };
            self.arena.get_mut(entry).link = row.0;
        }
        NodeId(self.arena.region().get(entry).link).row()
    }

    /// Gives the node, if there is one, a new revision.
    pub(super) fn touch(&mut self, node: Handle<NodeRow>) {
        if !node.is_null() {
            self.arena.get_mut(node).revision = unique_number();
        }
    }

    pub(super) fn release_row_if_unused(&mut self, handle: Handle<NodeRow>) {
        let row = *self.arena.region().get(handle);
        if row.flags & NODE_PRESENT == 0 && row.pods.is_null() && row.finished.is_null() {
            self.free_indexes.push(row.index);
            self.arena.remove_entry(self.root().nodes_by_name, row.name);
            self.arena.release(handle, 1);
        }
    }

    fn release_node_records(&mut self, row: &NodeRow) {
        self.arena.release_record(row.detail);
        self.arena.release_record(row.allocatable_scalars);
        self.arena.release_record(row.document);
        self.arena.release_record(row.protobuf);
    }

    fn node_changes(&self, old: &NodeRow, new: &NodeRow) -> Events {
        let region = self.arena.region();
        let (before, after): (&NodeDetail, &NodeDetail) = (region.get(old.detail), region.get(new.detail));
        let allocatable = |row: &NodeRow| {
            (row.allocatable, row.allocatable_storage, row.allocatable_pods, region.get(row.allocatable_scalars))
        };
        let mut events = Events::empty();
        events.set(Events::NODE_ALLOCATABLE, allocatable(old) != allocatable(new));
        events.set(Events::NODE_LABELS, before.labels != after.labels);
        events.set(Events::NODE_TAINTS, before.taints != after.taints || old.flags != new.flags);
        events.set(Events::NODE_ANNOTATIONS, before.annotations != after.annotations);
        events.set(Events::NODE_STATUS, before.conditions != after.conditions);
        events
    }

    fn images_differ(&self, row: &NodeRow, record: &NodeRecord) -> bool {
        let region = self.arena.region();
        let held = region.items(row.images);
        held.len() != record.images.len()
            || !record.images.keys().all(|name| {
                let entry = region.find(region.root().images, name.as_bytes()).unwrap_or_default();
                held.binary_search_by_key(&entry.0, |item| item.handle).is_ok()
            })
    }

    fn add_images(&mut self, handle: Handle<NodeRow>, row: &mut NodeRow, record: &NodeRecord) {
        for (name, size) in &record.images {
            let entry = self.arena.acquire(self.root().images, name.as_bytes());
            if self.arena.region().get(entry).uses == 1 {
                self.arena.get_mut(entry).number = *size;
            }
            self.arena.entry_add(entry, handle.0);
            row.images = self.arena.list_add(Area::Core, row.images, entry.0);
        }
    }

    fn remove_images(&mut self, handle: Handle<NodeRow>, row: &mut NodeRow) {
        for item in self.arena.region().items(row.images).to_vec() {
            self.arena.entry_remove(Handle::at(item.handle), handle.0);
            self.arena.relinquish(self.root().images, Handle::at(item.handle));
        }
        self.arena.release_list(std::mem::take(&mut row.images));
    }

    fn add_label(&mut self, index: u32, key: &str, value: &str) {
        let column = self.arena.acquire(self.root().columns, key.as_bytes());
        let Entry { link, number, .. } = *self.arena.region().get(column);
        let (mut pages, len, page) = (Handle::<Handle<Page>>::at(link), number as u32, index / COLUMN_PAGE);
        if page >= len {
            let capacity = (page + 1).next_power_of_two();
            pages = self.arena.reallocate(Area::Core, pages, len, capacity);
            let column = self.arena.get_mut(column);
            (column.link, column.number) = (pages.0, capacity.into());
        }
        let slot = Handle::<Handle<Page>>::at(pages.0 + page * 4);
        if self.arena.region().get(slot).is_null() {
            *self.arena.get_mut(slot) = self.arena.allocate(Area::Core, 1);
        }
        let value = self.arena.acquire(self.root().label_values, value.as_bytes());
        self.arena.get_mut(*self.arena.region().get(slot))[(index % COLUMN_PAGE) as usize] = value.0;
    }

    fn remove_labels(&mut self, row: &NodeRow) {
        let (region, root) = (self.arena.region(), self.root());
        let labels = region.get(row.detail).labels.iter();
        let columns: Vec<_> = labels.filter_map(|(key, _)| region.find(root.columns, key.as_bytes())).collect();
        for column in columns {
            let Entry { link, number, uses, .. } = *self.arena.region().get(column);
            let directory = Handle::<Handle<Page>>::at(link);
            let page = self.arena.region().slice(directory, number as u32)[(row.index / COLUMN_PAGE) as usize];
            let value = std::mem::take(&mut self.arena.get_mut(page)[(row.index % COLUMN_PAGE) as usize]);
            self.arena.relinquish(root.label_values, Handle::at(value));
            if uses == 1 {
                for page in self.arena.region().slice(directory, number as u32).to_vec() {
                    self.arena.release(page, 1);
                }
                self.arena.release(directory, number as u32);
            }
            self.arena.relinquish(root.columns, column);
        }
    }
}
