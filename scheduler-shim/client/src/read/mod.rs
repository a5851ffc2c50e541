//! Reading all the objects of a kind: lists and watches.

mod body;
mod collection;
mod discovery;
mod events;
mod page;
mod pager;

pub use self::collection::Collection;
pub use self::discovery::{Offer, collection_path, has_status_route};
pub use self::events::{EventStream, WatchEvent};
pub use self::pager::{Listed, Pager};
