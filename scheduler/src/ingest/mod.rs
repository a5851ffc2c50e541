//! From an object's JSON to a change to the cache. This runs off the scheduling thread.

mod change;
mod document;
mod plurals;
mod unreadable;
mod watched;

pub use berth_objects::Metadata;

pub use self::change::Change;
pub use self::document::document;
pub(crate) use self::plurals::{DeclaredRead, check_plurals};
pub(crate) use self::unreadable::Role;
pub use self::unreadable::Unreadable;
pub use self::watched::{Form, Keep, WatchedKinds};
