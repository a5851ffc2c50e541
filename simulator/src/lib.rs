//! Berth's scheduler on files instead of a cluster.
//!
//! ```text
//! read ─▶ controllers ─▶ questions ─▶ report
//!              ▲            │ ▲
//!              │            ▼ │
//!              └────────── scheduler
//! ```
//!
//! - `read` turns files into objects.
//! - `controllers` does what the API server and the controllers would, before and while pods are placed.
//! - `questions` changes the cluster as asked, and steps the scheduler until nothing is left to try.
//! - `report` sums the outcome up, as tables, JSON or a page.
//!
//! [`input`] runs the first two, and [`simulate`] the rest.

mod controllers;
mod error;
pub mod input;
mod questions;
mod read;
mod report;
#[cfg(test)]
mod tests;

pub use self::controllers::load::load;
pub use self::error::Error;
pub use self::questions::{Changes, Explained, NewNodes, Options, simulate};
pub use self::report::{Comparison, Report, html, print};
