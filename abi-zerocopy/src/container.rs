//! The snapshot's lists and maps. Offsets here are ABI: see `docs/internals/abi.md`.

use crate::handle::Handle;

/// A sorted multiset of handles.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct List<T> {
    pub items: Handle<Item<T>>,
    pub len: u32,
    pub capacity: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Item<T> {
    pub handle: Handle<T>,
    pub count: u32,
}

/// What the entries of one [`Map`] hold.
pub trait Schema: Copy + 'static {
    /// `str`, or an rkyv record.
    type Key: ?Sized;
    /// What [`Entry::list`] is a list of.
    type Listed: Copy;
    /// What [`Entry::link`] leads to.
    type Link;
}

/// The target of a field that a map leaves null. `Unused` is not a record, so following such a field does not compile.
#[derive(Clone, Copy)]
pub enum Unused {}

/// A hash table from a key to an [`Entry`], with linear probing.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Map<S: Schema> {
    pub slots: Handle<Slot<S>>,
    pub len: u32,
    /// Zero or a power of two, never filled past half.
    pub capacity: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slot<S: Schema> {
    pub hash: u32,
    pub entry: Handle<Entry<S>>,
}

/// A map's value, followed in memory by its key.
#[repr(C)]
pub struct Entry<S: Schema> {
    pub key_len: u32,
    pub uses: u32,
    pub list: Handle<List<S::Listed>>,
    pub link: Handle<S::Link>,
    /// A schema that uses this field says what the number means.
    pub number: i64,
}

// A derive would require `Clone` and `Copy` of what the entry links to.
impl<S: Schema> Clone for Entry<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Schema> Copy for Entry<S> {}

/// FNV-1a, with the high half folded in because slots are chosen by the low bits.
pub fn hash(key: &[u8]) -> u32 {
    let mut hash: u32 = 0x811c_9dc5;
    for byte in key {
        hash = (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    }
    hash ^ (hash >> 16)
}

/// The key for a pair of names.
pub fn pair_key(first: &str, second: &str) -> String {
    let mut key = String::with_capacity(first.len() + 1 + second.len());
    key.push_str(first);
    key.push('\0');
    key.push_str(second);
    key
}
