//! `extender`: plugins for kube-scheduler's pods, over its extender protocol.
//!
//! ```text
//! server's threads:   routes ─▶ request ─┐           ┌─▶ reply
//! scheduling thread:                     └─▶ verbs ──┴─▶ unschedulable ─▶ an annotation, for a retry
//! ```

mod command;
mod hooks;
mod node_lists;
mod offer;
mod pod;
mod reasons;
mod reply;
mod request;
mod routes;
mod scheduler_config;
mod unschedulable;
mod verbs;

pub use self::command::{Args, main};
pub use self::hooks::check as check_hooks;
