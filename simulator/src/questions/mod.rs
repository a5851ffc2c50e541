//! The questions that a simulation answers: where the pending pods go, what a change to the nodes would do, how many
//! more pods fit, which pods should move, and how long pods wait.
//!
//! `simulate` has the steps in order, and `simulation` is the loop that drives the scheduler.

mod attempts;
mod changes;
mod fit;
mod moves;
mod new_nodes;
mod outcomes;
mod replay;
mod run_time;
mod simulate;
mod simulation;

pub use self::changes::Changes;
pub use self::new_nodes::NewNodes;
pub use self::simulate::{Options, simulate};
