//! The files of `simulate`, turned into the objects that a cluster would hold after applying them.
//!
//! ```text
//! files ── decode ── picker ── object (+ defaults) ── schema ── workloads ── admission, volumes ── Manifest
//! ```
//!
//! Only one object at a time is a tree. It is then dropped, or kept as compact JSON, so a large dump stays cheap.

mod admission;
mod apply;
mod decode;
mod defaults;
mod files;
mod json;
mod kinds;
mod manifest;
mod names;
mod object;
mod picker;
mod read;
mod resource_claims;
mod schema;
mod templates;
#[cfg(test)]
mod tests;
mod volumes;
mod warnings;
mod workloads;

pub use self::manifest::Manifest;
pub use self::read::{Input, read};
