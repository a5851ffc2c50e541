//! A gang's pods, by where they stand.

use std::collections::BTreeMap;

use berth_sdk::{Cluster, GangName, Group, Pod, PodState};
use rustc_hash::FxHashSet;

/// The gang's pods that are neither finished nor terminating.
pub fn live_pods<'a>(gang: GangName, cluster: Cluster<'a>) -> Vec<Pod<'a>> {
    cluster.pods_in_gang(gang).filter(|pod| !pod.is_terminating()).collect()
}

#[derive(Default)]
pub struct Members<'a> {
    /// The members with no node and no scheduling gate. The pod being placed is the first.
    pub pending: Vec<Pod<'a>>,
    /// The members that have a node and are not being evicted.
    pub placed: Vec<Pod<'a>>,
}

impl<'a> Members<'a> {
    pub fn new(gang: GangName, own: Pod<'a>, cluster: Cluster<'a>) -> Self {
        let mut members = Self { pending: vec![own], placed: Vec::new() };
        let victims = FxHashSet::from_iter(cluster.preempted_pods().map(|pod| pod.uid()));
        for pod in live_pods(gang, cluster).into_iter().filter(|pod| pod.uid() != own.uid()) {
            if pod.state() == PodState::Pending && pod.scheduling_gates().len() == 0 {
                members.pending.push(pod);
            } else if pod.state().is_placed() && !victims.contains(pod.uid()) {
                members.placed.push(pod);
            }
        }
        members.pending.truncate(Group::MAX_MEMBERS);
        members
    }

    pub fn all(&self) -> impl Iterator<Item = Pod<'a>> + Clone {
        self.pending.iter().chain(&self.placed).copied()
    }

    /// Whether no pending member stands for an index below a placed one's, as the replacement of most would.
    pub fn lacks_only_last_indexes(&self) -> bool {
        let index_of = |pod: &Pod| pod.label("apps.kubernetes.io/pod-index")?.parse::<u32>().ok();
        let last_placed = self.placed.iter().filter_map(index_of).max();
        self.pending.iter().filter_map(index_of).all(|index| Some(index) > last_placed)
    }

    /// The members with each key, in the order that they have here.
    pub fn grouped_by<K: Ord>(&self, key_of: impl Fn(Pod<'a>) -> K) -> BTreeMap<K, Self> {
        let mut groups = BTreeMap::<K, Self>::new();
        for &pod in &self.pending {
            groups.entry(key_of(pod)).or_default().pending.push(pod);
        }
        for &pod in &self.placed {
            groups.entry(key_of(pod)).or_default().placed.push(pod);
        }
        groups
    }

    /// As many as a group may list, the pending ones first.
    pub fn listed(&self) -> Vec<Pod<'a>> {
        self.all().take(Group::MAX_MEMBERS).collect()
    }
}
