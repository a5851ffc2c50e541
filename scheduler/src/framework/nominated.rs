//! The room that is held for pods that have preempted, or saved for a group.

use berth_abi::group::SYSTEM_CRITICAL_PRIORITY;
use berth_abi::{NodeId, PodId};
use rustc_hash::FxHashMap;

use super::context::Framework;
use super::status::Status;
use crate::saved_room::SavedRoom;

impl Framework<'_> {
    /// Where room is held for this pod.
    pub(crate) fn nominated_node(&self) -> Option<NodeId> {
        let name = self.nominator.node_of(self.cycle.pod)?;
        Some(self.cluster().node(name)?.id())
    }

    /// The other pods on a node whose held room this pod must respect.
    pub(super) fn nominated_to(&self, node: NodeId) -> Vec<PodId> {
        let own = self.pod();
        let name = self.cluster().node_at(node).name();
        let must_respect = |id: &PodId| {
            let other = self.cluster().pod_at(*id);
            let is_firm = self.nominator.is_firm(*id) && own.priority() < SYSTEM_CRITICAL_PRIORITY;
            let is_sibling = self.cycle.scope.as_ref().is_some_and(|scope| scope.group.has_member(*id));
            other.uid() != own.uid() && !is_sibling && (is_firm || other.priority() >= own.priority())
        };
        let mut pods: Vec<PodId> = self.nominator.pods_on(name).filter(must_respect).collect();
        pods.extend(self.closed_rooms().flat_map(|saved| saved.pods_on(name)));
        pods
    }

    /// The saved room that this pod may not use.
    fn closed_rooms(&self) -> impl Iterator<Item = &SavedRoom> {
        self.nominator.saved_rooms().iter().filter(|saved| !self.may_use(saved))
    }

    fn may_use(&self, saved: &SavedRoom) -> bool {
        match &self.cycle.scope {
            Some(scope) if saved.yields_to(&scope.group.name, scope.seniority) => true,
            Some(scope) if scope.starts_later => false,
            _ => saved.admits(self.pod(), self.now()),
        }
    }

    /// Saved room shows nowhere else, so a node that is rejected for it says so.
    pub(super) fn name_saved_room(&self, node: NodeId, status: Status) -> Status {
        let name = self.cluster().node_at(node).name();
        match self.closed_rooms().find(|saved| !saved.pods_on(name).is_empty()) {
            Some(saved) => Status { reason: format!("node(s) had their room saved for {}", saved.group()), ..status },
            None => status,
        }
    }

    /// [`nominated_to`](Self::nominated_to) for every node that has any.
    pub fn nominated_pods(&self) -> FxHashMap<NodeId, Vec<PodId>> {
        let nodes = self.nominator.nodes().filter_map(|name| self.cluster().node(name));
        self.nominated_to_each(nodes.map(|node| node.id()))
    }

    /// The same for these nodes at least. It goes through them or the nominated ones, whichever are fewer.
    pub(super) fn nominated_among(&self, nodes: &[NodeId]) -> FxHashMap<NodeId, Vec<PodId>> {
        if self.nominator.nodes().nth(nodes.len()).is_some() {
            self.nominated_to_each(nodes.iter().copied())
        } else {
            self.nominated_pods()
        }
    }

    fn nominated_to_each(&self, nodes: impl Iterator<Item = NodeId>) -> FxHashMap<NodeId, Vec<PodId>> {
        nodes.map(|node| (node, self.nominated_to(node))).filter(|(_, pods)| !pods.is_empty()).collect()
    }
}
