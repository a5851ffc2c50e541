//! What a custom resource that no plugin reads could mean for the answer.

use berth_objects::kinds;
use serde_json::Value;

use super::json::text;

pub enum Bearing {
    /// A controller makes pods for it.
    Workload,
    /// It does this, which a simulation does not.
    Influence(&'static str),
}

const INFLUENCES: [(&str, &str); 7] = [
    ("MutatingWebhookConfiguration", "it may change new pods"),
    ("MutatingAdmissionPolicy", "it may change new pods"),
    ("VerticalPodAutoscaler", "it may change what pods request"),
    ("ScaledObject", "it sets a workload's replicas"),
    ("HelmRelease", "give what its chart renders"),
    ("NodePool", "it may add nodes"),
    ("ClusterQueue", "it may hold jobs back"),
];
/// Objects of these kinds describe pods, but have none.
const DESCRIPTIONS: [&str; 6] = ["Class", "Configuration", "Policy", "Revision", "Runtime", "Template"];

fn describes_pods(value: &Value) -> bool {
    let has_requests = ["requests", "limits"].iter().any(|key| value["resources"][key].get("cpu").is_some());
    match value {
        Value::Object(fields) => value["containers"].is_array() || has_requests || fields.values().any(describes_pods),
        Value::Array(items) => items.iter().any(describes_pods),
        _ => false,
    }
}

/// `None` for an object from a cluster, since what it has done is in the dump.
pub fn bearing_of(tree: &Value) -> Option<Bearing> {
    let kind = text(&tree["kind"]);
    if tree["metadata"].get("uid").is_some() {
        return None;
    }
    if let Some((_, influence)) = INFLUENCES.iter().find(|(name, _)| *name == kind) {
        return Some(Bearing::Influence(influence));
    }
    let is_custom = kinds::group(text(&tree["apiVersion"])).contains('.');
    let is_description = DESCRIPTIONS.iter().any(|end| kind.ends_with(end));
    let spec = &tree["spec"];
    let counts_pods =
        ["/replicas", "/instances", "/trainer/numNodes"].iter().any(|at| spec.pointer(at).is_some_and(Value::is_u64));
    (is_custom && !is_description && (counts_pods || describes_pods(spec))).then_some(Bearing::Workload)
}
