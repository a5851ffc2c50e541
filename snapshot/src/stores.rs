//! Writing plugins' stores.

use super::allocator::Area;
use super::snapshot::{Snapshot, StoreUse};
use berth_abi::StoreId;
use berth_objects::archive::Archived;

/// The most that one plugin's store may hold.
pub const MAX_STORE_BYTES: usize = 16 << 20;
/// The most bytes in one key and its value.
pub const MAX_STORE_VALUE: usize = 64 << 10;
/// What an entry costs beyond its key and value.
const STORE_OVERHEAD: usize = 64;
/// A store that is spread over more segments is packed. Packed and full, it takes up to 32.
const MAX_SPREAD: usize = 48;

/// A write that a store has no room for.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("its store is limited to 16 MiB, and each key and value to 64 KiB")]
pub struct StoreFull;

fn cost(key: &str, value: Option<&[u8]>) -> usize {
    value.map_or(0, |value| key.len() + value.len() + STORE_OVERHEAD)
}

impl Snapshot {
    /// The store with this name, created on first use.
    pub fn store(&mut self, name: &str) -> StoreId {
        if let Some(store) = self.stores.iter().find(|store| store.name.as_deref() == Some(name)) {
            return store.id;
        }
        if let Some(released) = self.stores.iter_mut().find(|store| store.name.is_none()) {
            released.name = Some(name.into());
            return released.id;
        }
        let id = StoreId(self.arena.allocate(Area::Store(self.stores.len() as u32), 1));
        self.stores.push(StoreUse { id, name: Some(name.into()), bytes: 0 });
        id
    }

    /// Discards a store. The next new one gets its id and its segments.
    pub fn release_store(&mut self, id: StoreId) {
        if let Some(index) = self.stores.iter().position(|store| store.id == id) {
            self.empty_store(id);
            self.stores[index] = StoreUse { id, name: None, bytes: 0 };
        }
    }

    /// Sets a key of a store, or with `None` removes it.
    pub fn write_store(&mut self, id: StoreId, key: &str, value: Option<&[u8]>) -> Result<(), StoreFull> {
        let index = self.stores.iter().position(|store| store.id == id).ok_or(StoreFull)?;
        let old_cost = cost(key, self.cluster().store_at(id).get(key));
        let bytes = self.stores[index].bytes - old_cost + cost(key, value);
        if let Some(value) = value {
            let is_within_limits = key.len() + value.len() <= MAX_STORE_VALUE && bytes <= MAX_STORE_BYTES;
            if !is_within_limits || !self.has_room() {
                return Err(StoreFull);
            }
        }

        self.stores[index].bytes = bytes;
        if let Some(entry) = self.arena.region().find(id.0, key.as_bytes()) {
            self.arena.release_record(self.arena.get(entry).link);
            self.arena.remove_entry(id.0, entry);
        }
        if let Some(value) = value {
            self.add_stored(id, key, value.to_vec());
        }
        if self.arena.allocator.spread(Area::Store(index as u32)) > MAX_SPREAD {
            self.pack_store(id);
        }
        Ok(())
    }

    fn add_stored(&mut self, id: StoreId, key: &str, value: Vec<u8>) {
        let entry = self.arena.entry(id.0, key);
        let value = self.arena.put_record(self.arena.area_of(entry), &Archived::new(&value));
        self.arena.get_mut(entry).link = value;
    }

    /// Without it, values of ever new sizes would take a store's limit many times over.
    fn pack_store(&mut self, id: StoreId) {
        let store = self.cluster().store_at(id);
        let mut entries: Vec<_> = store.iter().map(|(key, value)| (key.to_owned(), value.to_vec())).collect();
        // A table that grows while it is filled in its own order of slots takes quadratic time.
        entries.sort_unstable();
        self.empty_store(id);
        for (key, value) in entries {
            self.add_stored(id, &key, value);
        }
    }

    fn empty_store(&mut self, id: StoreId) {
        let area = self.arena.area_of(id.0);
        self.arena.release_map_of_records(id.0);
        // The map was the area's first block and is so again, so the id stays.
        self.arena.allocator.restart(id.0.offset());
        let renewed = StoreId(self.arena.allocate(area, 1));
        debug_assert_eq!(renewed, id);
    }
}
