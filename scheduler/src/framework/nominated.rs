//! The room that is held for pods that have preempted.

use berth_abi::{NodeId, PodId};
use rustc_hash::FxHashMap;

use super::context::Framework;

impl Framework<'_> {
    /// Where room is held for this pod.
    pub(crate) fn nominated_node(&self) -> Option<NodeId> {
        let name = self.nominator.node_of(self.cycle.pod)?;
        Some(self.cluster().node(name)?.id())
    }

    /// The other pods on a node whose held room this pod must respect.
    pub(super) fn nominated_to(&self, node: NodeId) -> Vec<PodId> {
        let own = self.pod();
        let must_respect = |other: &PodId| {
            let other = self.cluster().pod_at(*other);
            other.uid() != own.uid() && other.priority() >= own.priority()
        };
        self.nominator.pods_on(self.cluster().node_at(node).name()).filter(must_respect).collect()
    }

    /// [`nominated_to`](Self::nominated_to) for every node that has any.
    pub fn nominated_pods(&self) -> FxHashMap<NodeId, Vec<PodId>> {
        let nodes = self.nominator.nodes().filter_map(|name| self.cluster().node(name));
        self.nominated_to_each(nodes.map(|node| node.id()))
    }

    /// The same for these nodes at least. It goes through them or the nominated ones, whichever are fewer.
    pub(super) fn nominated_among(&self, nodes: &[NodeId]) -> FxHashMap<NodeId, Vec<PodId>> {
        if nodes.len() < self.nominator.nodes().len() {
            self.nominated_to_each(nodes.iter().copied())
        } else {
            self.nominated_pods()
        }
    }

    fn nominated_to_each(&self, nodes: impl Iterator<Item = NodeId>) -> FxHashMap<NodeId, Vec<PodId>> {
        nodes.map(|node| (node, self.nominated_to(node))).filter(|(_, pods)| !pods.is_empty()).collect()
    }
}
