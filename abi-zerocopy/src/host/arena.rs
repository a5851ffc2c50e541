//! The shared memory behind a snapshot, and its allocator.
//!
//! ```text
//! | segment 0: zero page, root, core | segment 1: node rows | segment 2: a kind | … unused … |
//! ```
//!
//! Each segment belongs to one [`Area`], so that a guest can be given some areas and not others.
//! Free lists live on the host's heap, where no guest sees them.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use memmap2::{MmapOptions, MmapRaw};
use rustc_hash::FxHashMap;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::layout::ROOT;
use crate::region::{Handle, Region};

/// The unit in which a snapshot grows and is mapped.
pub const SEGMENT: usize = 1 << 20;
/// The most that a snapshot may take. With a guest's own memory it must fit 32-bit addresses.
pub const CAPACITY: usize = 2816 * SEGMENT;
/// More than any one update can allocate, so that none fails halfway.
const HEADROOM: usize = 256 * SEGMENT;

/// What a segment holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Area {
    Core,
    /// These three sit apart so that a pass over the nodes reads memory in order.
    NodeRows,
    NodeNames,
    NodeDetails,
    PodRows,
    Protobuf,
    Kind(u32),
    Store(u32),
}

/// Where an area's next blocks come from.
#[derive(Default)]
struct Supply {
    /// The unused end of its newest segment.
    tail: std::ops::Range<u32>,
    /// Segments begun since it was last [restarted](Arena::restart).
    begun: usize,
    /// Its other segments, in order.
    spare: Vec<usize>,
}

pub(crate) struct Arena {
    file: File,
    memory: MmapRaw,
    segments: Vec<Area>,
    supplies: FxHashMap<Area, Supply>,
    free: FxHashMap<(Area, u32), Vec<u32>>,
    live_bytes: usize,
    pub segment_limit: usize,
}

/// Rounds up to one of eight sizes per doubling, so that freed blocks fit later records.
fn size_class(len: usize) -> u32 {
    len.max(1).next_multiple_of((len.next_power_of_two() / 16).max(16)) as u32
}

impl Arena {
    pub fn new() -> io::Result<Self> {
        let file = File::from(memfd_create("berth-snapshot", MemfdFlags::CLOEXEC)?);
        file.set_len(CAPACITY as u64)?;
        let memory = MmapOptions::new().len(CAPACITY).map_raw(&file)?;
        let core = Supply { tail: ROOT.0 * 2..SEGMENT as u32, begun: 1, spare: Vec::new() };
        let supplies = FxHashMap::from_iter([(Area::Core, core)]);
        Ok(Self {
            file,
            memory,
            segments: vec![Area::Core],
            supplies,
            free: FxHashMap::default(),
            live_bytes: 0,
            segment_limit: (CAPACITY - HEADROOM) / SEGMENT,
        })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn segments(&self) -> &[Area] {
        &self.segments
    }

    pub fn live_bytes(&self) -> usize {
        self.live_bytes
    }

    pub fn is_full(&self) -> bool {
        self.segments.len() > self.segment_limit
    }

    #[inline]
    pub fn region(&self) -> Region<'_> {
        // SAFETY: writing takes `&mut self`, and guests cannot write through their mappings.
        unsafe { Region::new(self.memory.as_ptr()) }
    }

    #[inline]
    pub fn slice_mut<T: Copy>(&mut self, first: Handle<T>, len: u32) -> &mut [T] {
        let start = first.0 as usize;
        assert!(start + len as usize * size_of::<T>() <= CAPACITY && start.is_multiple_of(align_of::<T>()));
        assert!(!first.is_null() || len == 0, "the zero page is never written");
        // SAFETY: in range and aligned, as asserted; `&mut self` excludes every view; and the
        // crate's `Copy` records are plain integers, valid for any bytes.
        unsafe { std::slice::from_raw_parts_mut(self.memory.as_mut_ptr().add(start).cast(), len as usize) }
    }

    #[inline]
    pub fn get_mut<T: Copy>(&mut self, handle: Handle<T>) -> &mut T {
        &mut self.slice_mut(handle, 1)[0]
    }

    /// Room for `len` values, zeroed.
    pub fn allocate<T>(&mut self, area: Area, len: u32) -> Handle<T> {
        let size = size_class(len as usize * size_of::<T>());
        self.live_bytes += size as usize;
        if let Some(start) = self.free.get_mut(&(area, size)).and_then(Vec::pop) {
            return Handle::at(start);
        }
        let Supply { tail, begun, spare } = self.supplies.entry(area).or_default();
        if tail.len() < size as usize {
            let count = (size as usize).div_ceil(SEGMENT);
            let run = spare.windows(count).position(|run| run[count - 1] - run[0] == count - 1);
            let first = run.and_then(|at| spare.drain(at..at + count).next()).unwrap_or_else(|| {
                self.segments.extend(std::iter::repeat_n(area, count));
                self.segments.len() - count
            });
            *tail = (first * SEGMENT) as u32..((first + count) * SEGMENT) as u32;
            *begun += count;
        }
        tail.start += size;
        Handle::at(tail.start - size)
    }

    /// How many segments the area's live and freed blocks are spread over.
    pub fn spread(&self, area: Area) -> usize {
        self.supplies.get(&area).map_or(0, |supply| supply.begun)
    }

    /// Has an area whose blocks are all released allocate from its first byte again. Freed blocks
    /// never merge, so only this turns room of one size into room of another.
    pub fn restart(&mut self, area: Area) {
        self.free.retain(|(owner, _), _| *owner != area);
        let spare = (0..self.segments.len()).filter(|segment| self.segments[*segment] == area).collect();
        self.supplies.insert(area, Supply { spare, ..Supply::default() });
    }

    /// Zeroes the block, so that an id kept too long reads as an empty row.
    pub fn release<T>(&mut self, first: Handle<T>, len: u32) {
        if first.is_null() {
            return;
        }
        let bytes = len as usize * size_of::<T>();
        self.slice_mut(Handle::<u8>::at(first.0), bytes as u32).fill(0);
        self.live_bytes -= size_class(bytes) as usize;
        self.free.entry((self.area_of(first), size_class(bytes))).or_default().push(first.0);
    }

    pub fn area_of<T>(&self, handle: Handle<T>) -> Area {
        self.segments[handle.0 as usize / SEGMENT]
    }

    /// Stores an rkyv record, which ends in its root `T`, and then its length.
    pub fn put_record<T>(&mut self, area: Area, bytes: &[u8]) -> Handle<T> {
        let len = bytes.len() as u32;
        let start = self.allocate::<u8>(area, len + 4);
        let (record, trailer) = self.slice_mut(start, len + 4).split_at_mut(bytes.len());
        record.copy_from_slice(bytes);
        trailer.copy_from_slice(&len.to_le_bytes());
        Handle::at(start.0 + len - size_of::<T>() as u32)
    }

    /// The bytes given to [`put_record`](Self::put_record).
    pub fn record_bytes<T>(&self, root: Handle<T>) -> &[u8] {
        if root.is_null() {
            return &[];
        }
        let end = root.0 + size_of::<T>() as u32;
        let len = u32::from_le_bytes(*self.region().get(Handle::<[u8; 4]>::at(end)));
        self.region().slice(Handle::at(end - len), len)
    }

    pub fn release_record<T>(&mut self, root: Handle<T>) {
        if !root.is_null() {
            let len = self.record_bytes(root).len() as u32;
            self.release(Handle::<u8>::at(root.0 + size_of::<T>() as u32 - len), len + 4);
        }
    }
}
