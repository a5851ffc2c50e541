//! Turning handles into references: the only way that anything reads the snapshot.
//!
//! Everything here rests on one invariant, which `berth-snapshot` upholds: a handle found in a live record is
//! null or names a live record of its type, and the length stored beside it is that of its array.
//! Null names a page of zeros, and so do the handles into areas that a guest has not been given.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use rkyv::string::ArchivedString;
use rkyv::vec::ArchivedVec;

use crate::container::{Entry, Item, List, Map, Schema, Slot, hash};
use crate::detail::{AffinityTerm, NodeDetail, PodDetail, SameLabelPodsKey};
use crate::document::ArchivedDocument;
use crate::handle::Handle;
use crate::layout::{
    CAPACITY, ChangeRows, ColumnPage, Columns, KindMaps, NodeRow, PodRow, PodSlot, Root, SegmentTable,
};

// SAFETY: the host writes the root there before anything reads. The first page is left as zeros.
pub const ROOT: Handle<Root> = unsafe { Handle::at(4096) };
// SAFETY: the host's mapping goes on past the last segment, and a guest never follows this handle.
pub const SEGMENT_TABLE: Handle<SegmentTable> = unsafe { Handle::at(CAPACITY as u32) };

/// A type that a handle may be read as.
///
/// # Safety
/// The type is no larger than the zero page, and all zeros are a valid value.
pub unsafe trait Record {}

macro_rules! records {
    ($([$($generics:tt)*] $type:ty,)*) => {$(
        // SAFETY: each type is made of integers, handles, enums that have a 0, and rkyv's strings, vecs and
        // options. Zeros read as empty, except that a string reads as eight NULs.
        unsafe impl<$($generics)*> Record for $type {}
    )*};
}

records! {
    [] u8,
    [] Root,
    [] NodeRow,
    [] PodRow,
    [] PodSlot,
    [] SegmentTable,
    [] KindMaps,
    [] ChangeRows,
    [] ColumnPage,
    [] NodeDetail,
    [] PodDetail,
    [] SameLabelPodsKey,
    [] AffinityTerm,
    [] ArchivedDocument,
    [] ArchivedString,
    [T] ArchivedVec<T>,
    [T] Handle<T>,
    [T] List<T>,
    [T] Item<T>,
    [S: Schema] Map<S>,
    [S: Schema] Slot<S>,
    [S: Schema] Entry<S>,
}

/// Where the pages of one label's column are.
#[derive(Clone, Copy, Default)]
pub struct Column {
    pages: Handle<Handle<ColumnPage>>,
    len: u32,
}

/// A snapshot that nobody writes to during `'a`.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    base: *const u8,
    pin: PhantomData<&'a [u8]>,
}

// SAFETY: a region is a shared borrow of plain bytes.
unsafe impl Send for Region<'_> {}
// SAFETY: a region is a shared borrow of plain bytes.
unsafe impl Sync for Region<'_> {}

impl<'a> Region<'a> {
    /// # Safety
    /// `base` is the start of a mapped snapshot that stays unchanged during `'a`. On the host, the mapping includes
    /// the [`SEGMENT_TABLE`]. The region's methods are given only handles that are null or live in that snapshot,
    /// so the region itself is never handed to other code: its [`cluster`](Self::cluster) may be.
    #[cfg(any(feature = "host", target_arch = "wasm32"))]
    #[inline]
    pub unsafe fn new(base: *const u8) -> Self {
        Self { base, pin: PhantomData }
    }

    #[inline]
    pub fn get<T: Record>(self, handle: Handle<T>) -> &'a T {
        // SAFETY: the module's invariant, and `Record` for a handle that leads to zeros.
        unsafe { &*self.base.wrapping_add(handle.offset() as usize).cast() }
    }

    /// # Safety
    /// `len` values lie at `first`.
    #[inline]
    unsafe fn slice<T: Record>(self, first: Handle<T>, len: u32) -> &'a [T] {
        // SAFETY: passed on to the caller.
        unsafe { std::slice::from_raw_parts(self.base.wrapping_add(first.offset() as usize).cast(), len as usize) }
    }

    #[inline]
    pub fn root(self) -> &'a Root {
        self.get(ROOT)
    }

    #[inline]
    pub fn items<T>(self, list: Handle<List<T>>) -> &'a [Item<T>]
    where
        T: 'a,
    {
        let list = self.get(list);
        // SAFETY: the module's invariant.
        unsafe { self.slice(list.items, list.len) }
    }

    #[inline]
    pub fn slots<S: Schema>(self, map: Handle<Map<S>>) -> &'a [Slot<S>] {
        let map = self.get(map);
        // SAFETY: the module's invariant.
        unsafe { self.slice(map.slots, map.capacity) }
    }

    pub fn column(self, entry: Handle<Entry<Columns>>) -> Column {
        let entry = self.get(entry);
        Column { pages: entry.link, len: entry.number as u32 }
    }

    /// A column stays where it is until the root's generation changes.
    #[inline]
    pub fn pages(self, column: Column) -> &'a [Handle<ColumnPage>] {
        // SAFETY: the module's invariant, as both fields come from one entry.
        unsafe { self.slice(column.pages, column.len) }
    }

    /// The bytes of the key that follows a map's entry.
    #[inline]
    pub fn key<S: Schema>(self, entry: Handle<Entry<S>>) -> &'a [u8] {
        let start = entry.offset() + size_of::<Entry<S>>() as u32;
        // SAFETY: an entry is allocated together with its `key_len` bytes.
        unsafe { self.slice(Handle::at(start), self.get(entry).key_len) }
    }

    /// The key of an entry in a map whose keys are text.
    #[inline]
    pub fn text<S: Schema<Key = str>>(self, entry: Handle<Entry<S>>) -> &'a str {
        // SAFETY: the host can insert only a key of the schema's type.
        unsafe { std::str::from_utf8_unchecked(self.key(entry)) }
    }

    /// The key of an entry in a map whose keys are rkyv records.
    #[inline]
    pub fn record<S: Schema<Key: Record + Sized>>(self, entry: Handle<Entry<S>>) -> &'a S::Key {
        let end = entry.offset() + size_of::<Entry<S>>() as u32 + self.get(entry).key_len;
        // SAFETY: the host can insert only a key of the schema's type, and a record ends in its root.
        self.get(unsafe { Handle::at(end - size_of::<S::Key>() as u32) })
    }

    pub fn entries<S: Schema>(self, map: Handle<Map<S>>) -> impl Iterator<Item = Handle<Entry<S>>> + use<'a, S> {
        self.slots(map).iter().map(|slot| slot.entry).filter(|entry| !entry.is_null())
    }

    pub fn find<S: Schema>(self, map: Handle<Map<S>>, key: &[u8]) -> Option<Handle<Entry<S>>> {
        let slots = self.slots(map);
        let mask = slots.len().checked_sub(1)?;
        let hash = hash(key);
        let mut at = hash as usize & mask;
        // A map is never more than half full, so an empty slot ends the search.
        while !slots[at].entry.is_null() {
            if slots[at].hash == hash && self.key(slots[at].entry) == key {
                return Some(slots[at].entry);
            }
            at = (at + 1) & mask;
        }
        None
    }

    /// The list filed under `key`, empty if there is none.
    pub fn filed<S: Schema<Key = str>>(self, map: Handle<Map<S>>, key: &str) -> &'a [Item<S::Listed>] {
        match self.find(map, key.as_bytes()) {
            Some(entry) => self.items(self.get(entry).list),
            None => &[],
        }
    }
}
