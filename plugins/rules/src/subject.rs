//! What a rule reads of a node, and of the pods on it.

use berth_cel::{Path, Value};
use berth_sdk::{Node, Pod};

use crate::selection::{Fingerprint, Selection};

pub const NODE: &str = "node";
pub const NODE_PODS: &str = "nodePods";

pub struct Subject {
    of_node: Selection,
    /// `None` unless the rule mentions the node's pods.
    of_pods: Option<Selection>,
}

/// Pods that look alike to the rule.
struct Alike<'a> {
    fingerprint: Fingerprint,
    example: Pod<'a>,
    count: usize,
}

/// In an order that depends only on what the rule reads, so that more nodes look alike.
fn pods_on<'a>(node: Node<'a>, selection: &Selection) -> Vec<Alike<'a>> {
    let alike = |pod: Pod<'a>| Alike { fingerprint: selection.fingerprint(pod.document()), example: pod, count: 1 };
    let mut pods = Vec::from_iter(node.pods().map(alike));
    pods.sort_by(|one, other| one.fingerprint.cmp(&other.fingerprint));
    pods.dedup_by(|later, first| {
        let is_alike = later.fingerprint == first.fingerprint;
        first.count += usize::from(is_alike);
        is_alike
    });
    pods
}

impl Subject {
    pub fn of(reads: &[Path]) -> Self {
        Self { of_node: Selection::of(NODE, reads), of_pods: Selection::if_read(NODE_PODS, reads) }
    }

    pub fn has_pods(&self) -> bool {
        self.of_pods.is_some()
    }

    pub fn fingerprint(&self, node: Node) -> Fingerprint {
        let mut fingerprint = self.of_node.fingerprint(node.document());
        for alike in self.of_pods.iter().flat_map(|selection| pods_on(node, selection)) {
            fingerprint.repeat(&alike.fingerprint, alike.count);
        }
        fingerprint
    }

    pub fn variables(&self, node: Node) -> Vec<(&'static str, Value)> {
        let mut variables = vec![(NODE, self.of_node.value(node.document()))];
        if let Some(selection) = &self.of_pods {
            let examples =
                pods_on(node, selection).into_iter().flat_map(|it| std::iter::repeat_n(it.example, it.count));
            variables.push((NODE_PODS, Value::list(examples.map(|pod| selection.value(pod.document())))));
        }
        variables
    }
}
