//! Reading all the objects of a kind: lists and watches.

mod collection;
mod discovery;
mod events;
mod frames;
mod lines;
mod page;
mod pager;
mod protobuf_page;
mod reply;
mod transcoder;
mod watch_event;

pub use self::collection::Collection;
pub use self::discovery::{Offer, collection_path, has_status_route};
pub use self::events::EventStream;
pub use self::pager::{Listed, Pager};
pub use self::watch_event::WatchEvent;
