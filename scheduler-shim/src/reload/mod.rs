//! Noticing a changed config or plugin, and loading it off the scheduling thread.

mod reloader;
mod report;
mod stamp;

pub use self::reloader::start;
pub use self::stamp::{Stamp, find_pipe, stamps};
