//! Berth's scheduler. The command line is its interface; the modules are public only for this
//! workspace's benchmarks and tests.
//!
//! ```text
//! watch or file ─▶ ingest ─▶ berth-scheduler ─▶ actions ─▶ run: the API server; simulate: a table
//! ```
#![doc(hidden)]

mod bad_input;
mod bench;
mod check;
pub mod cli;
mod cluster;
pub mod config;
mod crypto;
mod explain;
mod extender;
mod guard;
mod kubectl;
mod plugin_args;
pub mod plugins;
mod process_metrics;
mod questions;
mod reload;
mod run;
mod server;
mod shadow;
mod simulate;
mod tls;
