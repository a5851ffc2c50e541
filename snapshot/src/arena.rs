//! The shared memory behind a snapshot, and the only place where the host gives bytes a type.
//!
//! Whatever is not a live block is zeros: a block is wiped as it is released.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use berth_abi::raw::container::{Entry, Map, Schema};
use berth_abi::raw::document::ArchivedDocument;
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{
    CAPACITY, NodeRow, PodRow, PodSlot, Root, SEGMENT, SegmentContents, SegmentTable, StoredValues,
};
use berth_abi::raw::region::{Record, Region, SEGMENT_TABLE};
use berth_objects::Document;
use berth_objects::archive::Archived;
use memmap2::{MmapOptions, MmapRaw};
use rkyv::string::ArchivedString;
use rkyv::string::repr::INLINE_CAPACITY;
use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};

use super::allocator::{Allocator, Area, size_class};
use super::read_only_file::ReadOnlyFile;
use super::unique::unique_number;

/// The segments, and then the table that the host checks ids against.
const MAPPED_BYTES: usize = CAPACITY + size_of::<SegmentTable>();
// Ids are checked as if the blocks of these two types formed arrays.
const _: () = assert!(size_class(size_of::<NodeRow>()) == size_of::<NodeRow>());
const _: () = assert!(size_class(size_of::<PodSlot>()) == size_of::<PodSlot>());
/// From this size on, wiping a block also gives its pages back to the kernel.
const LARGE_BLOCK: usize = 128 << 10;
/// A record is followed by its length, a `u32`.
const TRAILER: usize = 4;

/// Bytes that may be stored as a `T`.
///
/// # Safety
/// For `str` the bytes are UTF-8. For any other `T` the bytes are an rkyv record that ends in its root, a `T`.
pub(super) unsafe trait Encoded<T: ?Sized> {
    fn bytes(&self) -> &[u8];
}

// SAFETY: a `str` is UTF-8.
unsafe impl Encoded<str> for str {
    fn bytes(&self) -> &[u8] {
        self.as_bytes()
    }
}

// SAFETY: an `Archived<T>` is made only by serializing a value that archives as a `T`.
unsafe impl<T> Encoded<T> for Archived<T> {
    fn bytes(&self) -> &[u8] {
        self.as_bytes()
    }
}

// SAFETY: a `Document` is made only by serializing a document's tree, and its bytes are private.
unsafe impl Encoded<ArchivedDocument> for Document {
    fn bytes(&self) -> &[u8] {
        self.as_bytes()
    }
}

pub(super) struct Arena {
    file: File,
    memory: MmapRaw,
    allocator: Allocator,
}

impl Arena {
    pub fn new() -> io::Result<Self> {
        let file = File::from(memfd_create("berth-snapshot", MemfdFlags::CLOEXEC)?);
        file.set_len(MAPPED_BYTES as u64)?;
        let memory = MmapOptions::new().len(MAPPED_BYTES).map_raw(&file)?;
        Ok(Self { file, memory, allocator: Allocator::new() })
    }

