//! From an object's JSON to a change to the cache. This runs off the scheduling thread.

mod change;
mod document;
mod kinds;
mod metadata;
mod unreadable;

pub use self::change::Change;
pub use self::document::document;
pub use self::kinds::{Form, Keep, WatchedKinds};
pub use self::metadata::Metadata;
pub(crate) use self::unreadable::Role;
pub use self::unreadable::Unreadable;
