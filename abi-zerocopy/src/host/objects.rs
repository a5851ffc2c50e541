//! Writing whole objects of declared kinds, and plugins' stores.

use rkyv::vec::ArchivedVec;

use super::arena::Area;
use super::{Document, Full, Snapshot, archive, unique_number};
use crate::document::ArchivedDocument;
use crate::layout::{KindMaps, Map, pair_key};
use crate::region::Handle;
use crate::{Kind, StoreId};

/// The most that one plugin's store may hold.
pub const MAX_STORE_BYTES: usize = 16 << 20;
/// The most bytes in one key and its value.
pub const MAX_STORE_VALUE: usize = 64 << 10;
/// What an entry costs beyond its key and value.
const STORE_OVERHEAD: usize = 64;

/// A write that a store has no room for.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("its store is limited to 16 MiB, and each key and value to 64 KiB")]
pub struct StoreFull;

pub(super) struct StoreUse {
    pub id: StoreId,
    name: String,
    bytes: usize,
}

impl Snapshot {
    /// Adds or replaces an object, and tells whether that changed anything.
    pub fn set_object(
        &mut self,
        kind: Kind<'_>,
        namespace: &str,
        name: &str,
        document: &Document,
    ) -> Result<bool, Full> {
        self.begin_update()?;
        let maps = self.kind_maps(kind);
        let entry = self.arena.entry(maps.objects, &pair_key(namespace, name));
        let old = Handle::<ArchivedDocument>::at(self.arena.region().get(entry).link);
        if self.arena.record_bytes(old) == document.0.as_slice() {
            return Ok(false);
        }
        if old.is_null() {
            self.arena.file_under(maps.namespaces, namespace.as_bytes(), entry.0);
        }
        self.arena.release_record(old);
        let document = self.put_document(kind, Some(document));
        let entry = self.arena.get_mut(entry);
        (entry.link, entry.number) = (document.0, unique_number() as i64);
        Ok(true)
    }

    /// Removes an object, and tells whether there was one.
    pub fn remove_object(&mut self, kind: Kind<'_>, namespace: &str, name: &str) -> bool {
        let maps = self.kind_maps(kind);
        let Some(entry) = self.arena.region().find(maps.objects, &pair_key(namespace, name)) else { return false };
        self.arena.release_record(Handle::<ArchivedDocument>::at(self.arena.region().get(entry).link));
        self.arena.unfile(maps.namespaces, namespace.as_bytes(), entry.0);
        self.arena.remove_entry(maps.objects, entry);
        true
    }

    /// The store with this name, created on first use.
    pub fn store(&mut self, name: &str) -> StoreId {
        if let Some(store) = self.stores.iter().find(|store| store.name == name) {
            return store.id;
        }
        let id = StoreId(self.arena.allocate::<Map>(Area::Store(self.stores.len() as u32), 1).0);
        self.stores.push(StoreUse { id, name: name.into(), bytes: 0 });
        id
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
            self.arena.release_record(Handle::<ArchivedVec<u8>>::at(self.arena.region().get(entry).link));
            self.arena.remove_entry(map, entry);
        }
        if let Some(value) = value {
            let entry = self.arena.entry(map, key.as_bytes());
            self.arena.get_mut(entry).link = self.put_bytes(Area::Store(index as u32), value).0;
        }
        Ok(())
    }

    pub(super) fn put_document(&mut self, kind: Kind<'_>, document: Option<&Document>) -> Handle<ArchivedDocument> {
        let Some(document) = document else { return Handle::NULL };
        let area = self.kind_area(kind);
        self.arena.put_record(area, &document.0)
    }

    pub(super) fn put_protobuf(&mut self, bytes: Option<&[u8]>) -> Handle<ArchivedVec<u8>> {
        bytes.map(|bytes| self.put_bytes(Area::Protobuf, bytes)).unwrap_or_default()
    }

    fn put_bytes(&mut self, area: Area, bytes: &[u8]) -> Handle<ArchivedVec<u8>> {
        self.arena.put_record(area, &archive(&bytes.to_vec()))
    }

    fn kind_area(&mut self, kind: Kind<'_>) -> Area {
        let known = self.kinds.iter().position(|known| known.0 == kind.api_version && known.1 == kind.kind);
        Area::Kind(known.unwrap_or_else(|| {
            self.kinds.push((kind.api_version.into(), kind.kind.into()));
            self.kinds.len() - 1
        }) as u32)
    }

    fn kind_maps(&mut self, kind: Kind<'_>) -> KindMaps {
        let entry = self.arena.entry(self.root().kinds, &pair_key(kind.api_version, kind.kind));
        if self.arena.region().get(entry).link == 0 {
            let area = self.kind_area(kind);
            let maps = self.arena.allocate(area, 1);
            *self.arena.get_mut(maps) =
                KindMaps { objects: self.arena.allocate(area, 1), namespaces: self.arena.allocate(area, 1) };
            self.arena.get_mut(entry).link = maps.0;
        }
        *self.arena.region().get(Handle::at(self.arena.region().get(entry).link))
    }
}
