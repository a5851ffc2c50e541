//! Placing a group of pods as one decision.
//!
//! ```text
//! members ─▶ their total ─▶ a domain as it is ─▶ Permit ─▶ binding
//!                 │ refused      │ none has room
//!                 ▼              ▼
//!            its blockers ─▶ a domain with victims gone ─▶ evict, and nominate every member
//!                                │ none
//!                                ▼
//!                            a domain once its pods have ended ─▶ save that room
//! ```
//!
//! A *trial* assumes and reserves members in the cache, and sets aside the pods that are to leave. Every trial
//! but the one that goes on to Permit is undone, so nothing else sees it.
//!
//! | File | Its job |
//! | --- | --- |
//! | `attempt` | The first row above |
//! | `making_room` | The other rows |
//! | `totals` | What the group needs for members that do not exist yet |
//! | `planning` | Picking the domain |
//! | `stages`, `staging` | Picking a domain for each part |
//! | `filling`, `backtracking` | Placing some members in one domain |
//! | `placer` | Putting one member on one node |
//! | `setback`, `waiting`, `likeness`, `release` | What follows if the group is not placed |

mod applicant;
mod attempt;
mod backtracking;
mod filling;
mod likeness;
mod making_room;
mod members;
mod placer;
mod planning;
mod release;
mod setback;
mod stages;
mod staging;
mod totals;
mod waiting;

pub(crate) use self::attempt::{Decision, GroupAttempt, PlacedMember};
pub(crate) use self::setback::Setback;
pub(crate) use self::totals::promise_of;
pub(crate) use self::waiting::Waiting;
