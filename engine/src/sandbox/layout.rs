//! Where things are in a guest's memory.
//!
//! ```text
//! compiled:     | heap |  no access  | poll page | frame | snapshot, read-only … |
//!               0      limit         1 GiB
//! interpreted:  | heap | frame | snapshot, copy-on-write … |
//! ```
//!
//! The interpreter zero-fills all that it grows, so its layout has no gap. Guests of the protobuf
//! ABI have neither frame nor snapshot.

use std::mem::offset_of;
use std::ops::Range;

use berth_abi::NodeId;
use berth_abi::frame::{Header, MAX_OUTPUT};
use berth_module::{MAX_HEAP, PAGE, Tier};
use berth_snapshot::CAPACITY;

/// The most nodes in one call.
pub const MAX_NODES: usize = 1 << 20;
/// What each tier reserves for a guest: all that 32 bits can address.
pub const ADDRESS_SPACE: usize = 1 << 32;
pub const POLL_PAGE: Range<usize> = MAX_HEAP..MAX_HEAP + PAGE;

/// Valid for any bytes, because the guest writes to it.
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

impl Frame {
    /// `None` if the guest claims more than the buffer holds.
    pub fn written_output(&self) -> Option<&[u8]> {
        self.output.get(..self.header.output_len as usize)
    }
}

const FRAME_BYTES: usize = size_of::<Frame>().next_multiple_of(PAGE);
const _: () = assert!(MAX_HEAP + PAGE + FRAME_BYTES + CAPACITY <= ADDRESS_SPACE);

#[derive(Clone, Copy)]
pub struct Layout {
    tier: Tier,
    /// A multiple of the page size, at most `MAX_HEAP`.
    heap: usize,
}

impl Layout {
    pub fn new(tier: Tier, memory_limit: usize) -> Self {
        Self { tier, heap: memory_limit.min(MAX_HEAP) / PAGE * PAGE }
    }

    pub fn tier(self) -> Tier {
        self.tier
    }

    /// The heap's size when it has grown to its limit.
    pub fn heap(self) -> usize {
        self.heap
    }

    pub fn frame(self) -> usize {
        match self.tier {
            Tier::Compiled => POLL_PAGE.end,
            Tier::Interpreted => self.heap,
        }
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
