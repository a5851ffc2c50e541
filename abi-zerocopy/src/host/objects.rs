//! Writing whole objects of declared kinds.

use rkyv::vec::ArchivedVec;

use super::arena::Area;
use super::{Document, Full, Snapshot, archive, unique_number};
use crate::Kind;
use crate::document::ArchivedDocument;
use crate::layout::{KindMaps, pair_key};
use crate::region::Handle;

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

    pub(super) fn put_document(&mut self, kind: Kind<'_>, document: Option<&Document>) -> Handle<ArchivedDocument> {
        let Some(document) = document else { return Handle::NULL };
        let area = self.kind_area(kind);
        self.arena.put_record(area, &document.0)
    }

    pub(super) fn put_protobuf(&mut self, bytes: Option<&[u8]>) -> Handle<ArchivedVec<u8>> {
        bytes.map(|bytes| self.put_bytes(Area::Protobuf, bytes)).unwrap_or_default()
    }

    pub(super) fn put_bytes(&mut self, area: Area, bytes: &[u8]) -> Handle<ArchivedVec<u8>> {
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
