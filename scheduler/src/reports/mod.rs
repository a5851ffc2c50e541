//! What plugins report: the status of custom resources, and gauges.
//!
//! ```text
//! a change ─▶ a round of Report calls ─┬─▶ patch ─▶ status_writes ─▶ ObjectStatus actions
//!                                      └─▶ gauges ─▶ the next scrape
//! ```

mod gauges;
mod owner;
mod patch;
mod round;
mod status_writes;

pub(crate) use self::owner::Reporter;
