//! The room that moves need: for each replacement, and for the pending pods that room is being made for.

use berth_abi::{Cluster, PodId};

struct Destination {
    /// The pod that the room was first held for. For a move, it is a stand-in.
    holder: PodId,
    /// The pod that is to take the room, once it exists.
    heir: Option<PodId>,
    node: String,
    /// The heir fits only once the pod that it replaces has gone.
    is_closed: bool,
}

impl Destination {
    fn is_for_move(&self) -> bool {
        self.heir != Some(self.holder)
    }

    fn is_for(&self, pod: PodId) -> bool {
        self.holder == pod || self.heir == Some(pod)
    }

    /// The pod that counts against the node. `None` once the heir is placed, and so counts by itself.
    fn occupant(&self, cluster: Cluster) -> Option<PodId> {
        Some(self.heir.unwrap_or(self.holder)).filter(|pod| !cluster.pod_at(*pod).state().is_placed())
    }
}

/// There are few, since few moves are under way at once.
#[derive(Default)]
pub(crate) struct Destinations(Vec<Destination>);

impl Destinations {
    pub fn hold_for_move(&mut self, stand_in: PodId, node: &str) {
        self.0.push(Destination { holder: stand_in, heir: None, node: node.into(), is_closed: false });
    }

    pub fn hold_for_applicant(&mut self, pod: PodId, node: &str) {
        self.0.push(Destination { holder: pod, heir: Some(pod), node: node.into(), is_closed: false });
    }

    /// While a move's destination is closed, the replacement is not tried, so that it goes nowhere else.
    pub fn set_closed(&mut self, stand_in: PodId, is_closed: bool) {
        if let Some(destination) = self.0.iter_mut().find(|destination| destination.holder == stand_in) {
            destination.is_closed = is_closed;
        }
    }

    pub fn is_closed_to(&self, pod: PodId) -> bool {
        self.0.iter().any(|destination| destination.is_closed && destination.heir == Some(pod))
    }

    /// Gives the earlier heir.
    pub(super) fn set_heir(&mut self, holder: PodId, heir: Option<PodId>) -> Option<PodId> {
        let destination = self.0.iter_mut().find(|destination| destination.holder == holder)?;
        std::mem::replace(&mut destination.heir, heir)
    }

    /// Gives the heir.
    pub(super) fn release(&mut self, holder: PodId) -> Option<PodId> {
        let position = self.0.iter().position(|destination| destination.holder == holder)?;
        self.0.remove(position).heir
    }

    pub fn node_of(&self, pod: PodId) -> Option<&str> {
        Some(&self.0.iter().find(|destination| destination.is_for(pod))?.node)
    }

    pub(super) fn is_replacement(&self, pod: PodId) -> bool {
        self.0.iter().any(|destination| destination.is_for_move() && destination.heir == Some(pod))
    }

    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|destination| destination.node.as_str())
    }

    /// The pods whose room on the node this pod must leave free. Room that is being made for a pending pod may be used
    /// by a pod of higher priority, and by a pod that moves, since the plan has allowed for that.
    pub fn against<'a>(&'a self, pod: PodId, node: &'a str, cluster: Cluster<'a>) -> impl Iterator<Item = PodId> + 'a {
        let is_moving = self.0.iter().any(|destination| destination.is_for_move() && destination.is_for(pod));
        let may_use = move |it: &Destination| {
            let outranks = || cluster.pod_at(pod).priority() > cluster.pod_at(it.holder).priority();
            it.is_for(pod) || (!it.is_for_move() && (is_moving || outranks()))
        };
        self.0.iter().filter(move |it| it.node == node && !may_use(it)).filter_map(move |it| it.occupant(cluster))
    }

    pub fn occupants_of<'a>(&'a self, node: &'a str, cluster: Cluster<'a>) -> impl Iterator<Item = PodId> + 'a {
        self.0.iter().filter(move |destination| destination.node == node).filter_map(move |it| it.occupant(cluster))
    }
}
