//! Room on nodes that is kept for pending pods: nominations after a preemption, and what groups save up.

mod losses;
mod nominator;
mod owner;
mod saved_room;
mod view;

pub(crate) use self::losses::Losses;
pub(crate) use self::owner::Holds;
pub(crate) use self::saved_room::{SavedRoom, latest_end};
pub(crate) use self::view::HeldRoom;
