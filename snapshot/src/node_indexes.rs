//! The indexes over nodes: their images, and a column for each label.

use std::collections::BTreeMap;

use super::allocator::Area;
use super::snapshot::Snapshot;
use berth_abi::NodeId;
use berth_abi::raw::container::Entry;
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{COLUMN_PAGE, ColumnPage, Columns, LabelValues, NodeRow};

impl Snapshot {
    pub(super) fn images_differ(&self, node: NodeId, sizes: &BTreeMap<String, i64>) -> bool {
        let region = self.arena.region();
        let held = region.items(region.get(node.0).images);
        let is_held = |name: &String| match region.find(region.root().images, name.as_bytes()) {
            Some(image) => held.binary_search_by_key(&image, |item| item.handle).is_ok(),
            None => false,
        };
        held.len() != sizes.len() || !sizes.keys().all(is_held)
    }

    pub(super) fn add_images(&mut self, node: NodeId, sizes: &BTreeMap<String, i64>) {
        let mut images = Vec::with_capacity(sizes.len());
        for (name, size) in sizes {
            let image = self.arena.acquire(self.root().images, name.as_str());
            if self.arena.has_one_use(image) {
                self.arena.get_mut(image).number = *size;
            }
            self.arena.entry_add(image, node.0);
            images.push(image);
        }
        // In the list's own order, so that each is appended.
        images.sort_unstable();
        let mut list = Handle::NULL;
        for image in images {
            list = self.arena.list_add(Area::Core, list, image);
        }
        self.arena.get_mut(node.0).images = list;
    }

    pub(super) fn remove_images(&mut self, node: NodeId) {
        let list = std::mem::take(&mut self.arena.get_mut(node.0).images);
        let items = self.arena.region().items(list).to_vec();
        for item in items {
            self.arena.entry_remove(item.handle, node.0);
            self.arena.relinquish(self.root().images, item.handle);
        }
        self.arena.release_list(list);
    }

    pub(super) fn add_label(&mut self, index: u32, key: &str, value: &str) {
        let column = self.arena.acquire(self.root().columns, key);
        let value = self.arena.acquire(self.root().label_values, value);
        *self.cell(column, index) = value;
    }

    pub(super) fn remove_labels(&mut self, row: &NodeRow) {
        let root = self.root();
        let region = self.arena.region();
        let labels = region.get(row.detail).labels.iter();
        let columns: Vec<_> = labels.filter_map(|(key, _)| region.find(root.columns, key.as_bytes())).collect();
        for column in columns {
            let value = std::mem::take(self.cell(column, row.index));
            self.arena.relinquish(root.label_values, value);
            if self.arena.has_one_use(column) {
                self.release_pages(column);
            }
            self.arena.relinquish(root.columns, column);
        }
    }

    /// The column's cell for the node with this index. The column grows to have one.
    fn cell(&mut self, column: Handle<Entry<Columns>>, index: u32) -> &mut Handle<Entry<LabelValues>> {
        let page_index = index / COLUMN_PAGE;
        let entry = *self.arena.get(column);
        let page_count = entry.number as u32;
        if page_index >= page_count {
            let capacity = (page_index + 1).next_power_of_two();
            let link = self.arena.reallocate(Area::Core, entry.link, page_count, capacity);
            *self.arena.get_mut(column) = Entry { link, number: capacity.into(), ..entry };
        }
        let mut page = self.pages_mut(column)[page_index as usize];
        if page.is_null() {
            page = self.arena.allocate(Area::Core, 1);
            self.pages_mut(column)[page_index as usize] = page;
        }
        &mut self.arena.get_mut(page)[(index % COLUMN_PAGE) as usize]
    }

    fn pages_mut(&mut self, column: Handle<Entry<Columns>>) -> &mut [Handle<ColumnPage>] {
        let entry = *self.arena.get(column);
        self.arena.slice_mut(entry.link, entry.number as u32)
    }

    fn release_pages(&mut self, column: Handle<Entry<Columns>>) {
        let pages = self.pages_mut(column).to_vec();
        for page in &pages {
            self.arena.release(*page, 1);
        }
        self.arena.release(self.arena.get(column).link, pages.len() as u32);
    }
}
