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

mod attempt;
mod backtracking;
mod binding;
mod filling;
mod members;
mod planning;
mod trial;
mod waiting;
