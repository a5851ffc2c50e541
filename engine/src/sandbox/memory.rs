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
}

// SAFETY: it is a plain mapping, tied to no thread.
unsafe impl Send for Memory {}

impl Memory {
    /// # Safety
    /// `base` starts [`ADDRESS_SPACE`] reserved bytes that only one guest uses, and that stay in
    /// place while the result is used. The guest does not run while the result is borrowed, and its
    /// memory has `pages`.
    pub unsafe fn new(base: *mut u8, pages: u32) -> io::Result<Self> {
        let base = NonNull::new(base).ok_or_else(|| io::Error::other("the guest has no memory"))?;
        Ok(Self { base, size: pages as usize * PAGE })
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

    /// `None` until the memory has been grown past it.
    pub fn frame(&mut self, layout: Layout) -> Option<&mut Frame> {
        if self.size < layout.snapshot() {
            return None;
        }
        let frame = self.at(&(layout.frame()..layout.snapshot())).cast();
        // SAFETY: within the size, so mapped and writable; aligned to a page; and valid for any bytes.
        Some(unsafe { &mut *frame })
    }

    pub fn protect(&mut self, range: Range<usize>, flags: MprotectFlags) -> io::Result<()> {
        // SAFETY: within the guest's reservation, to which the host holds no reference.
        Ok(unsafe { mm::mprotect(self.at(&range), range.len(), flags) }?)
    }

    /// Maps a run of segments, or zeros in their place.
    pub fn map(&mut self, layout: Layout, segments: Range<usize>, snapshot: Option<&Snapshot>) -> io::Result<()> {
        let range = layout.snapshot() + segments.start * SEGMENT..layout.snapshot() + segments.end * SEGMENT;
        let protection = match layout.tier() {
            Tier::Compiled => ProtFlags::READ,
            // Its stores are checked; should one get through, it must not kill the host.
            Tier::Interpreted => ProtFlags::READ | ProtFlags::WRITE,
        };
        // Linux shows a file's changes through private pages until they are written.
        let flags = MapFlags::FIXED | MapFlags::PRIVATE | MapFlags::NORESERVE;
        let at = self.at(&range);
        let offset = (segments.start * SEGMENT) as u64;
        // SAFETY: this replaces pages of the guest's reservation, to which the host holds no reference.
        unsafe {
            match snapshot {
                Some(snapshot) => mm::mmap(at, range.len(), protection, flags, snapshot.file(), offset)?,
                None => mm::mmap_anonymous(at, range.len(), protection, flags)?,
            }
        };
        Ok(())
    }

    /// Gives back pages that hold only zeros. With `reuse`, they move up to the next range of that
    /// size, which saves faulting it in.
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

/// The page that compiled code reads at every poll.
pub struct PollPage(usize);

impl PollPage {
    /// Makes the guest trap at its next poll. Any thread may call it.
    pub fn revoke(&self) -> io::Result<()> {
        // SAFETY: still reserved, as `poll_page`'s caller promised, and the host never reads it.
        Ok(unsafe { mm::mprotect(self.0 as *mut _, PAGE, MprotectFlags::empty()) }?)
    }
}
