//! Kubernetes objects, from text to typed values.

pub mod archive;
mod by_name;
pub mod kinds;
mod manifest;
mod metadata;
mod node_selector;
pub mod protobuf;
pub mod release;
pub mod text;

pub use self::kinds::BuiltIn;
#[cfg(feature = "yaml")]
pub mod yaml;

pub use self::by_name::ByName;
pub use self::manifest::{
    Document, InvalidManifest, KEPT_DEPTH, NodeRecord, PodRecord, ScheduledCondition, declared_condition, parse,
    parse_free_form, tree, within_limits,
};
pub use self::metadata::{Deep, Depth, Metadata, OwnerReference, Shallow};
pub use self::node_selector::NodeSelector;
