//! A gang's pods, by where they stand.

use std::collections::BTreeMap;

use berth_sdk::{Cluster, Group, Pod, PodState};
use rustc_hash::FxHashSet;

use crate::pod_group::Name;

#[derive(Default)]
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

    pub fn all(&self) -> impl Iterator<Item = Pod<'a>> + Clone {
        self.pending.iter().chain(&self.placed).copied()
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
