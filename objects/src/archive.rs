//! Serializing records with rkyv.

use std::marker::PhantomData;

use rkyv::api::high::HighSerializer;
use rkyv::rancor::Panic;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;

type Serializer<'a> = HighSerializer<AlignedVec, ArenaHandle<'a>, Panic>;

pub(crate) fn archive<T: for<'a> rkyv::Serialize<Serializer<'a>>>(value: &T) -> AlignedVec {
    // Only a record over 2 GiB fails, and manifests are limited to far less.
    let Ok(bytes) = rkyv::api::high::to_bytes_in(value, AlignedVec::with_capacity(1024));
    bytes
}

/// The bytes of a record whose root is a `T`.
pub struct Archived<T> {
    bytes: AlignedVec,
    root: PhantomData<fn() -> T>,
}

impl<T> Archived<T> {
    pub fn new<V: for<'a> rkyv::Serialize<Serializer<'a>, Archived = T>>(value: &V) -> Self {
        Self { bytes: archive(value), root: PhantomData }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }
}
