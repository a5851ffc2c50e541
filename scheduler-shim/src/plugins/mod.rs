//! From a config to running plugins.

mod compiler;
mod guest;
mod loaded;
mod loader;
mod sandboxed;
mod source;

pub use self::guest::Guest;
pub use self::loaded::{EnabledGuest, Loaded};
pub use self::loader::Loader;
