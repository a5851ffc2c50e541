//! Writing whole objects of declared kinds.

use super::room::Full;
use super::snapshot::{Snapshot, is_same_kind};
use super::unique::unique_number;
use berth_abi::Kind;
use berth_abi::raw::container::{Entry, pair_key};
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{KindMaps, Kinds};
use berth_objects::Document;

impl Snapshot {
    /// Adds or replaces an object, and tells whether that changed anything.
    pub fn set_object(
        &mut self,
        kind: Kind<'_>,
        namespace: &str,
        name: &str,
        document: &Document,
    ) -> Result<bool, Full> {
        let key = pair_key(namespace, name);
        let mut maps = self.kind_maps(kind);
        let entries = self.room_for_entries(maps.objects, 1) + self.room_for_entries(maps.namespaces, 1);
        self.begin_update(document.0.len() + 2 * key.len() + entries)?;
        if maps.objects.is_null() {
            maps = self.add_kind(kind);
        }

        let entry = self.arena.entry(maps.objects, key.as_str());
        let old = self.arena.get(entry).link;
        if self.arena.holds(old, document) {
            return Ok(false);
        }
        if old.is_null() {
            self.arena.file_under(maps.namespaces, namespace, entry);
        }
        self.arena.release_record(old);
        let new = self.arena.put_record(self.arena.area_of(entry), document);
        let entry = self.arena.get_mut(entry);
        entry.link = new;
        entry.number = unique_number() as i64;
        Ok(true)
    }

    /// Records when a kind that cannot be watched was last listed. A kind that has had no object is left alone.
    pub fn set_polled_at(&mut self, kind: Kind<'_>, time: i64) {
        if let Some(entry) = self.find_kind(kind) {
            self.arena.get_mut(entry).number = time;
        }
    }

    /// Removes an object, and tells whether there was one.
    pub fn remove_object(&mut self, kind: Kind<'_>, namespace: &str, name: &str) -> bool {
        let maps = self.kind_maps(kind);
        let Some(entry) = self.arena.region().find(maps.objects, pair_key(namespace, name).as_bytes()) else {
            return false;
        };
        self.arena.release_record(self.arena.get(entry).link);
        self.arena.unfile(maps.namespaces, namespace, entry);
        self.arena.remove_entry(maps.objects, entry);
        true
    }

    /// Frees the memory of a kind that no plugin reads any more, and tells whether it had objects.
    /// Nodes and pods lose only their documents.
    pub fn remove_kind(&mut self, kind: Kind<'_>) -> bool {
        self.drop_views();
        let mut had_objects = self.remove_objects(kind);
        if is_same_kind(kind, Kind::NODE) {
            had_objects |= self.remove_node_documents();
        } else if is_same_kind(kind, Kind::POD) {
            had_objects |= self.remove_pod_documents();
        }
        self.arena.reclaim();
        had_objects
    }

    fn remove_objects(&mut self, kind: Kind<'_>) -> bool {
        let Some(entry) = self.find_kind(kind) else {
            return false;
        };
        let link = self.arena.get(entry).link;
        let maps = *self.arena.get(link);
        let had_objects = self.arena.get(maps.objects).len > 0;
        self.arena.release_map_of_records(maps.objects);
        self.arena.release_map(maps.namespaces);
        self.arena.release(link, 1);
        self.arena.remove_entry(self.root().kinds, entry);
        had_objects
    }

    fn find_kind(&self, kind: Kind<'_>) -> Option<Handle<Entry<Kinds>>> {
        self.arena.region().find(self.root().kinds, pair_key(kind.api_version(), kind.kind()).as_bytes())
    }

    /// Null maps, which read as empty, if the kind has not been added.
    fn kind_maps(&self, kind: Kind<'_>) -> KindMaps {
        match self.find_kind(kind) {
            Some(entry) => *self.arena.get(self.arena.get(entry).link),
            None => KindMaps::default(),
        }
    }

    fn add_kind(&mut self, kind: Kind<'_>) -> KindMaps {
        let area = self.kind_area(kind);
        let link = self.arena.allocate(area, 1);
        let maps = KindMaps { objects: self.arena.allocate(area, 1), namespaces: self.arena.allocate(area, 1) };
        *self.arena.get_mut(link) = maps;
        let entry = self.arena.entry(self.root().kinds, pair_key(kind.api_version(), kind.kind()).as_str());
        self.arena.get_mut(entry).link = link;
        maps
    }
}
