//! Judging the bindings of another scheduler.
//!
//! A scheduler binds pods side by side, so the watch shows them in another order than they were decided. The shadow
//! therefore runs a little behind, judges pods in the order of the other scheduler's queue where it knows that, and
//! looks for an order in which it agrees before it finds fault.

mod arrivals;
mod departures;
mod findings;
mod ordering;

pub use self::findings::Findings;
pub use self::ordering::Shadow;
