//! Which bytes of a snapshot are taken. This is bookkeeping on the host's heap, where no guest sees it.
//!
//! ```text
//! | segment 0: zero page, root, core | segment 1: node rows | segment 2: a kind | … unused … |
//! ```
//!
//! Each segment belongs to one [`Area`], so that a guest can be given some areas and not others.
//! A freed block waits for a new record of its area and size. When room runs short, the segments that
//! hold no block are taken from their areas, and any area may then have them.

use std::ops::Range;

use berth_abi::raw::layout::{CAPACITY, SEGMENT};
use rustc_hash::FxHashMap;

use super::unique::unique_number;

const MAX_SEGMENTS: usize = CAPACITY / SEGMENT;
/// With more segments than this in use, a snapshot is full.
const DEFAULT_LIMIT: usize = 2560;
/// Segments kept for the writes that cannot be refused, such as assuming or removing a pod.
const RESERVE: usize = 192;
/// The zero page and the root's page come before the first block.
const FIRST_BLOCK: usize = 8192;

/// What a segment holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Area {
    Core,
    /// The rows of nodes and of views, and nothing else. A node's row, name and detail each have
    /// an area, so that a pass over the nodes reads memory in order.
    NodeRows,
    NodeNames,
    NodeDetails,
    PodSlots,
    NodeDocuments,
    PodDocuments,
    Protobuf,
    Kind(u32),
    Store(u32),
}

impl Area {
    /// An id that is kept too long must lead to zeros or to a record of its own type.
    fn is_named_by_ids(self) -> bool {
        matches!(self, Self::NodeRows | Self::PodSlots | Self::Store(_))
    }
}

#[derive(Clone, Copy, Default)]
struct Segment {
    /// `None` once the segment has been reclaimed.
    area: Option<Area>,
    /// How many live blocks lie in the segment, wholly or in part.
    blocks: u32,
}

/// Where an area's next blocks come from.
#[derive(Default)]
struct Supply {
    /// The unused end of the area's newest segment.
    tail: Range<usize>,
    /// Segments begun since the area was last [restarted](Allocator::restart).
    begun: usize,
    /// The area's other segments, in order.
    spare: Vec<usize>,
}

pub(super) struct Allocator {
    segments: Vec<Segment>,
    /// How many of `segments` belong to an area.
    segments_in_use: usize,
    segment_limit: usize,
    supplies: FxHashMap<Area, Supply>,
    /// The offsets of freed blocks, by area and size.
    free: FxHashMap<(Area, usize), Vec<u32>>,
    live_bytes: usize,
    /// The most live bytes that have been seen to fit within the limit.
    live_bytes_that_fit: usize,
    mapping_id: u64,
}

/// Rounds up to one of eight sizes per doubling, so that freed blocks fit later records.
pub(super) const fn size_class(len: usize) -> usize {
    match len {
        0 => 16,
        1..=256 => len.next_multiple_of(16),
        _ => len.next_multiple_of(len.next_power_of_two() / 16),
    }
}

/// The segments in which a block lies.
fn segments_of(start: usize, size: usize) -> Range<usize> {
    start / SEGMENT..(start + size).div_ceil(SEGMENT)
}

impl Allocator {
    pub fn new() -> Self {
        let core = Supply { tail: FIRST_BLOCK..SEGMENT, begun: 1, spare: Vec::new() };
        Self {
            // The root counts as a block.
            segments: vec![Segment { area: Some(Area::Core), blocks: 1 }],
            segments_in_use: 1,
            segment_limit: DEFAULT_LIMIT,
            supplies: FxHashMap::from_iter([(Area::Core, core)]),
            free: FxHashMap::default(),
            live_bytes: 0,
            live_bytes_that_fit: 0,
            mapping_id: unique_number(),
        }
    }

    pub fn lower_limit(&mut self, segments: usize) {
        self.segment_limit = self.segment_limit.min(segments);
    }

