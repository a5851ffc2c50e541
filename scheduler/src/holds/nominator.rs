//! The pending pods that have room held for them.

use std::collections::{BTreeMap, BTreeSet};

use berth_abi::PodId;
use rustc_hash::{FxHashMap, FxHashSet};

/// Nodes go by name, because a pod's status may name one that is gone or has yet to be listed.
#[derive(Default)]
pub(super) struct Nominator {
    nodes: FxHashMap<PodId, String>,
    /// The inverse of `nodes`, with no empty set.
    pods: BTreeMap<String, BTreeSet<PodId>>,
    /// The nominees that have evicted pods of their own priority or higher, whose replacements must not take the room.
    firm: FxHashSet<PodId>,
}

impl Nominator {
    /// Holds room for the pod on a node, or on none. Tells whether that freed room elsewhere.
    #[must_use]
    pub fn set(&mut self, pod: PodId, node: Option<&str>) -> bool {
        if self.node_of(pod) == node {
            return false;
        }
        let previous = self.remove(pod);
        if let Some(node) = node {
            self.nodes.insert(pod, node.into());
            self.pods.entry(node.into()).or_default().insert(pod);
        }
        previous.is_some()
    }

    /// Stops holding room for the pod, and gives the node where it was.
    pub fn remove(&mut self, pod: PodId) -> Option<String> {
        let node = self.nodes.remove(&pod)?;
        self.firm.remove(&pod);
        let pods = self.pods.get_mut(&node)?;
        pods.remove(&pod);
        if pods.is_empty() {
            self.pods.remove(&node);
        }
        Some(node)
    }

    pub fn make_firm(&mut self, pod: PodId) {
        if self.nodes.contains_key(&pod) {
            self.firm.insert(pod);
        }
    }

    pub fn is_firm(&self, pod: PodId) -> bool {
        self.firm.contains(&pod)
    }

    pub fn node_of(&self, pod: PodId) -> Option<&str> {
        self.nodes.get(&pod).map(String::as_str)
    }

    pub fn pods_on(&self, node: &str) -> impl Iterator<Item = PodId> {
        self.pods.get(node).into_iter().flatten().copied()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.pods.keys().map(String::as_str)
    }
}
