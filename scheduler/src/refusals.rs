//! What the API server has refused, so that Berth tries something else.

use berth_abi::{Cluster, NodeId, PodId};
use rustc_hash::FxHashMap;

use crate::clock::Millis;

/// How long a pod is left alone after the first refusal to delete it. The time doubles with each further refusal.
const FIRST_RESPITE: Millis = 30_000;
const MAX_DOUBLINGS: u32 = 4;

struct RefusedEviction {
    count: u32,
    respite_until: Millis,
}

#[derive(Default)]
pub(crate) struct Refusals {
    /// For each pod, how often a binding to each node has failed.
    bindings: FxHashMap<PodId, FxHashMap<String, u32>>,
    evictions: FxHashMap<PodId, RefusedEviction>,
}

impl Refusals {
    pub fn record_binding(&mut self, pod: PodId, node: &str) {
        *self.bindings.entry(pod).or_default().entry(node.into()).or_default() += 1;
    }

    pub fn has_refused_binding(&self, pod: PodId) -> bool {
        self.bindings.contains_key(&pod)
    }

    /// How often the pod's binding has failed, on any node.
    pub fn total_binding_count(&self, pod: PodId) -> u32 {
        self.bindings.get(&pod).map_or(0, |by_node| by_node.values().sum())
    }

    /// How often the pod's binding to the node has failed.
    pub fn binding_count(&self, pod: PodId, node: &str) -> u32 {
        self.bindings.get(&pod).and_then(|by_node| by_node.get(node)).copied().unwrap_or(0)
    }

    /// Keeps the nodes that have refused the pod least often. Some always stay, since the cause may have passed.
    pub fn prefer_unrefused(&self, pod: PodId, nodes: &mut Vec<NodeId>, cluster: Cluster) {
        if !self.has_refused_binding(pod) {
            return;
        }
        let count = |node: &NodeId| self.binding_count(pod, cluster.node_at(*node).name());
        let least = nodes.iter().map(count).min();
        nodes.retain(|node| Some(count(node)) == least);
    }

    pub fn record_eviction(&mut self, victim: PodId, now: Millis) {
        let earlier = self.eviction_count(victim);
        let respite_until = now + (FIRST_RESPITE << earlier.min(MAX_DOUBLINGS));
        self.evictions.insert(victim, RefusedEviction { count: earlier.saturating_add(1), respite_until });
    }

    pub fn has_refused_evictions(&self) -> bool {
        !self.evictions.is_empty()
    }

    /// How often the pod's deletion has been refused.
    pub fn eviction_count(&self, victim: PodId) -> u32 {
        self.evictions.get(&victim).map_or(0, |refused| refused.count)
    }

    /// For how much longer the pod is no victim at all, so that other victims are not evicted in vain beside it.
    pub fn respite_of(&self, victim: PodId, now: Millis) -> Option<Millis> {
        Some(self.evictions.get(&victim)?.respite_until - now).filter(|left| *left > 0)
    }

    /// The pod has been bound.
    pub fn forget_bindings(&mut self, pod: PodId) {
        self.bindings.remove(&pod);
    }

    /// The pod has been deleted.
    pub fn forget_evictions(&mut self, pod: PodId) {
        self.evictions.remove(&pod);
    }
}
