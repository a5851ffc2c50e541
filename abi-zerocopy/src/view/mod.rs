//! Cheap, `Copy` views that read the snapshot in place.

mod cluster;
mod image;
mod label;
mod node;
mod object;
mod pod;
mod resources;
mod same_label_pods;
mod types;

pub use self::image::Image;
pub use self::label::{LabelKey, LabelValue};
pub use self::object::{Object, ObjectChange, Objects, Store};
pub use self::resources::Resources;
pub use self::same_label_pods::SameLabelPods;
pub use self::types::{Cluster, Node, NodeList, Pod};