    pub fn file(&self) -> ReadOnlyFile<'_> {
        ReadOnlyFile::new(&self.file)
    }

    #[inline]
    pub fn allocator(&self) -> &Allocator {
        &self.allocator
    }

    pub fn lower_limit(&mut self, segments: usize) {
        self.allocator.lower_limit(segments);
    }

    /// Whether an update that stores at most `bytes` may begin.
    pub fn has_room(&mut self, bytes: usize) -> bool {
        self.allocator.has_room(bytes)
    }

    #[inline]
    pub fn root(&self) -> Root {
        *self.region().root()
    }

    #[inline]
    pub fn region(&self) -> Region<'_> {
        // SAFETY: writing takes `&mut self`, and guests' mappings are private. The region stays in this crate, which
        // follows only live handles: `Snapshot` checks every id that it is given.
        unsafe { Region::new(self.memory.as_ptr()) }
    }

    #[inline]
    pub fn get<T: Record>(&self, handle: Handle<T>) -> &T {
        self.region().get(handle)
    }

    #[inline]
    pub fn get_mut<T: Record + Copy>(&mut self, handle: Handle<T>) -> &mut T {
        &mut self.slice_mut(handle, 1)[0]
    }

    /// The first `len` values of a block.
    #[inline]
    pub fn slice_mut<T: Record + Copy>(&mut self, first: Handle<T>, len: u32) -> &mut [T] {
        let start = first.offset() as usize;
        assert!(start + len as usize * size_of::<T>() <= MAPPED_BYTES && start.is_multiple_of(align_of::<T>()));
        assert!(!first.is_null() || len == 0, "the zero page is never written");
        // SAFETY: in range and aligned, as asserted; `&mut self` excludes every view; and by the
        // region's invariant, a live handle leads to valid values.
        unsafe { std::slice::from_raw_parts_mut(self.memory.as_mut_ptr().add(start).cast(), len as usize) }
    }

    fn bytes(&self, start: usize, len: usize) -> &[u8] {
        assert!(start + len <= CAPACITY);
        // SAFETY: in range, as asserted, and writing takes `&mut self`.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().add(start), len) }
    }

    fn bytes_mut(&mut self, start: usize, len: usize) -> &mut [u8] {
        // SAFETY: any byte is a `u8`, and `slice_mut` checks the range.
        self.slice_mut(unsafe { Handle::at(start as u32) }, len as u32)
    }

    pub fn area_of<T>(&self, handle: Handle<T>) -> Area {
        self.allocator.area_at(handle.offset())
    }

    /// The handle of a part of a record.
    pub fn handle_of<T: Record>(&self, part: &T) -> Handle<T> {
        let offset = std::ptr::from_ref(part).addr().wrapping_sub(self.memory.as_ptr().addr());
        assert!(offset < CAPACITY, "the part is not in the snapshot");
        // SAFETY: the reference shows that a `T` lies there.
        unsafe { Handle::at(offset as u32) }
    }

    /// Room for `len` values, zeroed.
    pub fn allocate<T: Record>(&mut self, area: Area, len: u32) -> Handle<T> {
        let start = self.allocator.allocate(area, len as usize * size_of::<T>());
        // SAFETY: a new block is zeros, which are a valid `Record`.
        unsafe { Handle::at(start) }
    }

    /// A row that a `NodeId` may name.
    pub fn put_node_row(&mut self, row: NodeRow) -> Handle<NodeRow> {
        let handle = self.allocate(Area::NodeRows, 1);
        *self.get_mut(handle) = row;
        self.admit_ids(handle, SegmentContents::NodeRows);
        handle
    }

    /// A row that a new `PodId` names.
    pub fn put_pod_row(&mut self, row: PodRow) -> Handle<PodRow> {
        let slot = self.allocate::<PodSlot>(Area::PodSlots, 1);
        // Field by field, because a copy of the whole slot could put uninitialized padding where guests read.
        self.get_mut(slot).row = row;
        self.get_mut(slot).serial = (unique_number() as u32).max(1);
        self.admit_ids(slot, SegmentContents::PodSlots);
        self.handle_of(&self.get(slot).row)
    }

    pub fn release_pod_row(&mut self, row: Handle<PodRow>) {
        self.release_bytes(row.offset() as usize, size_of::<PodSlot>());
    }

    /// An empty map that a `StoreId` may name. It is the first block of the new area `Area::Store(number)`.
    pub fn put_store_map(&mut self, number: u32) -> Handle<Map<StoredValues>> {
        let map = self.allocate(Area::Store(number), 1);
        assert!((map.offset() as usize).is_multiple_of(SEGMENT), "a store's map starts its area");
        self.admit_ids(map, SegmentContents::StoreMap);
        map
    }

    /// Starts a store's area afresh once all its blocks are released, with an empty map where `map` was.
    pub fn restart_store(&mut self, map: Handle<Map<StoredValues>>) {
        let area = self.area_of(map);
        self.allocator.restart(map.offset());
        assert_eq!(self.allocate(area, 1), map, "a store's map keeps its address");
    }

    /// Lets ids lead into the segment of `block`. The allocator never takes such a segment from its area.
    fn admit_ids<T>(&mut self, block: Handle<T>, contents: SegmentContents) {
        self.get_mut(SEGMENT_TABLE)[block.offset() as usize / SEGMENT] = contents;
    }

    /// Releases what [`allocate`](Self::allocate) gave for the same `len`.
    pub fn release<T: Record>(&mut self, first: Handle<T>, len: u32) {
        if !first.is_null() {
            self.release_bytes(first.offset() as usize, len as usize * size_of::<T>());
        }
    }

    /// Wipes the block, so that no guest finds what it held, and a stale id finds a free slot.
    fn release_bytes(&mut self, start: usize, len: usize) {
        let is_wiped = len >= LARGE_BLOCK && self.discard(start, len);
        if !is_wiped {
            self.bytes_mut(start, len).fill(0);
        }
        self.allocator.release(start as u32, len);
    }

    /// Has the kernel zero a range and free its pages, and tells whether the kernel did.
    fn discard(&mut self, start: usize, len: usize) -> bool {
        let punch_hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        fallocate(&self.file, punch_hole, start as u64, len as u64).is_ok()
    }

    /// Frees the memory of the segments that hold no block, and lets any area have them.
    pub fn reclaim(&mut self) {
        self.allocator.reclaim();
        for segment in 0..self.allocator.segment_count() {
            if self.allocator.area_of_segment(segment).is_none() {
                // The segment is zeros already, so a refusal costs only memory.
                self.discard(segment * SEGMENT, SEGMENT);
            }
        }
    }

    /// A map's entry, with zeros in its fields and its key after it.
    pub fn put_entry<S: Schema>(&mut self, area: Area, key: &(impl Encoded<S::Key> + ?Sized)) -> Handle<Entry<S>> {
        let key = key.bytes();
        let start = self.allocator.allocate(area, size_of::<Entry<S>>() + key.len());
        self.bytes_mut(start as usize + size_of::<Entry<S>>(), key.len()).copy_from_slice(key);
        // SAFETY: the block starts with zeros, which are a valid entry.
        let entry = unsafe { Handle::<Entry<S>>::at(start) };
        self.get_mut(entry).key_len = key.len() as u32;
        entry
    }

    pub fn release_entry<S: Schema>(&mut self, entry: Handle<Entry<S>>) {
        let len = size_of::<Entry<S>>() + self.get(entry).key_len as usize;
        self.release_bytes(entry.offset() as usize, len);
    }

    /// Stores an rkyv record, and then its length.
    pub fn put_record<T: Record>(&mut self, area: Area, record: &impl Encoded<T>) -> Handle<T> {
        let bytes = record.bytes();
        let start = self.allocator.allocate(area, bytes.len() + TRAILER) as usize;
        let end = start + bytes.len();
        self.bytes_mut(start, bytes.len()).copy_from_slice(bytes);
        self.bytes_mut(end, TRAILER).copy_from_slice(&(bytes.len() as u32).to_le_bytes());
        // SAFETY: `Encoded` bytes end in a `T`, and blocks are aligned as rkyv's buffers are.
        unsafe { Handle::at((end - size_of::<T>()) as u32) }
    }

    /// The bytes given to [`put_record`](Self::put_record).
    fn record_bytes<T: Record>(&self, root: Handle<T>) -> &[u8] {
        let end = root.offset() as usize + size_of::<T>();
        let mut trailer = [0; TRAILER];
        trailer.copy_from_slice(self.bytes(end, TRAILER));
        let len = u32::from_le_bytes(trailer) as usize;
        self.bytes(end - len, len)
    }

    /// Whether `root` leads to a copy of `record`.
    pub fn holds<T: Record>(&self, root: Handle<T>, record: &impl Encoded<T>) -> bool {
        !root.is_null() && self.record_bytes(root) == record.bytes()
    }

    pub fn release_record<T: Record>(&mut self, root: Handle<T>) {
        if !root.is_null() {
            let len = self.record_bytes(root).len();
            let end = root.offset() as usize + size_of::<T>();
            self.release_bytes(end - len, len + TRAILER);
        }
    }

    /// Makes `string` read as `original` without a copy of the text, and tells whether it could: rkyv's
    /// pointers reach 2 GiB. The record of `string` must be released no later than that of `original`.
    pub fn share_text(&mut self, string: Handle<ArchivedString>, original: Handle<ArchivedString>) -> bool {
        let text = self.get(original).as_str();
        // The first word is the length and the second a relative pointer, unless the text is inline.
        let mut words = [0; size_of::<ArchivedString>()];
        words.copy_from_slice(self.bytes(original.offset() as usize, size_of::<ArchivedString>()));
        if text.len() > INLINE_CAPACITY {
            let text_offset = text.as_ptr().addr() - self.memory.as_ptr().addr();
            let Ok(distance) = i32::try_from(text_offset as i64 - i64::from(string.offset())) else {
                return false;
            };
            words[4..].copy_from_slice(&distance.to_le_bytes());
        }
        self.bytes_mut(string.offset() as usize, words.len()).copy_from_slice(&words);
        true
    }
}
