//! The questions that a simulation answers: where the pending pods go, what a change to the nodes would do, how many
//! more pods fit, which pods should move, and how long pods wait.
//!
//! `simulate` has the steps in order, and `simulation` is the loop that drives the scheduler.

mod attempts;
mod changes;
mod drain;
mod explanation;
mod fit;
mod moves;
mod new_nodes;
mod options;
mod outcomes;
mod replay;
mod run_time;
mod simulate;
mod simulation;
mod teams;

pub use self::changes::Changes;
pub use self::explanation::Explained;
pub use self::new_nodes::NewNodes;
pub use self::options::Options;
pub use self::simulate::simulate;
