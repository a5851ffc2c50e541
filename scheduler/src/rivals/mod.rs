//! Giving way: while the guard is not in effect, Berth leaves alone what a *rival* could be given. A rival is a
//! pending pod of another scheduler that is running.
//!
//! | A rival that is | Has its turn until |
//! | --- | --- |
//! | Untried | Its scheduler binds or rejects it, passes it by, or does nothing for a while |
//! | Unschedulable | Some seconds after room has appeared on the node in question |
//! | Just bound | A second later, since more like it tend to follow |
//!
//! Filter leaves out the contested nodes. Allocating devices takes several requests, so a pod that has been allocated
//! some looks for rivals once more before it is bound.

mod classes;
mod contest;
mod openings;
mod other_scheduler;
mod owner;

pub(crate) use self::contest::Stake;
pub(crate) use self::owner::{GIVING_WAY, Rivals};
