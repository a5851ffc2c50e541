//! The holds that one pod must respect.

use berth_abi::victim::SYSTEM_CRITICAL_PRIORITY;
use berth_abi::{Cluster, NodeId, Pod, PodId};
use rustc_hash::FxHashMap;

use super::owner::Holds;
use super::promises::Promise;
use super::saved_room::SavedRoom;
use crate::clock::Millis;
use crate::pod_group::Scope;

/// The holds as one pod sees them.
#[derive(Clone, Copy)]
pub(crate) struct HeldRoom<'a> {
    pub holds: &'a Holds,
    pub cluster: Cluster<'a>,
    pub pod: Pod<'a>,
    /// `None` unless the pod is tried as a member of a group.
    pub scope: Option<&'a Scope>,
    /// A plugin says that the pod is owed room.
    pub uses_saved_room: bool,
    pub now: Millis,
}

impl<'a> HeldRoom<'a> {
    /// Where room is held for this pod.
    pub fn own_node(self) -> Option<NodeId> {
        let name = self.holds.held_node(self.pod.id())?;
        Some(self.cluster.node(name)?.id())
    }

    /// The other pods whose room on the node this pod must leave free.
    pub fn pods_on(self, node: NodeId) -> Vec<PodId> {
        let name = self.cluster.node_at(node).name();
        let nominees = self.holds.nominees_on(name).filter(|nominee| self.must_respect(*nominee));
        let mut pods = Vec::from_iter(nominees);
        pods.extend(self.closed_rooms().flat_map(|saved| saved.pods_on(name)));
        if self.pod.priority() < SYSTEM_CRITICAL_PRIORITY {
            for other in self.holds.destinations().against(self.pod.id(), name, self.cluster) {
                let is_sibling = self.scope.is_some_and(|scope| scope.group.has_member(other));
                if !is_sibling && !pods.contains(&other) {
                    pods.push(other);
                }
            }
        }
        pods
    }

    /// Whether the pod may use room that its equals may not.
    pub fn is_privileged(self) -> bool {
        self.uses_saved_room && self.holds.saved_rooms().next().is_some()
    }

    /// The promises that this pod must help to keep. A pod that has preempted has made its own room.
    pub fn promises(self) -> impl Iterator<Item = &'a Promise> {
        self.holds.promises().filter(move |promise| {
            let is_own = self.scope.is_some_and(|scope| scope.group.name == promise.group);
            let is_exempt = is_own || self.uses_saved_room || self.own_node().is_some();
            !is_exempt && self.pod.priority() <= promise.priority
        })
    }

    /// The group that has saved room on the node which this pod may not use.
    pub fn saving_group_on(self, node: NodeId) -> Option<&'a str> {
        let name = self.cluster.node_at(node).name();
        self.closed_rooms().find(|saved| !saved.pods_on(name).is_empty()).map(SavedRoom::group)
    }

    /// [`pods_on`](Self::pods_on) for every node that has any.
    pub fn by_node(self) -> FxHashMap<NodeId, Vec<PodId>> {
        let nodes = self.holds.nodes().filter_map(|name| self.cluster.node(name));
        self.on_each(nodes.map(|node| node.id()))
    }

    /// As [`by_node`](Self::by_node), for these nodes at least. It walks them or the held nodes, whichever are fewer.
    pub fn among(self, nodes: &[NodeId]) -> FxHashMap<NodeId, Vec<PodId>> {
        let are_more_held = self.holds.nodes().nth(nodes.len()).is_some();
        if are_more_held { self.on_each(nodes.iter().copied()) } else { self.by_node() }
    }

    fn on_each(self, nodes: impl Iterator<Item = NodeId>) -> FxHashMap<NodeId, Vec<PodId>> {
        nodes.map(|node| (node, self.pods_on(node))).filter(|(_, pods)| !pods.is_empty()).collect()
    }

    fn must_respect(self, nominee: PodId) -> bool {
        let other = self.cluster.pod_at(nominee);
        let is_firm = self.holds.is_firm(nominee) && self.pod.priority() < SYSTEM_CRITICAL_PRIORITY;
        let is_sibling = self.scope.is_some_and(|scope| scope.group.has_member(nominee));
        other.uid() != self.pod.uid() && !is_sibling && (is_firm || other.priority() >= self.pod.priority())
    }

    /// The saved room that this pod may not use.
    fn closed_rooms(self) -> impl Iterator<Item = &'a SavedRoom> {
        self.holds.saved_rooms().filter(move |saved| !self.may_use(saved))
    }

    fn may_use(self, saved: &SavedRoom) -> bool {
        match self.scope {
            Some(scope) if saved.yields_to(&scope.group.name, scope.seniority) => true,
            Some(scope) if scope.starts_later => false,
            _ => saved.admits(self.pod, self.uses_saved_room, self.now),
        }
    }
}