    /// How many segments have ever been used.
    #[inline]
    pub fn segment_count(&self) -> usize {
        self.segments.len()
    }

    pub fn area_of_segment(&self, segment: usize) -> Option<Area> {
        self.segments.get(segment)?.area
    }

    /// The area of a live block.
    pub fn area_at(&self, offset: u32) -> Area {
        self.area_of_segment(offset as usize / SEGMENT).expect("a segment with a live block has an area")
    }

    /// Changes whenever a reclaimed segment gets a new area.
    #[inline]
    pub fn mapping_id(&self) -> u64 {
        self.mapping_id
    }

    pub fn live_bytes(&self) -> usize {
        self.live_bytes
    }

    /// Whether an update that stores at most `bytes` may begin. Such an update cannot run out halfway.
    pub fn has_room(&mut self, bytes: usize) -> bool {
        self.reclaim_if_over_limit();
        if self.segments_in_use <= self.segment_limit {
            self.live_bytes_that_fit = self.live_bytes_that_fit.max(self.live_bytes);
        } else if self.live_bytes >= self.live_bytes_that_fit {
            // Removals may free blocks all over without emptying a segment, so bytes decide.
            return false;
        }
        // Size classes and the unused ends of segments waste less than half.
        let needed = RESERVE + (2 * bytes).div_ceil(SEGMENT);
        if self.find_unused(needed).is_none() {
            // Large blocks can spread the segments over the whole capacity while few are in use.
            self.reclaim();
        }
        self.find_unused(needed).is_some()
    }

    /// The offset of a new block.
    pub fn allocate(&mut self, area: Area, len: usize) -> u32 {
        let size = size_class(len);
        let start = match self.free.get_mut(&(area, size)).and_then(Vec::pop) {
            Some(start) => start as usize,
            None => self.cut_from_tail(area, size),
        };
        self.live_bytes += size;
        for segment in &mut self.segments[segments_of(start, size)] {
            segment.blocks += 1;
        }
        start as u32
    }

    pub fn release(&mut self, start: u32, len: usize) {
        let size = size_class(len);
        let area = self.area_at(start);
        self.free.entry((area, size)).or_default().push(start);
        self.live_bytes -= size;
        for segment in &mut self.segments[segments_of(start as usize, size)] {
            segment.blocks -= 1;
        }
    }

    fn cut_from_tail(&mut self, area: Area, size: usize) -> usize {
        if self.supply(area).tail.len() < size {
            let count = size.div_ceil(SEGMENT);
            let first = self.take_spare(area, count).unwrap_or_else(|| self.take_unused(area, count));
            let supply = self.supply(area);
            supply.tail = first * SEGMENT..(first + count) * SEGMENT;
            supply.begun += count;
        }
        let tail = &mut self.supply(area).tail;
        let start = tail.start;
        tail.start += size;
        start
    }

    fn supply(&mut self, area: Area) -> &mut Supply {
        self.supplies.entry(area).or_default()
    }

    /// The first of `count` adjacent segments that the area had before it was restarted.
    fn take_spare(&mut self, area: Area, count: usize) -> Option<usize> {
        let spare = &mut self.supply(area).spare;
        let at = spare.windows(count).position(|run| run[count - 1] - run[0] == count - 1)?;
        spare.drain(at..at + count).next()
    }

    /// Gives the area `count` adjacent segments, and returns the first.
    fn take_unused(&mut self, area: Area, count: usize) -> usize {
        self.reclaim_if_over_limit();
        let first = self.find_unused(count).expect("every update leaves the reserve");
        if first < self.segments.len() {
            self.mapping_id = unique_number();
        }
        if first + count > self.segments.len() {
            self.segments.resize(first + count, Segment::default());
        }
        self.segments[first..first + count].fill(Segment { area: Some(area), blocks: 0 });
        self.segments_in_use += count;
        first
    }

