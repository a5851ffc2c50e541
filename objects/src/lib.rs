//! Kubernetes objects, from text to typed values.

pub mod archive;
pub mod kinds;
mod manifest;
mod metadata;
pub mod protobuf;
pub mod text;

pub use self::kinds::BuiltIn;
pub use self::manifest::{
    Document, InvalidManifest, NEWEST_CHECKED_MINOR, NodeRecord, PodRecord, ScheduledCondition, parse, tree,
};
pub use self::metadata::{Deep, Depth, Metadata, OwnerReference, Shallow};
