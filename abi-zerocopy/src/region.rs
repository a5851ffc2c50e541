//! Turning handles into references: the only way that anything reads the snapshot.
//!
//! Everything here rests on one invariant, which `host` upholds: a handle found in a live record is
//! null or names a live record of its type. Null names a page of zeros, and zeros are a valid
//! value of every record type: empty, except that a string reads as eight NULs. The areas that a
//! guest has not been given are zeros too.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use crate::Cluster;
use crate::layout::Entry;

/// The offset of a `T` from the start of the snapshot.
#[repr(transparent)]
pub(crate) struct Handle<T>(pub u32, PhantomData<fn() -> T>);

impl<T> Handle<T> {
    pub const NULL: Self = Self::at(0);

    #[inline]
    pub const fn at(offset: u32) -> Self {
        Self(offset, PhantomData)
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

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

/// A snapshot that nobody writes to during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    base: *const u8,
    pin: PhantomData<&'a [u8]>,
}

// SAFETY: a region is a shared borrow of plain bytes.
unsafe impl Send for Region<'_> {}
// SAFETY: as above.
unsafe impl Sync for Region<'_> {}

impl<'a> Region<'a> {
    /// # Safety
    /// `base` is the start of a mapped snapshot that stays unchanged during `'a`.
    #[inline]
    pub unsafe fn new(base: *const u8) -> Self {
        Self { base, pin: PhantomData }
    }

    #[inline]
    pub fn get<T>(self, handle: Handle<T>) -> &'a T {
        // SAFETY: the module's invariant.
        unsafe { &*self.base.wrapping_add(handle.0 as usize).cast() }
    }

    #[inline]
    pub fn slice<T>(self, first: Handle<T>, len: u32) -> &'a [T] {
        // SAFETY: the module's invariant; callers pass the length stored beside the handle.
        unsafe { std::slice::from_raw_parts(self.base.wrapping_add(first.0 as usize).cast(), len as usize) }
    }

    /// The key that follows a map's entry.
    #[inline]
    pub fn key(self, entry: Handle<Entry>) -> &'a [u8] {
        self.slice(Handle::at(entry.0 + size_of::<Entry>() as u32), self.get(entry).key_len)
    }

    /// The key of an entry in a map whose keys are text.
    #[inline]
    pub fn text(self, entry: Handle<Entry>) -> &'a str {
        // SAFETY: the host fills such maps from `str` alone.
        unsafe { std::str::from_utf8_unchecked(self.key(entry)) }
    }

    /// The key of an entry in a map whose keys are rkyv records, which end in their root.
    #[inline]
    pub fn record<T>(self, entry: Handle<Entry>) -> &'a T {
        let end = entry.0 + size_of::<Entry>() as u32 + self.get(entry).key_len;
        self.get(Handle::at(end - size_of::<T>() as u32))
    }
}

impl Cluster<'_> {
    /// The snapshot that the host mapped at `base`.
    ///
    /// # Safety
    /// `base` comes from the current call's frame, and the result does not outlive that call.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn mapped_at(base: *const u8) -> Self {
        // SAFETY: passed on to the caller.
        Self(unsafe { Region::new(base) })
    }
}
