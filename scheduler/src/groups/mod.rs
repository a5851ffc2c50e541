//! Placing a group of pods as one decision.
//!
//! ```text
//! members ─▶ a domain as it is ─▶ Permit ─▶ binding
//!                 │ none has room
//!                 ▼
//!            a domain with victims gone ─▶ evict, and nominate every member
//!                 │ none
//!                 ▼
//!            a domain once its pods have ended ─▶ save that room
//! ```
//!
//! A *trial* assumes and reserves members in the cache, and sets aside the pods that are to leave. Every trial
//! but the one that goes on to Permit is undone, so nothing else sees it.
//!
//! `attempt` takes the steps above, `planning` picks the domain, `filling` and `backtracking` run one trial, and
//! `placer` puts one member on one node.

mod attempt;
mod backtracking;
mod filling;
mod members;
mod placer;
mod planning;
mod setback;
mod waiting;

pub(crate) use self::attempt::{Decision, GroupAttempt, PlacedMember};
pub(crate) use self::setback::Setback;
pub(crate) use self::waiting::Waiting;
