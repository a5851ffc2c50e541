//! Room on nodes that is kept for pending pods: nominations after a preemption, what groups save up, what
//! they are promised for further members, and the destinations of moves.

mod destinations;
mod losses;
mod nominator;
mod owner;
mod promised;
mod promises;
mod saved_room;
mod saved_rooms;
mod view;

pub(crate) use self::losses::Losses;
pub(crate) use self::owner::Holds;
pub(crate) use self::promised::{BrokenPromise, broken_promise, promised_amount};
pub(crate) use self::promises::Promise;
pub(crate) use self::saved_room::{SavedRoom, latest_end};
pub(crate) use self::view::HeldRoom;
