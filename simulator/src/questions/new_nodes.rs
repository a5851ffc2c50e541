//! Copies of a node, with what a cluster would soon have for each.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::controllers::{node_of, pin};
use crate::read::Manifest;
use crate::read::json::{self, items, set, text};

const MAX_OBJECTS: usize = 1_000_000;
/// Kinds that have one object for each node, with the node's name.
const NAMED_AFTER_NODE: [&str; 3] = ["Node", "CSINode", "NodeResourceTopology"];

/// The starts of the keys of taints that say that a node is in trouble, or on its way out.
const PASSING_TAINTS: [&str; 8] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "karpenter.sh/disrupt",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/",
    "eks.amazonaws.com/nodegroup",
];
const HOSTNAME: &str = "kubernetes.io/hostname";
const EMPTYING: &str = "berth/emptying";
const POOL_LABELS: &str = "/nodeTopology/matchLabels";

pub struct NewNodes {
    pub count: usize,
    pub like: String,
}

pub fn is_of_daemon_set(pod: &Value) -> bool {
    items(&pod["metadata"]["ownerReferences"]).iter().any(|owner| owner["kind"] == "DaemonSet")
}

impl NewNodes {
    pub(super) fn manifests(&self, cluster: &[Manifest]) -> Result<Vec<Manifest>> {
        let nodes = cluster.iter().filter(|manifest| manifest.is_core("Node"));
        let taken = HashSet::<&str>::from_iter(nodes.map(|node| node.name.as_str()));
        let own_names = self.own_names(cluster)?;
        let originals = self.originals(cluster, &own_names)?;
        let is_within_limit = originals.len().saturating_mul(self.count) <= MAX_OBJECTS;
        ensure!(is_within_limit, "--add-nodes: with their pods, they come to more than {MAX_OBJECTS} objects");

        let names = (1..).map(|number| format!("{}-copy-{number}", self.like));
        let mut manifests = Vec::new();
        for name in names.filter(|name| !taken.contains(name.as_str())).take(self.count) {
            for original in &originals {
                manifests.push(Manifest::new(format!("--add-nodes: node {name}"), &copy(original, &name, &own_names)));
            }
        }
        Ok(manifests)
    }

    /// A label with one of these values means this node alone.
    fn own_names(&self, cluster: &[Manifest]) -> Result<Vec<Value>> {
        let node = cluster.iter().find(|manifest| manifest.is_core("Node") && manifest.name == self.like);
        let node = node.with_context(|| format!("--like: there is no node {:?}", self.like))?.tree()?;
        Ok([&node["metadata"]["name"]].into_iter().chain(node["metadata"]["labels"].get(HOSTNAME)).cloned().collect())
    }

    fn originals(&self, cluster: &[Manifest], own_names: &[Value]) -> Result<Vec<Value>> {
        let mut originals = Vec::new();
        // A pod that waits for its turn replaces a pod that is copied already.
        let is_there = |manifest: &&Manifest| manifest.turn.as_ref().is_none_or(|turn| turn.after.is_none());
        let mentions_node = |manifest: &&Manifest| own_names.iter().any(|name| manifest.json.contains(text(name)));
        for manifest in cluster.iter().filter(is_there).filter(mentions_node) {
            let tree = manifest.tree()?;
            let is_running = !json::has_finished(&tree) && tree["metadata"].get("deletionTimestamp").is_none();
            let belongs = match manifest.kind.as_str() {
                "Pod" => is_running && is_of_daemon_set(&tree) && node_of(&tree) == Some(&self.like),
                "ResourceSlice" => tree["spec"]["nodeName"] == *self.like,
                "CSIStorageCapacity" => own_labels(&mut tree.clone(), POOL_LABELS, own_names).next().is_some(),
                kind => NAMED_AFTER_NODE.contains(&kind) && manifest.name == self.like,
            };
            originals.extend(belongs.then_some(tree));
        }
        Ok(originals)
    }
}

/// The values of the labels at a JSON pointer that name the node. A zone may have such a name too, but is shared.
fn own_labels<'a>(tree: &'a mut Value, pointer: &str, own_names: &[Value]) -> impl Iterator<Item = &'a mut Value> {
    let labels = tree.pointer_mut(pointer).and_then(Value::as_object_mut).into_iter().flatten();
    let is_shared = |key: &str| key.ends_with("zone") || key.ends_with("region");
    labels.filter(move |(key, value)| own_names.contains(value) && !is_shared(key)).map(|(_, value)| value)
}

fn copy(original: &Value, node: &str, own_names: &[Value]) -> Value {
    let mut copy = original.clone();
    json::remove(&mut copy, "/metadata", "uid");
    let kind = text(&original["kind"]);
    let own_name = format!("{}-{node}", text(&original["metadata"]["name"]));
    set(&mut copy, &["metadata"], "name", if NAMED_AFTER_NODE.contains(&kind) { node } else { &own_name });
    if original["spec"].get("nodeName").is_some() {
        set(&mut copy, &["spec"], "nodeName", node);
    }
    if let Some((_, pointer)) =
        [("Node", "/metadata/labels"), ("CSIStorageCapacity", POOL_LABELS)].iter().find(|it| it.0 == kind)
    {
        own_labels(&mut copy, pointer, own_names).for_each(|value| *value = node.into());
    }
    match kind {
        "Node" => renew(&mut copy, node),
        "Pod" => pin(&mut copy, node),
        "ResourceSlice" => {
            set(&mut copy, &["spec", "pool"], "name", format!("{}-{node}", text(&original["spec"]["pool"]["name"])));
        }
        _ => {}
    }
    copy
}

/// A new node has its own host name, and is not cordoned, in trouble or on its way out.
fn renew(node: &mut Value, name: &str) {
    set(node, &["metadata", "labels"], HOSTNAME, name);
    json::remove(node, "/metadata", "deletionTimestamp");
    json::remove(node, "/metadata/annotations", EMPTYING);
    json::remove(node, "/spec", "unschedulable");
    if let Some(taints) = node.pointer_mut("/spec/taints").and_then(Value::as_array_mut) {
        taints.retain(|taint| !PASSING_TAINTS.iter().any(|start| text(&taint["key"]).starts_with(start)));
    }
}
