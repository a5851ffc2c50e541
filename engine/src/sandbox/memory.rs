//! A guest's linear memory, and the one door through which the host writes to it.
//!
//! ```text
//! compiled:     | heap |  no access  | poll page | frame | snapshot, read-only … |
//!               0      limit         1 GiB
//! interpreted:  | heap | frame | snapshot, copy-on-write … |
//! ```
//!
//! The interpreter zero-fills all that it grows, so its layout has no gap. Guests of the peer's ABI
//! have neither frame nor snapshot.
#![allow(unsafe_code)]

use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::ptr::NonNull;

use berth_abi::NodeId;
use berth_abi::frame::{Header, MAX_OUTPUT};
use berth_abi::host::{CAPACITY, SEGMENT, Snapshot};
use berth_module::{MAX_HEAP, PAGE, Tier};
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};

/// The most nodes in one call.
pub const MAX_NODES: usize = 1 << 19;
/// What each tier reserves for a guest: all that 32 bits can address.
pub const ADDRESS_SPACE: usize = 1 << 32;

#[repr(C)]
pub struct Frame {
    pub header: Header,
    pub reserved: [u8; Header::SIZE - size_of::<Header>()],
    /// Not a multiple of 4 KiB long, or each store to `results` would stall a load from here.
    pub nodes: [NodeId; MAX_NODES + 512],
    pub results: [i32; MAX_NODES],
    pub input: [u8; 2 << 20],
    pub output: [u8; MAX_OUTPUT],
}

const FRAME_BYTES: usize = size_of::<Frame>().next_multiple_of(PAGE);
const _: () = assert!(MAX_HEAP + PAGE + FRAME_BYTES + CAPACITY <= ADDRESS_SPACE);

/// Where things are in a guest's memory.
#[derive(Clone, Copy)]
pub struct Layout {
    pub tier: Tier,
    /// A multiple of the page size, at most `MAX_HEAP`.
    pub heap: usize,
}

impl Layout {
    pub fn frame(self) -> usize {
        if self.tier == Tier::Compiled { MAX_HEAP + PAGE } else { self.heap }
    }

    pub fn snapshot(self) -> usize {
        self.frame() + FRAME_BYTES
    }

    /// A header that points at the frame's parts.
    pub fn header(self) -> Header {
        let at = |offset: usize| (self.frame() + offset) as u32;
        Header {
            snapshot: self.snapshot() as u32,
            nodes: at(offset_of!(Frame, nodes)),
            results: at(offset_of!(Frame, results)),
            input: at(offset_of!(Frame, input)),
            output: at(offset_of!(Frame, output)),
            output_capacity: MAX_OUTPUT as u32,
            ..Header::default()
        }
    }
}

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
        let frame = self.at(&(layout.frame()..layout.snapshot())).cast();
        // SAFETY: within the size, so mapped and writable; aligned to a page; and valid for any bytes.
        (self.size >= layout.snapshot()).then(|| unsafe { &mut *frame })
    }

    pub fn protect(&mut self, range: Range<usize>, flags: MprotectFlags) -> io::Result<()> {
        // SAFETY: within the guest's reservation, to which the host holds no reference.
        Ok(unsafe { mm::mprotect(self.at(&range), range.len(), flags) }?)
    }

    /// Maps a run of segments, or zeros in their place.
    pub fn map(&mut self, layout: Layout, segments: Range<usize>, snapshot: Option<&Snapshot>) -> io::Result<()> {
        let range = layout.snapshot() + segments.start * SEGMENT..layout.snapshot() + segments.end * SEGMENT;
        // The interpreter's stores are checked; should one get through, it must not kill the host.
        let protection =
            if layout.tier == Tier::Compiled { ProtFlags::READ } else { ProtFlags::READ | ProtFlags::WRITE };
        // Linux shows a file's changes through private pages until they are written.
        let flags = MapFlags::FIXED | MapFlags::PRIVATE | MapFlags::NORESERVE;
        let (at, offset) = (self.at(&range), (segments.start * SEGMENT) as u64);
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
        let (from, to, len) = (self.at(&range), self.at(&(range.end..range.end + range.len())), range.len());
        // SAFETY: both ranges are private, anonymous pages of the guest's, and read as zeros before
        // and after. DONTUNMAP keeps the first reserved; a kernel without it changes nothing.
        unsafe {
            if !reuse || mm::mremap_fixed(from, len, len, MremapFlags::MAYMOVE | MremapFlags::DONTUNMAP, to).is_err() {
                mm::madvise(from, len, Advice::LinuxDontNeed)?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// The result is dropped before the reservation is.
    pub unsafe fn poll_page(&mut self) -> io::Result<PollPage> {
        self.protect(MAX_HEAP..MAX_HEAP + PAGE, MprotectFlags::READ)?;
        Ok(PollPage(self.at(&(MAX_HEAP..MAX_HEAP + PAGE)) as usize))
    }
}

/// The page that compiled code reads in every loop.
pub struct PollPage(usize);

impl PollPage {
    /// Makes the guest trap at its next poll. Any thread may call it.
    pub fn revoke(&self) -> io::Result<()> {
        // SAFETY: still reserved, as `poll_page`'s caller promised, and the host never reads it.
        Ok(unsafe { mm::mprotect(self.0 as *mut _, PAGE, MprotectFlags::empty()) }?)
    }
}
