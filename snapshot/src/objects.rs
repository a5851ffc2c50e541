//! Writing whole objects of declared kinds.

use berth_abi::raw::container::{Entry, pair_key};
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{ChangeRow, ChangeRows, KindMaps, Kinds, ObjectsByName};
use berth_abi::{Kind, OwnedKind};
use berth_objects::Document;

use super::allocator::Area;
use super::arena::Arena;
use super::room;
use super::unique::unique_number;

/// The plural name plays no part in telling kinds apart.
pub(super) fn is_same_kind(one: Kind<'_>, other: Kind<'_>) -> bool {
    one.api_version() == other.api_version() && one.kind() == other.kind()
}

/// Keeps each kind's objects in an area of their own, so that a guest is given only the kinds that it declares.
#[derive(Default)]
pub(super) struct Objects {
    /// `Area::Kind(n)` holds the objects of the n-th kind.
    kinds: Vec<OwnedKind>,
}

impl Objects {
    pub fn kind_in_area(&self, number: u32) -> Kind<'_> {
        self.kinds[number as usize].as_kind()
    }

    /// Tells whether anything changed.
    pub fn set(&mut self, arena: &mut Arena, place: Place<'_>, document: &Document) -> bool {
        let maps = if place.maps.objects.is_null() { self.add_kind(arena, place.kind) } else { place.maps };
        let entry = arena.entry(maps.objects, place.key.as_str());
        let old = arena.get(entry).link;
        if arena.holds(old, document) {
            return false;
        }
        if old.is_null() {
            arena.file_under(maps.namespaces, place.namespace, entry);
        }
        arena.release_record(old);
        let new = arena.put_record(arena.area_of(entry), document);
        note_change(arena, place.kind, entry, Fate::Stays);
        let entry = arena.get_mut(entry);
        entry.link = new;
        entry.number = unique_number() as i64;
        true
    }

    fn add_kind(&mut self, arena: &mut Arena, kind: Kind<'_>) -> KindMaps {
        let area = self.area_for(kind);
        let link = arena.allocate(area, 1);
        let maps = KindMaps {
            objects: arena.allocate(area, 1),
            namespaces: arena.allocate(area, 1),
            changes: arena.allocate(area, 1),
            ..KindMaps::default()
        };
        *arena.get_mut(link) = maps;
        let entry = arena.entry(arena.root().kinds, key_of(kind).as_str());
        arena.get_mut(entry).link = link;
        maps
    }

    fn area_for(&mut self, kind: Kind<'_>) -> Area {
        if let Some(number) = self.kinds.iter().position(|known| is_same_kind(known.as_kind(), kind)) {
            return Area::Kind(number as u32);
        }
        self.kinds.push(kind.into());
        Area::Kind(self.kinds.len() as u32 - 1)
    }
}

/// Where one object is, or would go.
pub(super) struct Place<'a> {
    kind: Kind<'a>,
    /// Null maps, which read as empty, if the kind has not been added.
    maps: KindMaps,
    namespace: &'a str,
    key: String,
}

impl<'a> Place<'a> {
    pub fn find(arena: &Arena, kind: Kind<'a>, namespace: &'a str, name: &str) -> Self {
        let maps = find_kind(arena, kind).map(|entry| *arena.get(arena.get(entry).link)).unwrap_or_default();
        Self { kind, maps, namespace, key: pair_key(namespace, name) }
    }

    pub fn room_for(&self, arena: &Arena, document: &Document) -> usize {
        let entries =
            room::for_entries(arena, self.maps.objects, 1) + room::for_entries(arena, self.maps.namespaces, 1);
        let changes = if self.maps.changes.is_null() { size_of::<ChangeRows>() } else { 0 };
        document.as_bytes().len() + 2 * self.key.len() + entries + changes
    }

    /// Removes the object, and tells whether it existed.
    pub fn clear(self, arena: &mut Arena) -> bool {
        let Some(entry) = arena.region().find(self.maps.objects, self.key.as_bytes()) else {
            return false;
        };
        arena.release_record(arena.get(entry).link);
        arena.unfile(self.maps.namespaces, self.namespace, entry);
        note_change(arena, self.kind, entry, Fate::Goes);
        arena.remove_entry(self.maps.objects, entry);
        true
    }
}

/// What becomes of an object that changes.
#[derive(PartialEq)]
enum Fate {
    Stays,
    Goes,
}

/// `entry` still has the object's old revision.
fn note_change(arena: &mut Arena, kind: Kind<'_>, entry: Handle<Entry<ObjectsByName>>, fate: Fate) {
    let Some(kind) = find_kind(arena, kind) else { return };
    let link = arena.get(kind).link;
    let maps = *arena.get(link);
    let newest = ChangeRow {
        kind_revision: maps.revision,
        old_revision: arena.get(entry).number as u64,
        entry: if fate == Fate::Stays { entry } else { Handle::default() },
    };
    let rows = arena.get_mut(maps.changes);
    // No row may outlive the entry that it leads to.
    if let Some(outdated) = rows.iter_mut().find(|row| row.entry == entry) {
        outdated.entry = Handle::default();
    }
    rows.rotate_right(1);
    rows[0] = newest;
    let change_count = (maps.change_count + 1).min(rows.len() as u32);
    *arena.get_mut(link) = KindMaps { revision: unique_number(), change_count, ..maps };
}

pub(super) fn set_polled_at(arena: &mut Arena, kind: Kind<'_>, time: i64) {
    if let Some(entry) = find_kind(arena, kind) {
        arena.get_mut(entry).number = time;
    }
}

/// Tells whether the kind had objects.
pub(super) fn remove_kind(arena: &mut Arena, kind: Kind<'_>) -> bool {
    let Some(entry) = find_kind(arena, kind) else {
        return false;
    };
    let link = arena.get(entry).link;
    let maps = *arena.get(link);
    let had_objects = arena.get(maps.objects).len > 0;
    arena.release_map_of_records(maps.objects);
    arena.release_map(maps.namespaces);
    arena.release(maps.changes, 1);
    arena.release(link, 1);
    arena.remove_entry(arena.root().kinds, entry);
    had_objects
}

fn find_kind(arena: &Arena, kind: Kind<'_>) -> Option<Handle<Entry<Kinds>>> {
    arena.region().find(arena.root().kinds, key_of(kind).as_bytes())
}

fn key_of(kind: Kind<'_>) -> String {
    pair_key(kind.api_version(), kind.kind())
}
