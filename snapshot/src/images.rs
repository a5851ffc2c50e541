//! The index of the images that nodes have.

use std::collections::BTreeMap;

use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::NodeRow;

use super::allocator::Area;
use super::arena::Arena;

pub(super) fn differ(arena: &Arena, node: Handle<NodeRow>, sizes: &BTreeMap<String, i64>) -> bool {
    let region = arena.region();
    let held = region.items(region.get(node).images);
    let is_held = |name: &String| match region.find(region.root().images, name.as_bytes()) {
        Some(image) => held.binary_search_by_key(&image, |item| item.handle).is_ok(),
        None => false,
    };
    held.len() != sizes.len() || !sizes.keys().all(is_held)
}

pub(super) fn add(arena: &mut Arena, node: Handle<NodeRow>, sizes: &BTreeMap<String, i64>) {
    let mut images = Vec::with_capacity(sizes.len());
    for (name, size) in sizes {
        let image = arena.acquire(arena.root().images, name.as_str());
        if arena.has_one_use(image) {
            arena.get_mut(image).number = *size;
        }
        arena.entry_add(image, node);
        images.push(image);
    }
    // In the list's own order, so that each image is appended.
    images.sort_unstable();
    let mut list = Handle::NULL;
    for image in images {
        list = arena.list_add(Area::Core, list, image);
    }
    arena.get_mut(node).images = list;
}

pub(super) fn remove(arena: &mut Arena, node: Handle<NodeRow>) {
    let list = std::mem::take(&mut arena.get_mut(node).images);
    let items = arena.region().items(list).to_vec();
    for item in items {
        arena.entry_remove(item.handle, node);
        arena.relinquish(arena.root().images, item.handle);
    }
    arena.release_list(list);
}
