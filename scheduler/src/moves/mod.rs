//! Moving running pods, to empty nodes or to make room for pending pods.
//!
//! ```text
//! Request ─▶ planning, on a copy of the cluster ─▶ Plan ─▶ carrying_out, on the real one
//! ```
//!
//! A plan is a value. `simulate` only prints it, and the part that carries it out makes no choices.

mod carrying_out;
mod lone_replica;
mod marks;
mod planning;
mod stand_in;

pub(crate) use self::carrying_out::{Outbox, Rebalancer};
pub use self::marks::belongs_to_its_node;
pub use self::planning::Manifests;
pub(crate) use self::planning::plan;
pub use crate::plan::{KeptNode, Limits, Move, Placement, Plan, Purpose, Request, Workload};
pub use crate::rebalancing_args::RebalancingArgs;
