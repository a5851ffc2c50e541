//! How one record of the snapshot names another.
#![allow(unsafe_code)]

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

/// The offset of a `T` from the start of the snapshot, or null.
///
/// Safe code gets a handle only from the allocator or out of another record, and cannot change its type.
/// A handle is followed only through a [`Region`](crate::region::Region), which no safe code can make.
#[repr(transparent)]
pub struct Handle<T> {
    offset: u32,
    target: PhantomData<fn() -> T>,
}

impl<T> Handle<T> {
    pub const NULL: Self = Self { offset: 0, target: PhantomData };

    /// # Safety
    /// A valid `T` lies at `offset` for as long as the handle is read through.
    #[inline]
    pub const unsafe fn at(offset: u32) -> Self {
        Self { offset, target: PhantomData }
    }

    #[inline]
    pub const fn offset(self) -> u32 {
        self.offset
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.offset == 0
    }
}

// A derive would require each of these traits of `T` too.

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.offset == other.offset
    }
}

impl<T> Eq for Handle<T> {}

impl<T> PartialOrd for Handle<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Handle<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.offset.cmp(&other.offset)
    }
}

impl<T> Hash for Handle<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.offset.hash(state);
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.offset.fmt(f)
    }
}
