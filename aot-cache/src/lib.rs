//! The on-disk cache of compiled plugins, and of the last good copy of each downloaded one.
//!
//! An artifact is native code. It is loaded only if its file can have been written by nobody but
//! this user or root, its checksum holds, and its header names this module, compiler and CPU.

mod artifact;
mod cache;
mod cpu;

pub use self::artifact::{Artifact, Damage, Header, compiler_version};
pub use self::cache::{Cache, CacheError, Download, Entry};
pub use self::cpu::Cpu;
