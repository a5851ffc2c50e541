//! Writing plugins' stores.

use rkyv::vec::ArchivedVec;

use super::Snapshot;
use super::arena::Area;
use crate::StoreId;
use crate::layout::{Entry, Map};
use crate::region::Handle;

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

pub(super) struct StoreUse {
    pub id: StoreId,
    /// `None` while its area waits for the next new store.
    name: Option<String>,
    bytes: usize,
}

impl Snapshot {
    /// The store with this name, created on first use.
    pub fn store(&mut self, name: &str) -> StoreId {
        let named = |name| self.stores.iter().position(|store| store.name.as_deref() == name);
        let index = named(Some(name)).or_else(|| named(None)).unwrap_or(self.stores.len());
        if index == self.stores.len() {
            let id = StoreId(self.arena.allocate::<Map>(Area::Store(index as u32), 1).0);
            self.stores.push(StoreUse { id, name: None, bytes: 0 });
        }
        self.stores[index].name = Some(name.into());
        self.stores[index].id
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
        let cost = |value: Option<&[u8]>| value.map_or(0, |value| key.len() + value.len() + STORE_OVERHEAD);
        let bytes = self.stores[index].bytes - cost(self.cluster().store_at(id).get(key)) + cost(value);
        if value.is_some()
            && (cost(value) > MAX_STORE_VALUE + STORE_OVERHEAD || bytes > MAX_STORE_BYTES || self.arena.is_full())
        {
            return Err(StoreFull);
        }
        self.stores[index].bytes = bytes;
        let map = Handle::at(id.0);
        if let Some(entry) = self.arena.region().find(map, key.as_bytes()) {
            self.remove_stored(map, entry);
        }
        if let Some(value) = value {
            self.add_stored(map, key, value);
        }
        if self.arena.spread(Area::Store(index as u32)) > MAX_SPREAD {
            self.pack_store(id);
        }
        Ok(())
    }

    fn add_stored(&mut self, map: Handle<Map>, key: &str, value: &[u8]) {
        let entry = self.arena.entry(map, key.as_bytes());
        self.arena.get_mut(entry).link = self.put_bytes(self.arena.area_of(map), value).0;
    }

    fn remove_stored(&mut self, map: Handle<Map>, entry: Handle<Entry>) {
        self.arena.release_record(Handle::<ArchivedVec<u8>>::at(self.arena.region().get(entry).link));
        self.arena.remove_entry(map, entry);
    }

    /// Without it, values of ever new sizes would take a store's limit many times over.
    fn pack_store(&mut self, id: StoreId) {
        let entries = self.cluster().store_at(id).iter().map(|(key, value)| (key.to_owned(), value.to_vec()));
        let mut entries = Vec::from_iter(entries);
        // A table that grows while it is filled in its own order of slots takes quadratic time.
        entries.sort_unstable();
        self.empty_store(id);
        entries.iter().for_each(|(key, value)| self.add_stored(Handle::at(id.0), key, value));
    }

    fn empty_store(&mut self, id: StoreId) {
        let map = Handle::<Map>::at(id.0);
        for entry in Vec::from_iter(self.arena.region().entries(map)) {
            self.remove_stored(map, entry);
        }
        let (area, Map { slots, capacity, .. }) = (self.arena.area_of(map), *self.arena.region().get(map));
        self.arena.release(slots, capacity);
        self.arena.release(map, 1);
        self.arena.restart(area);
        // The map is the area's first block, so the id stays.
        let renewed = self.arena.allocate::<Map>(area, 1);
        debug_assert_eq!(renewed.0, id.0);
    }
}
