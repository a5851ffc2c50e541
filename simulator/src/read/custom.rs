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
const COUNTS: [&str; 4] = ["/replicas", "/instances", "/numNodes", "/nodeSets/0/count"];

fn asks_for_compute(resources: &Value) -> bool {
    let mut names = ["requests", "limits"].iter().filter_map(|key| resources[key].as_object()).flat_map(|it| it.keys());
    names.any(|name| name != "storage")
}

fn describes_pods(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            let has_containers = value["containers"].is_array() || value["container"].get("image").is_some();
            let counts_pods = COUNTS.iter().any(|at| value.pointer(at).is_some_and(Value::is_u64));
            has_containers
                || counts_pods
                || asks_for_compute(&value["resources"])
                || fields.values().any(describes_pods)
        }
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
    (is_custom && !is_description && describes_pods(&tree["spec"])).then_some(Bearing::Workload)
}
