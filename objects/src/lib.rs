//! Kubernetes objects, from text to typed values.

pub mod archive;
mod manifest;
pub mod protobuf;
pub mod text;

pub use self::manifest::{
    Document, InvalidManifest, NEWEST_CHECKED_MINOR, NodeRecord, PodRecord, ScheduledCondition, tree,
};
