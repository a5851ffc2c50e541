//! The index of node labels: a column for each key, with a cell for each node.

use berth_abi::raw::container::Entry;
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{COLUMN_PAGE, ColumnPage, Columns, LabelValues, NodeRow};

use super::allocator::Area;
use super::arena::Arena;

pub(super) fn add(arena: &mut Arena, index: u32, key: &str, value: &str) {
    let column = arena.acquire(arena.root().columns, key);
    let value = arena.acquire(arena.root().label_values, value);
    *cell(arena, column, index) = value;
}

pub(super) fn remove_all(arena: &mut Arena, row: &NodeRow) {
    let root = arena.root();
    let region = arena.region();
    let labels = region.get(row.detail).labels.iter();
    let columns: Vec<_> = labels.filter_map(|(key, _)| region.find(root.columns, key.as_bytes())).collect();
    for column in columns {
        let value = std::mem::take(cell(arena, column, row.index));
        arena.relinquish(root.label_values, value);
        if arena.has_one_use(column) {
            release_pages(arena, column);
        }
        arena.relinquish(root.columns, column);
    }
}

/// The column's cell for the node with this index. The column grows to have that cell.
fn cell(arena: &mut Arena, column: Handle<Entry<Columns>>, index: u32) -> &mut Handle<Entry<LabelValues>> {
    let page_index = index / COLUMN_PAGE;
    let entry = *arena.get(column);
    let page_count = entry.number as u32;
    if page_index >= page_count {
        let capacity = (page_index + 1).next_power_of_two();
        let link = arena.reallocate(Area::Core, entry.link, page_count, capacity);
        *arena.get_mut(column) = Entry { link, number: capacity.into(), ..entry };
    }
    let mut page = pages_mut(arena, column)[page_index as usize];
    if page.is_null() {
        page = arena.allocate(Area::Core, 1);
        pages_mut(arena, column)[page_index as usize] = page;
    }
    &mut arena.get_mut(page)[(index % COLUMN_PAGE) as usize]
}

fn pages_mut(arena: &mut Arena, column: Handle<Entry<Columns>>) -> &mut [Handle<ColumnPage>] {
    let entry = *arena.get(column);
    arena.slice_mut(entry.link, entry.number as u32)
}

fn release_pages(arena: &mut Arena, column: Handle<Entry<Columns>>) {
    let pages = pages_mut(arena, column).to_vec();
    for page in &pages {
        arena.release(*page, 1);
    }
    arena.release(arena.get(column).link, pages.len() as u32);
}
