//! The files of `simulate`, turned into the objects that a cluster would hold after applying them.
//!
//! ```text
//! files ── decode ── picker ── object (+ defaults) ── schema ── workloads ── admission, volumes ── Manifest
//! ```
//!
//! Only one object at a time is a tree. It is then dropped, or kept as compact JSON, so a large dump stays cheap.

mod admission;
mod apply;
mod budgets;
mod copies;
mod creation;
mod decode;
mod defaults;
mod files;
pub(crate) mod json;
mod key;
mod logs;
mod manifest;
mod names;
mod object;
mod picker;
mod read;
mod repeats;
mod request;
mod resource_claims;
mod schema;
#[cfg(test)]
mod tests;
mod volume_matching;
mod volumes;
mod wanted;
mod warnings;
mod workloads;

pub use self::copies::Copies;
pub use self::manifest::{Manifest, Turn};
pub use self::read::read;
pub use self::request::{Input, Request};
pub use self::wanted::kinds_to_list;
pub(crate) use self::workloads::{node_of, pin};
