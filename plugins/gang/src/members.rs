//! A gang's pods, by where they stand.

use berth_sdk::{Cluster, Group, Phase, Pod, PodState};
use rustc_hash::FxHashSet;

use crate::pod_group::Name;

pub struct Members<'a> {
    /// The members with no node and no scheduling gate. The pod being placed is the first.
    pub pending: Vec<Pod<'a>>,
    /// The members that have a node and are not being evicted.
    pub placed: Vec<Pod<'a>>,
}

impl<'a> Members<'a> {
    pub fn new(name: Name<'a>, own: Pod<'a>, cluster: Cluster<'a>) -> Self {
        let mut members = Self { pending: vec![own], placed: Vec::new() };
        let victims = FxHashSet::from_iter(cluster.preempted_pods().map(|pod| pod.uid()));
        for pod in name.pods(cluster).into_iter().filter(|pod| pod.uid() != own.uid()) {
            if pod.state() == PodState::Pending && pod.scheduling_gates().len() == 0 {
                members.pending.push(pod);
            } else if pod.state().is_placed() && !victims.contains(pod.uid()) {
                members.placed.push(pod);
            }
        }
        members.pending.truncate(Group::MAX_MEMBERS);
        members
    }

    /// Those that `is_wanted`. The pod being placed may not be among them.
    pub fn only(&self, is_wanted: impl Fn(&Pod) -> bool) -> Self {
        let wanted = |pods: &[Pod<'a>]| pods.iter().copied().filter(&is_wanted).collect();
        Self { pending: wanted(&self.pending), placed: wanted(&self.placed) }
    }

    /// As many as a group may list, the pending ones first.
    pub fn listed(&self) -> Vec<Pod<'a>> {
        self.pending.iter().chain(&self.placed).take(Group::MAX_MEMBERS).copied().collect()
    }

    /// How many members have succeeded. An earlier run under the same PodGroup does not count: its pods have another
    /// owner than every live member, and are older than all.
    pub fn count_succeeded(&self, name: Name<'a>, cluster: Cluster<'a>) -> usize {
        let finished = cluster.nodes().flat_map(|node| node.finished_pods());
        let mut succeeded =
            finished.filter(|pod| pod.phase() == Phase::Succeeded && Name::of(*pod) == Some(name)).peekable();
        if succeeded.peek().is_none() {
            return 0;
        }
        let owner_of = |pod: &Pod<'a>| pod.owner().map(|owner| (owner.kind(), owner.name()));
        let live = self.pending.iter().chain(&self.placed);
        let owners = FxHashSet::from_iter(live.clone().map(owner_of));
        let start = live.map(Pod::created_at).min().unwrap_or(0);
        succeeded.filter(|pod| owners.contains(&owner_of(pod)) || pod.created_at() >= start).count()
    }
}
