//! A guest's linear memory, and the one door through which the host writes to it.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::ptr::NonNull;

use berth_module::{PAGE, Tier};
use berth_snapshot::{SEGMENT, Snapshot};
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};

use super::layout::{ADDRESS_SPACE, Frame, Layout, POLL_PAGE};

/// The address range of one guest's memory.
pub struct Memory {
    base: NonNull<u8>,
    size: usize,
    layout: Layout,
}

// SAFETY: the memory is a plain mapping, tied to no thread.
unsafe impl Send for Memory {}

impl Memory {
    /// # Safety
    /// `base` starts [`ADDRESS_SPACE`] reserved bytes that only one guest uses, and that stay in
    /// place while the result is used. The guest does not run while the result is borrowed, and its
    /// memory has `pages`.
    pub unsafe fn new(base: *mut u8, pages: u32, layout: Layout) -> io::Result<Self> {
        let base = NonNull::new(base).ok_or_else(|| io::Error::other("the guest has no memory"))?;
        Ok(Self { base, size: pages as usize * PAGE, layout })
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// # Safety
    /// The guest's memory has been grown to `bytes`.
    pub unsafe fn set_size(&mut self, bytes: usize) {
        self.size = bytes;
    }

    fn at(&self, range: &Range<usize>) -> *mut std::ffi::c_void {
        assert!(range.start <= range.end && range.end <= ADDRESS_SPACE && range.start.is_multiple_of(PAGE));
        self.base.as_ptr().wrapping_add(range.start).cast()
    }

    /// `None` until the memory has been grown past the frame.
    pub fn frame(&mut self) -> Option<&mut Frame> {
        let layout = self.layout;
        if self.size < layout.snapshot() {
            return None;
        }
        let frame = self.at(&(layout.frame()..layout.snapshot())).cast();
        // SAFETY: within the size, so mapped and writable; aligned to a page; and valid for any bytes.
        Some(unsafe { &mut *frame })
    }

    /// Takes from a compiled guest the pages between its heap and its frame, which growing made writable.
    pub fn close_gap(&mut self) -> io::Result<()> {
        self.protect(self.layout.heap()..POLL_PAGE.start, MprotectFlags::empty())?;
        self.protect(POLL_PAGE, MprotectFlags::READ)
    }

    fn protect(&mut self, range: Range<usize>, flags: MprotectFlags) -> io::Result<()> {
        // SAFETY: within the guest's reservation, to which the host holds no reference.
        Ok(unsafe { mm::mprotect(self.at(&range), range.len(), flags) }?)
    }

    /// Maps a run of segments, or zeros in their place.
    pub fn map(&mut self, segments: Range<usize>, snapshot: Option<&Snapshot>) -> io::Result<()> {
        let layout = self.layout;
        let range = layout.snapshot() + segments.start * SEGMENT..layout.snapshot() + segments.end * SEGMENT;
        let protection = match layout.tier() {
            Tier::Compiled => ProtFlags::READ,
            // wasmi borrows its whole memory mutably, so every page must be writable. The rewrite checks a guest's stores.
            Tier::Interpreted => ProtFlags::READ | ProtFlags::WRITE,
        };
        let flags = MapFlags::FIXED | MapFlags::PRIVATE | MapFlags::NORESERVE;
        let at = self.at(&range);
        // SAFETY: this replaces pages of the guest's reservation, to which the host holds no reference. The guest
        // reads them only during a call, which borrows the snapshot.
        unsafe {
            match snapshot {
                Some(snapshot) => snapshot.file().map_private(at, segments, protection),
                None => Ok(mm::mmap_anonymous(at, range.len(), protection, flags).map(drop)?),
            }
        }
    }

    /// Gives back pages that hold only zeros. With `reuse`, the pages move up to the next range of that
    /// size, which saves faulting that range in.
    pub fn discard(&mut self, range: Range<usize>, reuse: bool) -> io::Result<()> {
        let len = range.len();
        let from = self.at(&range);
        let to = self.at(&(range.end..range.end + len));
        let flags = MremapFlags::MAYMOVE | MremapFlags::DONTUNMAP;
        // SAFETY: both ranges are private, anonymous pages of the guest's, and read as zeros before
        // and after. DONTUNMAP keeps the first reserved; a kernel without it changes nothing.
        unsafe {
            let has_moved = reuse && mm::mremap_fixed(from, len, len, flags, to).is_ok();
            if !has_moved {
                mm::madvise(from, len, Advice::LinuxDontNeed)?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// The result is dropped before the reservation is.
    pub unsafe fn poll_page(&mut self) -> io::Result<PollPage> {
        self.protect(POLL_PAGE, MprotectFlags::READ)?;
        Ok(PollPage(self.at(&POLL_PAGE) as usize))
    }
}

/// The heap of a guest that is suspended in an import, and nothing beyond: the pages after the heap may be
/// inaccessible or read-only. The heap is empty until the memory has been grown to hold all of it.
///
/// # Safety
/// `base` and `size` are those of a guest's memory with this layout, which nothing else uses during `'a`.
pub unsafe fn heap_at<'a>(base: *mut u8, size: usize, layout: Layout) -> &'a mut [u8] {
    if size < layout.heap() {
        return &mut [];
    }
    // SAFETY: passed on to the caller. A heap's pages are never protected or replaced.
    unsafe { std::slice::from_raw_parts_mut(base, layout.heap()) }
}

/// The page that compiled code reads at every poll.
pub struct PollPage(usize);

impl PollPage {
    /// Makes the guest trap at its next poll. Any thread may do so.
    pub fn revoke(&self) -> io::Result<()> {
        // SAFETY: still reserved, as `poll_page`'s caller promised, and the host never reads the page.
        Ok(unsafe { mm::mprotect(self.0 as *mut _, PAGE, MprotectFlags::empty()) }?)
    }
}
