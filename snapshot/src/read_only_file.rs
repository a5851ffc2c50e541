//! What others may do with the file behind a snapshot.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use berth_abi::raw::layout::SEGMENT;
use rustix::mm::{self, MapFlags, ProtFlags};

/// The file behind a snapshot, to read or to map privately.
///
/// ```
/// let snapshot = berth_snapshot::Snapshot::new()?;
/// snapshot.file().read_exact_at(&mut [0; 8], 0)?;
/// # std::io::Result::Ok(())
/// ```
///
/// A write would change records under the references to them, so there is no way to write, and none to the descriptor:
///
/// ```compile_fail,E0599
/// use std::os::unix::fs::FileExt;
/// berth_snapshot::Snapshot::new().unwrap().file().write_at(&[1], 0);
/// ```
///
/// ```compile_fail,E0599
/// use std::os::fd::AsFd;
/// berth_snapshot::Snapshot::new().unwrap().file().as_fd();
/// ```
#[derive(Clone, Copy)]
pub struct ReadOnlyFile<'a>(&'a File);

impl<'a> ReadOnlyFile<'a> {
    pub(super) fn new(file: &'a File) -> Self {
        Self(file)
    }

    pub fn read_exact_at(self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }

    pub fn metadata(self) -> io::Result<Metadata> {
        self.0.metadata()
    }

    /// Maps a run of segments at `address`, copy-on-write. Linux shows the snapshot's changes through each page
    /// until that page is written, and no write reaches the snapshot.
    ///
    /// # Safety
    /// The caller owns the pages that the mapping replaces, and nothing refers to them. Later references to them
    /// do not last across a change to the snapshot.
    pub unsafe fn map_private(self, address: *mut c_void, segments: Range<usize>, access: ProtFlags) -> io::Result<()> {
        let flags = MapFlags::FIXED | MapFlags::PRIVATE | MapFlags::NORESERVE;
        let offset = (segments.start * SEGMENT) as u64;
        // SAFETY: passed on to the caller.
        unsafe { mm::mmap(address, segments.len() * SEGMENT, access, flags, self.0, offset) }?;
        Ok(())
    }
}
