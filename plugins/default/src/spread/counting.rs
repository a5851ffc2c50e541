//! Which nodes and pods count towards a constraint.

use std::rc::Rc;

use berth_sdk::{Cycle, Node, Pod};

use super::constraints::Constraint;
use crate::counts::Counts;
use crate::domains::{Domains, NO_DOMAIN};
use crate::node_affinity::Matcher;
use crate::selected_pods::for_each_selected;
use crate::taint_toleration::repels;

/// Decides which nodes take part in a pod's spreading.
pub struct Inclusion {
    /// The labels that a node must have, less the labels that every node has.
    labels: Vec<Rc<Domains>>,
    affinity: Matcher,
}

impl Inclusion {
    pub fn new(cycle: &Cycle, labels: &[Rc<Domains>]) -> Self {
        let labels = labels.iter().filter(|domains| !domains.is_complete).cloned().collect();
        Self { labels, affinity: Matcher::of_pod(cycle.cluster(), cycle.pod()) }
    }

    #[inline]
    pub fn has_labels(&self, node: Node) -> bool {
        self.labels.iter().all(|domains| domains.of(node) != NO_DOMAIN)
    }

    #[inline]
    pub fn includes(&self, constraint: &Constraint, pod: Pod, node: Node) -> bool {
        self.has_labels(node)
            && (!constraint.honors_node_affinity || self.affinity.matches(node))
            && !(constraint.honors_taints && repels(node, pod))
    }

    /// Whether it is plain, without looking, that every node with the constraint's label is included.
    pub fn includes_all(&self, constraint: &Constraint) -> bool {
        self.labels.iter().all(|domains| domains.key == constraint.topology_key)
            && (!constraint.honors_node_affinity || self.affinity.is_unrestricted())
            && !constraint.honors_taints
    }
}

/// Counts the pods that the constraint selects, each in the domain that `place` gives for its node.
pub fn count_pods(
    cycle: &Cycle,
    constraint: &Constraint,
    domains: &Rc<Domains>,
    place: impl Fn(Node) -> usize,
) -> Counts {
    let mut counts = Counts::new(domains.clone());
    if let Some(selector) = &constraint.selector {
        for_each_selected(cycle.cluster(), selector, |group| {
            if !group.is_terminating() && group.namespace() == cycle.pod().namespace() {
                counts.extend(group.placements().map(|(node, pods)| (place(node), pods.into())));
            }
        });
    }
    counts
}
