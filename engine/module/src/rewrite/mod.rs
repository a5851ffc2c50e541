//! Rewrites a module so that the host controls its memory and can stop it.
//!
//! - The memory becomes an import, and `memory.size` and `memory.grow` see only the guest's own
//!   heap, so the host can put the frame and the snapshot above it.
//! - Tables cannot grow, and the start function is exported, to run under a deadline.
//! - No path runs for long without a poll, and long operations on memory are done in chunks.
//! - Interpreted code checks each store, because there a fault would be the host's own.
//!
//! Everything is appended, so no index changes, and validated code cannot name what is added.

mod added;
mod bulk;
mod function;
pub mod names;
mod polls;
mod sections;
mod stores;

pub use self::added::Refusal;
pub(crate) use self::sections::rewrite;

/// Part of every artifact's key: raise it with any change to the compiled tier's rewrite.
pub const REWRITE_VERSION: u32 = 2;
