//! Objects of declared kinds, and a plugin's store.

use crate::container::{Entry, Map, pair_key};
use crate::document::Value;
use crate::handle::Handle;
use crate::layout::{KindMaps, Kinds, ObjectsByName, StoredValues};
use crate::region::Region;

/// The objects of one kind.
#[derive(Clone, Copy)]
pub struct Objects<'a> {
    region: Region<'a>,
    maps: &'a KindMaps,
    polled_at: i64,
}

impl<'a> Objects<'a> {
    pub(super) fn new(region: Region<'a>, kind: Handle<Entry<Kinds>>) -> Self {
        let kind = region.get(kind);
        Self { region, maps: region.get(kind.link), polled_at: kind.number }
    }

    /// The object with this name. The namespace of a cluster-scoped object is empty.
    pub fn get(self, namespace: &str, name: &str) -> Option<Object<'a>> {
        if self.is_empty() {
            return None;
        }
        let entry = self.region.find(self.maps.objects, pair_key(namespace, name).as_bytes())?;
        Some(Object { region: self.region, entry })
    }

    /// Every object, in no particular order.
    pub fn iter(self) -> impl Iterator<Item = Object<'a>> + use<'a> {
        self.region.entries(self.maps.objects).map(move |entry| Object { region: self.region, entry })
    }

    /// The objects of one namespace, in no particular order.
    pub fn in_namespace(self, namespace: &str) -> impl ExactSizeIterator<Item = Object<'a>> + use<'a> {
        let items = self.region.filed(self.maps.namespaces, namespace);
        items.iter().map(move |item| Object { region: self.region, entry: item.handle })
    }

    /// When the objects were last listed, if the API server cannot stream their changes, so that Berth polls them.
    pub fn polled_at(self) -> Option<i64> {
        Some(self.polled_at).filter(|time| *time != 0)
    }

    /// A number that changes whenever one of them comes, goes or changes: a key for caching what you derive from them
    /// all. Declare [`Ability::Revisions`](crate::declaration::Ability::Revisions).
    pub fn revision(self) -> u64 {
        self.maps.revision
    }

    /// What has changed since the kind had this [`revision`](Self::revision), so that a cache need not look at every
    /// object. `None` if that is more than 128 changes ago. Declare
    /// [`Ability::Revisions`](crate::declaration::Ability::Revisions).
    pub fn changes_since(self, revision: u64) -> Option<impl Iterator<Item = ObjectChange<'a>> + use<'a>> {
        let rows = &self.region.get(self.maps.changes)[..self.maps.change_count as usize];
        let count = match revision == self.revision() {
            true => 0,
            false => 1 + rows.iter().position(|row| row.kind_revision == revision)?,
        };
        Some(rows[..count].iter().map(move |row| ObjectChange {
            old_revision: Some(row.old_revision).filter(|revision| *revision != 0),
            current: (!row.entry.is_null()).then_some(Object { region: self.region, entry: row.entry }),
        }))
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.region.get(self.maps.objects).len == 0
    }
}

/// That one object has come, gone or changed.
#[derive(Clone, Copy)]
pub struct ObjectChange<'a> {
    /// The [revision](Object::revision) of the version that is no more. `None` if the object was new.
    pub old_revision: Option<u64>,
    /// `None` if the object is gone, or if a later change has it.
    pub current: Option<Object<'a>>,
}

/// An object of a declared kind.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    region: Region<'a>,
    entry: Handle<Entry<ObjectsByName>>,
}

impl<'a> Object<'a> {
    fn key(&self) -> (&'a str, &'a str) {
        self.region.text(self.entry).split_once('\0').unwrap_or_default()
    }

    /// The namespace, empty if it is cluster-scoped.
    pub fn namespace(&self) -> &'a str {
        self.key().0
    }

    /// The name.
    pub fn name(&self) -> &'a str {
        self.key().1
    }

    /// A number that no other version of any object has: a key for caching what you derive from it.
    pub fn revision(&self) -> u64 {
        self.region.get(self.entry).number as u64
    }

    /// The whole object, less `metadata.managedFields`.
    pub fn document(&self) -> Value<'a> {
        self.region.get(self.region.get(self.entry).link).value()
    }
}

/// What the host keeps for one plugin across cycles, instances and reloads, but not restarts.
#[derive(Clone, Copy)]
pub struct Store<'a> {
    region: Region<'a>,
    map: Handle<Map<StoredValues>>,
}

impl<'a> Store<'a> {
    pub(super) fn new(region: Region<'a>, map: Handle<Map<StoredValues>>) -> Self {
        Self { region, map }
    }

    fn value(self, entry: Handle<Entry<StoredValues>>) -> &'a [u8] {
        self.region.get(self.region.get(entry).link).as_slice()
    }

    /// The value for `key`.
    pub fn get(self, key: &str) -> Option<&'a [u8]> {
        self.region.find(self.map, key.as_bytes()).map(|entry| self.value(entry))
    }

    /// Every key and value, in no particular order.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, &'a [u8])> + use<'a> {
        self.region.entries(self.map).map(move |entry| (self.region.text(entry), self.value(entry)))
    }
}