    /// The first of `count` adjacent segments that belong to no area.
    fn find_unused(&self, count: usize) -> Option<usize> {
        let has_gaps = self.segments_in_use < self.segments.len();
        let mut first = if has_gaps { 0 } else { self.segments.len() };
        for (index, segment) in self.segments.iter().enumerate().skip(first) {
            if segment.area.is_some() {
                first = index + 1;
            } else if index + 1 - first == count {
                break;
            }
        }
        (first + count <= MAX_SEGMENTS).then_some(first)
    }

    fn reclaim_if_over_limit(&mut self) {
        if self.segments_in_use > self.segment_limit {
            self.reclaim();
        }
    }

    /// Takes from their areas the segments that hold no block.
    pub fn reclaim(&mut self) {
        let in_use_before = self.segments_in_use;
        for segment in &mut self.segments {
            if segment.blocks == 0 && segment.area.is_some_and(|area| !area.is_named_by_ids()) {
                segment.area = None;
                self.segments_in_use -= 1;
            }
        }
        if self.segments_in_use == in_use_before {
            return;
        }
        let segments = &self.segments;
        let is_kept = |start, size| segments[segments_of(start, size)].iter().all(|segment| segment.area.is_some());
        for ((_, size), starts) in &mut self.free {
            starts.retain(|start| is_kept(*start as usize, *size));
        }
        for supply in self.supplies.values_mut() {
            if !is_kept(supply.tail.start, supply.tail.len()) {
                supply.tail = 0..0;
            }
        }
    }

    /// How many segments the area's live and freed blocks are spread over.
    pub fn spread(&self, area: Area) -> usize {
        self.supplies.get(&area).map_or(0, |supply| supply.begun)
    }

    /// Has an area whose blocks are all released allocate again from `start`, the first byte of one
    /// of its segments. Freed blocks never merge, so this turns room of one size into room of another.
    pub fn restart(&mut self, start: u32) {
        let area = self.area_at(start);
        let first = start as usize / SEGMENT;
        self.free.retain(|(owner, _), _| *owner != area);
        let is_spare = |index: &usize| *index != first && self.segments[*index].area == Some(area);
        let spare = (0..self.segments.len()).filter(is_spare).collect();
        self.supplies.insert(area, Supply { tail: first * SEGMENT..(first + 1) * SEGMENT, begun: 1, spare });
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn an_update_that_could_use_up_the_reserve_is_refused() {
        let mut allocator = Allocator::new();
        for _ in 0..2000 {
            allocator.allocate(Area::Core, SEGMENT);
        }
        assert!(allocator.has_room(200 * SEGMENT));
        assert!(!allocator.has_room(400 * SEGMENT));
    }

    #[test]
    fn at_full_capacity_blocks_stay_apart_in_range_and_in_their_area() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut allocator = Allocator::new();
        let mut ends_by_start = BTreeMap::new();
        let mut refusals = 0;
        for _ in 0..6000 {
            let longest = rng.choice([100, 300_000, 12 * SEGMENT]).unwrap();
            let len = rng.usize(1..longest);
            if !allocator.has_room(len) {
                refusals += 1;
                for _ in 0..ends_by_start.len().min(100) {
                    let (&start, &end) = rng.choice(&ends_by_start).unwrap();
                    allocator.release(start as u32, end - start);
                    ends_by_start.remove(&start);
                }
                continue;
            }
            let area = Area::Kind(rng.u32(..3));
            let start = allocator.allocate(area, len) as usize;
            let end = start + len;
            assert!(end <= CAPACITY);
            assert!(segments_of(start, len).all(|segment| allocator.area_of_segment(segment) == Some(area)));
            let before = ends_by_start.range(..end).next_back();
            assert!(before.is_none_or(|(_, its_end)| *its_end <= start));
            ends_by_start.insert(start, end);
        }
        assert!((5..200).contains(&refusals), "{refusals}");
    }
}
