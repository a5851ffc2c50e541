//! Finding devices on one node for some claims.
//!
//! ```text
//! claims ─▶ Demand (once a pod) ─▶ Candidates (once a node) ─▶ Walk ─▶ Allocations
//!                                                                └─▶ Puzzle ─▶ Solver, if the walk takes long
//! ```
//!
//! It finds what kube-scheduler's allocator finds: the first combination, in the order of the pools,
//! slices and devices. Plugins can change that order.

mod board;
mod candidates;
mod demand;
mod likeness;
mod puzzle;
mod result;
mod search;
mod solver;
mod walk;

pub use self::candidates::{Candidates, Choices, ClassLimits, Offer};
pub use self::demand::{Alternative, Demand, Refusal};
pub use self::result::allocations;
pub use self::search::search;
