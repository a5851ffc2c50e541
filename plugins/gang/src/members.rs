//! A gang's pods, by where they stand.

use berth_sdk::{Cluster, Group, Pod, PodState, Value};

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
        let victims = rustc_hash::FxHashSet::from_iter(cluster.preempted_pods().map(|pod| pod.uid()));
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

    /// As many as a group may list, the pending ones first.
    pub fn listed(&self) -> Vec<Pod<'a>> {
        self.pending.iter().chain(&self.placed).take(Group::MAX_MEMBERS).copied().collect()
    }

    /// Whether the cluster's free room, with what members hold or could take by eviction, adds up to `minResources`.
    pub fn check_resources(&self, min_resources: Value, cluster: Cluster) -> Result<(), String> {
        let own = self.pending[0];
        let is_evictable = |pod: &Pod| own.may_preempt() && pod.priority() < own.priority();
        for (name, amount) in min_resources.fields() {
            let amount = amount
                .as_quantity()
                .ok_or_else(|| format!("is invalid: spec.minResources.{name} is not a quantity"))?;
            let mut missing = if name == "cpu" { amount.millis() } else { amount.units() };
            let free =
                cluster.nodes().map(|node| node.allocatable().get(name).saturating_sub(node.requested().get(name)));
            let evictable = cluster.nodes().flat_map(|node| node.pods()).filter(is_evictable);
            let others = self.placed.iter().copied().chain(evictable).map(|pod| pod.requests().get(name));
            let mut amounts = free.chain(others);
            while missing > 0 {
                let short = || format!("needs more {name} than the cluster has free (minResources)");
                missing -= amounts.next().ok_or_else(short)?.max(0);
            }
        }
        Ok(())
    }
}
