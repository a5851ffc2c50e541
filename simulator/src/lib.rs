//! Berth's scheduler on files instead of a cluster.
//!
//! ```text
//! input ─▶ load ─▶ what if ─▶ scheduler ─▶ actions ─▶ report ─▶ print, html
//!                                 ▲           │
//!                                 └─ virtual API server, controllers and clock
//! ```

mod api_server;
mod attempts;
mod claims;
mod clock;
mod error;
pub mod html;
pub mod input;
mod load;
mod outcomes;
pub mod print;
mod question;
mod replay;
mod report;
mod simulation;
mod turns;
mod usage;
pub mod what_if;

pub use self::error::Error;
pub use self::load::load;
pub use self::question::{Options, simulate};
pub use self::report::{Comparison, Report};
