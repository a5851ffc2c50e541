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
        taken.get(&*self.like).with_context(|| format!("--like: there is no node {:?}", self.like))?;
        let originals = self.originals(cluster)?;
        let is_within_limit = originals.len().saturating_mul(self.count) <= MAX_OBJECTS;
        ensure!(is_within_limit, "--add-nodes: with their pods, they come to more than {MAX_OBJECTS} objects");

        let names = (1..).map(|number| format!("{}-copy-{number}", self.like));
        let mut manifests = Vec::new();
        for name in names.filter(|name| !taken.contains(name.as_str())).take(self.count) {
            for original in &originals {
                manifests.push(Manifest::new(format!("--add-nodes: node {name}"), &copy(original, &name)));
            }
        }
        Ok(manifests)
    }

    fn originals(&self, cluster: &[Manifest]) -> Result<Vec<Value>> {
        let mut originals = Vec::new();
        // A pod that waits for its turn replaces a pod that is copied already.
        let is_there = |manifest: &&Manifest| manifest.turn.as_ref().is_none_or(|turn| turn.after.is_none());
        for manifest in cluster.iter().filter(is_there).filter(|manifest| manifest.json.contains(&self.like)) {
            let tree = manifest.tree()?;
            let is_running = !["Succeeded", "Failed"].contains(&text(&tree["status"]["phase"]))
                && tree["metadata"].get("deletionTimestamp").is_none();
            let belongs = match manifest.kind.as_str() {
                "Pod" => is_running && is_of_daemon_set(&tree) && node_of(&tree) == Some(&self.like),
                "ResourceSlice" => tree["spec"]["nodeName"] == *self.like,
                kind => NAMED_AFTER_NODE.contains(&kind) && manifest.name == self.like,
            };
            originals.extend(belongs.then_some(tree));
        }
        Ok(originals)
    }
}

fn copy(original: &Value, node: &str) -> Value {
    let mut copy = original.clone();
    json::remove(&mut copy, "/metadata", "uid");
    let kind = text(&original["kind"]);
    let own_name = format!("{}-{node}", text(&original["metadata"]["name"]));
    set(&mut copy, &["metadata"], "name", if NAMED_AFTER_NODE.contains(&kind) { node } else { &own_name });
    if original["spec"].get("nodeName").is_some() {
        set(&mut copy, &["spec"], "nodeName", node);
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

/// A new node has its own host name, and is not cordoned or in trouble.
fn renew(node: &mut Value, name: &str) {
    set(node, &["metadata", "labels"], "kubernetes.io/hostname", name);
    json::remove(node, "/spec", "unschedulable");
    if let Some(taints) = node.pointer_mut("/spec/taints").and_then(Value::as_array_mut) {
        taints.retain(|taint| !text(&taint["key"]).starts_with("node.kubernetes.io/"));
    }
}
