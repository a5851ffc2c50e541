//! What the controllers would do for the workloads in the files.
//!
//! `family` finds what a workload already has, `situation` decides which pods come and go, and `expansion` makes them.
//! `operators` does the same for custom resources.

mod autoscalers;
mod daemon_set;
mod expansion;
mod family;
pub mod operators;
mod plan;
mod planner;
mod revision;
mod rollout;
mod situation;
mod spec;
mod templates;

pub use self::autoscalers::bound_replicas;
pub use self::daemon_set::{node_of, pin};
pub use self::expansion::{Made, PodMaker};
pub use self::plan::Plan;
pub use self::planner::{MAX_CREATED_BYTES, MAX_PODS, Workloads};
pub use self::revision::replica_set_of;
pub use self::spec::Share;
