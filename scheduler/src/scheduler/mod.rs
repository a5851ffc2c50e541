//! The [`Scheduler`]. `state` has its fields, and each other file one part of a pod's way.

mod admission;
mod attempt;
mod binding;
mod bystanders;
mod changes;
mod claims;
mod explain;
mod extender;
mod failure;
mod gauges;
mod group;
mod judgement;
mod pacing;
mod permit;
mod pod_changes;
mod recounts;
mod reload;
mod requests;
mod selection;
mod state;
mod step;
#[cfg(test)]
mod tests;
mod unreadable;

pub use self::explain::Explanation;
pub(crate) use self::judgement::Verdict;
pub use self::state::{Mode, Scheduler};
