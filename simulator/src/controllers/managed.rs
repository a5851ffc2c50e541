//! What the API servers of managed clusters do beyond the defaults.

use anyhow::Result;
use berth_objects::BuiltIn;
use serde_json::{Value, json};

use crate::read::defaults::CONTAINERS;
use crate::read::json::{items, list, text};
use crate::read::object::Object;

/// GKE, EKS and AKS each mark all their nodes, so a few are enough to look at.
const NODES_EXAMINED: usize = 20;
const LABELS: [&str; 4] = [
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "eks.amazonaws.com/compute-type",
    "kubernetes.azure.com/cluster",
];
const VERSIONS: [&str; 2] = ["-gke.", "-eks-"];

pub fn is_managed(objects: &[Object]) -> Result<bool> {
    let nodes = objects.iter().filter(|object| object.is(BuiltIn::Node));
    for node in nodes.clone().take(NODES_EXAMINED).chain(nodes.rev().take(NODES_EXAMINED)) {
        let node = node.tree()?;
        let version = text(&node["status"]["nodeInfo"]["kubeletVersion"]);
        let has_label = LABELS.iter().any(|key| node["metadata"]["labels"].get(key).is_some());
        if has_label || VERSIONS.iter().any(|mark| version.contains(mark)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// As the admission plugin ExtendedResourceToleration does: a pod that asks for a GPU tolerates the taint of that name.
pub fn tolerate_extended_resources(pod: &mut Value) {
    let containers = CONTAINERS.iter().filter_map(|pointer| pod.pointer(pointer)).flat_map(items);
    let names =
        containers.filter_map(|container| container["resources"]["requests"].as_object()).flat_map(|all| all.keys());
    let extended = names.filter(|name| name.contains('/') && !name.contains("kubernetes.io/"));
    let needed =
        Vec::from_iter(extended.map(|name| json!({"key": name, "operator": "Exists", "effect": "NoSchedule"})));
    let Some(tolerations) = list(pod, &["spec"], "tolerations") else { return };
    for toleration in needed {
        if !tolerations.contains(&toleration) {
            tolerations.push(toleration);
        }
    }
}
