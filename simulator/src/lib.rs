//! Berth's scheduler on files instead of a cluster.
//!
//! ```text
//! input ─▶ load ─▶ scheduler ─▶ actions ─▶ report ─▶ print
//!                      ▲           │
//!                      └─ virtual API server and clock
//! ```

mod api_server;
mod attempts;
mod claims;
mod clock;
mod error;
pub mod input;
mod load;
pub mod print;
mod report;
mod simulation;

pub use self::error::Error;
pub use self::load::load;
pub use self::report::{AllocatedDevice, Comparison, Move, Outcome, Report};
pub use self::simulation::simulate;
