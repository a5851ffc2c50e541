//! Writing plugins' stores.

use berth_abi::StoreId;
use berth_abi::raw::container::Map;
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::StoredValues;
use berth_objects::archive::Archived;

use super::arena::Arena;

/// The most that one plugin's store may hold.
pub const MAX_STORE_BYTES: usize = 16 << 20;
/// The most bytes in one key and its value.
pub const MAX_STORE_VALUE: usize = 64 << 10;
/// What an entry costs beyond its key and value.
const STORE_OVERHEAD: usize = 64;
/// A store that is spread over more segments is packed. A packed, full store takes up to 32.
const MAX_SPREAD: usize = 48;

/// A write that a store has no room for.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("its store is limited to 16 MiB, and each key and value to 64 KiB")]
pub struct StoreFull;

fn cost(key: &str, value: Option<&[u8]>) -> usize {
    value.map_or(0, |value| key.len() + value.len() + STORE_OVERHEAD)
}

/// Keeps each store in an area of its own, so that a guest is given only its plugin's store.
#[derive(Default)]
pub(super) struct Stores {
    /// `Area::Store(n)` holds the n-th store.
    by_area: Vec<Store>,
}

impl Stores {
    pub fn id_in_area(&self, number: u32) -> StoreId {
        self.by_area[number as usize].id
    }

    pub fn open(&mut self, arena: &mut Arena, name: &str) -> StoreId {
        if let Some(store) = self.by_area.iter().find(|store| store.name.as_deref() == Some(name)) {
            return store.id;
        }
        if let Some(released) = self.by_area.iter_mut().find(|store| store.name.is_none()) {
            released.name = Some(name.into());
            return released.id;
        }
        let map = arena.put_store_map(self.by_area.len() as u32);
        let id = arena.region().store_id(map);
        self.by_area.push(Store { id, map, name: Some(name.into()), bytes: 0 });
        id
    }

    pub fn release(&mut self, arena: &mut Arena, id: StoreId) {
        if let Some(store) = self.find_open(id) {
            store.remove_all(arena);
            store.name = None;
            store.bytes = 0;
        }
    }

    pub fn write(&mut self, arena: &mut Arena, id: StoreId, key: &str, value: Option<&[u8]>) -> Result<(), StoreFull> {
        self.find_open(id).ok_or(StoreFull)?.write(arena, key, value)
    }

    fn find_open(&mut self, id: StoreId) -> Option<&mut Store> {
        self.by_area.iter_mut().find(|store| store.id == id && store.name.is_some())
    }
}

struct Store {
    id: StoreId,
    map: Handle<Map<StoredValues>>,
    /// `None` while the area waits for the next new store.
    name: Option<String>,
    /// The sum of the entries' costs.
    bytes: usize,
}

impl Store {
    fn write(&mut self, arena: &mut Arena, key: &str, value: Option<&[u8]>) -> Result<(), StoreFull> {
        let old_cost = cost(key, arena.region().cluster().store_at(self.id).get(key));
        let bytes = self.bytes - old_cost + cost(key, value);
        if let Some(value) = value {
            let is_within_limits = key.len() + value.len() <= MAX_STORE_VALUE && bytes <= MAX_STORE_BYTES;
            if !is_within_limits || !arena.has_room(0) {
                return Err(StoreFull);
            }
        }

        self.bytes = bytes;
        if let Some(entry) = arena.region().find(self.map, key.as_bytes()) {
            arena.release_record(arena.get(entry).link);
            arena.remove_entry(self.map, entry);
        }
        if let Some(value) = value {
            self.insert(arena, key, value.to_vec());
        }
        if arena.allocator().spread(arena.area_of(self.map)) > MAX_SPREAD {
            self.pack(arena);
        }
        Ok(())
    }

    fn insert(&self, arena: &mut Arena, key: &str, value: Vec<u8>) {
        let entry = arena.entry(self.map, key);
        let value = arena.put_record(arena.area_of(entry), &Archived::new(&value));
        arena.get_mut(entry).link = value;
    }

    /// Without packing, values of ever new sizes would take a store's limit many times over.
    fn pack(&self, arena: &mut Arena) {
        let store = arena.region().cluster().store_at(self.id);
        let mut entries: Vec<_> = store.iter().map(|(key, value)| (key.to_owned(), value.to_vec())).collect();
        // A table that grows while it is filled in its own order of slots takes quadratic time.
        entries.sort_unstable();
        self.remove_all(arena);
        for (key, value) in entries {
            self.insert(arena, &key, value);
        }
    }

    fn remove_all(&self, arena: &mut Arena) {
        arena.release_map_of_records(self.map);
        arena.restart_store(self.map);
    }
}
