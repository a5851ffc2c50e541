//! Finding devices on one node for some claims.
//!
//! ```text
//! claims ─▶ Demand (once a pod) ─▶ Candidates (once a node) ─▶ Search ─▶ Allocations
//! ```
//!
//! It finds what kube-scheduler's allocator finds: the first combination, in the order of the pools,
//! slices and devices. Plugins can change that order.

mod candidates;
mod demand;
mod result;
mod search;

pub use self::candidates::{Candidates, Choices, Offer};
pub use self::demand::{Alternative, Demand, Refusal};
pub use self::result::allocations;
pub use self::search::{ClassLimits, search};
