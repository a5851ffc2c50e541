//! Turning Kubernetes JSON into records, once, at the edge.

mod affinity;
mod document;
mod features;
mod free_form;
mod json;
mod node;
mod pod;
mod pod_spec;
mod pod_status;
mod requests;
mod resources;
mod selector;
mod spread;
mod time;
mod tolerations;
mod volumes;

pub use self::document::{Document, tree};
pub use self::features::declared_condition;
pub use self::free_form::{KEPT_DEPTH, parse_free_form, within_limits};
pub use self::json::{InvalidManifest, parse};
pub use self::node::NodeRecord;
pub use self::pod::{PodRecord, ScheduledCondition};
