//! One instance of a module in either tier, with its memory limit and deadline.

mod compiled;
mod host;
mod instance;
mod interpreted;
mod layout;
mod memory;
mod program;
mod vm;
mod watchdog;

pub use self::host::Host;
pub use self::instance::Sandbox;
pub use self::layout::MAX_NODES;
pub use self::program::Program;
