//! Writing devices. Those that the same nodes reach form a list, which is stored once.

use super::allocator::Area;
use super::snapshot::Snapshot;
use berth_abi::NodeId;
use berth_abi::Quantity;
use berth_abi::raw::detail::{CapacityData, DeviceData};
use berth_abi::raw::handle::Handle;
use berth_objects::archive::Archived;

/// What guests are shown of a [`Device`](crate::Device).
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

/// If the snapshot is full, guests see fewer devices. The nodes get their new revisions all the same.
impl Snapshot {
    /// Gives a node these lists and no others. Returns the positions of those that no node had, which are empty.
    pub fn link_device_lists(&mut self, node: NodeId, keys: &[&str]) -> Vec<usize> {
        let bytes =
            self.room_for_entries(self.device_lists, keys.len()) + keys.iter().map(|key| key.len()).sum::<usize>();
        let keys = if self.begin_update(bytes).is_ok() { keys } else { &[] };
        let mut new = Vec::new();
        let mut lists = Handle::NULL;
        for (position, key) in keys.iter().enumerate() {
            let entry = self.arena.acquire(self.device_lists, *key);
            if self.arena.has_one_use(entry) {
                new.push(position);
            }
            self.arena.entry_add(entry, node.0);
            lists = self.arena.list_add(Area::Core, lists, entry);
        }
        self.unlink_device_lists(node);
        self.arena.get_mut(node.0).devices = lists;
        self.touch(node);
        new
    }

    pub(super) fn unlink_device_lists(&mut self, node: NodeId) {
        let lists = std::mem::take(&mut self.arena.get_mut(node.0).devices);
        for item in self.arena.region().items(lists).to_vec() {
            self.arena.entry_remove(item.handle, node.0);
            if self.arena.has_one_use(item.handle) {
                self.arena.release_record(self.arena.get(item.handle).link);
            }
            self.arena.relinquish(self.device_lists, item.handle);
        }
        self.arena.release_list(lists);
    }

    /// Replaces the devices of a list, if some node has it.
    pub fn set_device_list(&mut self, key: &str, devices: Vec<DeviceRecord>) {
        let Some(entry) = self.arena.region().find(self.device_lists, key.as_bytes()) else { return };
        let record = Archived::new(&Vec::from_iter(devices.into_iter().map(DeviceRecord::into_data)));
        let has_room = self.begin_update(record.as_bytes().len()).is_ok();
        self.arena.release_record(self.arena.get(entry).link);
        self.arena.get_mut(entry).link =
            if has_room { self.arena.put_record(Area::Core, &record) } else { Handle::NULL };
        for item in self.arena.region().items(self.arena.get(entry).list).to_vec() {
            self.touch(NodeId(item.handle));
        }
    }
}
