//! What plugins have answered for earlier pods, kept for later ones with the same signatures.
//!
//! These types only hold answers. `framework/reuse.rs` says when they are asked for and trusted.

mod groups;
mod marks;
mod ranking;
mod recent;
mod store;
mod verdicts;

pub(super) use self::marks::Marks;
pub(super) use self::ranking::{Candidate, Ranking, Standing};
pub(super) use self::store::Memo;
pub(super) use self::verdicts::{Hopeless, Verdicts};
