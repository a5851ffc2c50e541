//! Writing devices. The devices that the same nodes reach form a list, which is stored once.

use berth_abi::raw::container::{Entry, Map};
use berth_abi::raw::detail::{CapacityData, DeviceData};
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{self, NodeRow};
use berth_abi::{Device, Quantity};
use berth_objects::archive::Archived;
use rkyv::vec::ArchivedVec;

use super::allocator::Area;
use super::arena::Arena;
use super::room;

type ListEntry = Handle<Entry<layout::DeviceLists>>;

/// What guests are shown of a [`Device`].
pub struct DeviceRecord {
    pub index: u32,
    pub driver: String,
    pub pool: String,
    pub name: String,
    pub classes: Vec<String>,
    pub attributes: serde_json::Value,
    pub capacities: Vec<CapacityRecord>,
    pub is_shareable: bool,
    pub is_allocated: bool,
    pub is_available: bool,
    pub is_tainted: bool,
}

pub struct CapacityRecord {
    pub name: String,
    pub total: Quantity,
    pub left: Quantity,
}

impl DeviceRecord {
    fn into_data(self) -> DeviceData {
        let capacity =
            |it: CapacityRecord| CapacityData { name: it.name, total: it.total.millis(), left: it.left.millis() };
        DeviceData {
            attributes: berth_objects::tree(&self.attributes),
            driver: self.driver,
            pool: self.pool,
            name: self.name,
            classes: self.classes,
            capacities: self.capacities.into_iter().map(capacity).collect(),
            index: self.index,
            is_shareable: self.is_shareable,
            is_allocated: self.is_allocated,
            is_available: self.is_available,
            is_tainted: self.is_tainted,
        }
    }
}

/// The lists by their keys. Guests reach a list only through its nodes, and the last of them takes it along.
pub(super) struct DeviceLists {
    by_key: Handle<Map<layout::DeviceLists>>,
}

impl DeviceLists {
    pub fn new(arena: &mut Arena) -> Self {
        Self { by_key: arena.allocate(Area::Core, 1) }
    }

    pub fn find(&self, arena: &Arena, key: &str) -> Option<ListEntry> {
        arena.region().find(self.by_key, key.as_bytes())
    }

    pub fn room_to_link(&self, arena: &Arena, keys: &[&str]) -> usize {
        room::for_entries(arena, self.by_key, keys.len()) + keys.iter().map(|key| key.len()).sum::<usize>()
    }

    /// Gives the node these lists and no others. Returns the positions of the lists that no node had.
    pub fn link(&mut self, arena: &mut Arena, node: Handle<NodeRow>, keys: &[&str]) -> Vec<usize> {
        let mut new = Vec::new();
        let mut lists = Handle::NULL;
        for (position, key) in keys.iter().enumerate() {
            let entry = arena.acquire(self.by_key, *key);
            if arena.has_one_use(entry) {
                new.push(position);
            }
            arena.entry_add(entry, node);
            lists = arena.list_add(Area::Core, lists, entry);
        }
        self.unlink(arena, node);
        arena.get_mut(node).devices = lists;
        new
    }

    pub fn unlink(&mut self, arena: &mut Arena, node: Handle<NodeRow>) {
        let lists = std::mem::take(&mut arena.get_mut(node).devices);
        for item in arena.region().items(lists).to_vec() {
            arena.entry_remove(item.handle, node);
            if arena.has_one_use(item.handle) {
                arena.release_record(arena.get(item.handle).link);
            }
            arena.relinquish(self.by_key, item.handle);
        }
        arena.release_list(lists);
    }
}

pub(super) fn archive(devices: Vec<DeviceRecord>) -> Archived<ArchivedVec<Device>> {
    Archived::new(&Vec::from_iter(devices.into_iter().map(DeviceRecord::into_data)))
}

/// Replaces a list's devices, or with `None` empties the list. Returns the nodes that have the list.
pub(super) fn replace(
    arena: &mut Arena,
    list: ListEntry,
    devices: Option<&Archived<ArchivedVec<Device>>>,
) -> Vec<Handle<NodeRow>> {
    arena.release_record(arena.get(list).link);
    arena.get_mut(list).link = devices.map_or(Handle::NULL, |devices| arena.put_record(Area::Core, devices));
    arena.region().items(arena.get(list).list).iter().map(|item| item.handle).collect()
}
