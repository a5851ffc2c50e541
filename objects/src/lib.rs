//! Kubernetes objects, from text to typed values.

pub mod archive;
mod by_name;
mod manifest;
pub mod protobuf;
#[cfg(feature = "yaml")]
pub mod yaml;

pub use self::by_name::ByName;
pub use self::manifest::{
    Document, InvalidManifest, NEWEST_CHECKED_MINOR, NodeRecord, PodRecord, ScheduledCondition, tree,
};
