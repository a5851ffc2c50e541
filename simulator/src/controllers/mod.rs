//! What a cluster's API server and controllers would do.
//!
//! Before any pod is placed, `apply` turns the objects that were read into manifests:
//!
//! ```text
//! schema check ─▶ workloads ─▶ admission ─▶ creation (+ volumes, resource_claims, limits) ─▶ budgets ─▶ Manifest
//! ```
//!
//! `load` gives the manifests to a scheduler. While the scheduler places pods, `api_server`, `claims` and `storage` carry
//! out its writes, `turns` creates the pods that waited for others, `gate` refuses those that exceed a quota, and `clock`
//! moves time on. For a replay, `history` has finished pods run again.

mod admission;
pub mod api_server;
mod apply;
mod budgets;
pub mod claims;
pub mod clock;
mod copies;
mod creation;
pub mod gate;
pub mod history;
mod limits;
pub mod load;
mod managed;
mod names;
mod pod_document;
mod resource_claims;
pub mod storage;
pub mod turns;
mod volume_matching;
mod volumes;
mod workloads;

pub use self::apply::{Input, apply};
pub use self::copies::Copies;
pub use self::workloads::{node_of, pin};
