//! TaintToleration. Nodes share a few sets of taints, so a pod is judged once per set.

use std::cell::OnceCell;
use std::rc::Rc;

use berth_sdk::{
    Cluster, Cycle, Events, Node, Nodes, Plugin, Pod, Reuse, Signature, Status, TaintEffect, normalize, plugin,
};
use rustc_hash::FxHashMap;

use crate::per_generation::PerGeneration;

/// Rejects nodes whose taints the pod does not tolerate, and avoids those that only ask it to.
#[derive(Default)]
pub struct TaintToleration {
    sets: PerGeneration<Rc<TaintSets>>,
}

/// Whether the node has a taint that keeps the pod off.
pub fn repels(node: Node, pod: Pod) -> bool {
    node.taints().iter().any(|taint| taint.effect() != TaintEffect::PreferNoSchedule && !pod.tolerates(taint))
}

#[derive(Default)]
struct TaintSets {
    sets: Vec<Vec<(String, String, TaintEffect)>>,
    /// An untainted node's number is past the last set.
    by_node: Vec<u32>,
}

impl TaintSets {
    fn new(cluster: Cluster) -> Self {
        let (mut sets, mut by_node) = (Vec::new(), vec![u32::MAX; cluster.node_indexes()]);
        let mut numbers = FxHashMap::default();
        for node in cluster.nodes().filter(|node| !node.taints().is_empty()) {
            let taints = Vec::from_iter(node.taints().iter().map(|taint| (taint.key(), taint.value(), taint.effect())));
            let number = *numbers.entry(taints).or_insert_with_key(|taints| {
                sets.push(taints.iter().map(|&(key, value, effect)| (key.into(), value.into(), effect)).collect());
                sets.len() as u32 - 1
            });
            if let Some(cell) = by_node.get_mut(node.index()) {
                *cell = number;
            }
        }
        Self { sets, by_node }
    }
}

/// How many taints of each set the pod does not tolerate.
#[derive(Clone)]
pub struct Untolerated {
    sets: Rc<TaintSets>,
    /// Empty if all would be 0.
    counts: Rc<[u32]>,
}

impl Untolerated {
    #[inline]
    fn on(&self, node: Node) -> u32 {
        if self.counts.is_empty() {
            return 0;
        }
        self.sets.by_node.get(node.index()).and_then(|set| self.counts.get(*set as usize)).copied().unwrap_or(0)
    }
}

/// Filled on first use, since a profile may leave PreFilter or PreScore out.
#[derive(Clone, Default)]
pub struct State {
    required: OnceCell<Untolerated>,
    preferred: OnceCell<Untolerated>,
}

impl TaintToleration {
    fn untolerated(&self, cycle: &Cycle, preferred: bool) -> Untolerated {
        let (cluster, tolerations) = (cycle.cluster(), cycle.pod().tolerations());
        let sets = self.sets.get(cluster, || Rc::new(TaintSets::new(cluster))).clone();
        let counts = |(key, value, effect): &&(String, String, TaintEffect)| {
            (*effect == TaintEffect::PreferNoSchedule) == preferred
                && !tolerations.iter().any(|toleration| toleration.tolerates(key, value, *effect))
        };
        let counts: Rc<[u32]> = sets.sets.iter().map(|set| set.iter().filter(counts).count() as u32).collect();
        Untolerated { counts: if counts.iter().all(|count| *count == 0) { Rc::default() } else { counts }, sets }
    }
}

#[plugin(library)]
impl Plugin for TaintToleration {
    type State = State;
    const EVENTS: Events = Events::NODE_ADDED.union(Events::NODE_TAINTS);

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        let untolerated = state.required.get_or_init(|| self.untolerated(cycle, false));
        if untolerated.counts.is_empty() { Status::SKIP } else { Status::SUCCESS }
    }

    #[inline]
    fn filter(&self, cycle: &Cycle, state: &State, node: Node) -> Status {
        if state.required.get_or_init(|| self.untolerated(cycle, false)).on(node) > 0 {
            return Status::unresolvable("node(s) had untolerated taint(s)");
        }
        Status::SUCCESS
    }

    fn sign(&self, cycle: &Cycle, state: &mut State, signature: &mut Signature) -> Reuse {
        let required = state.required.get_or_init(|| self.untolerated(cycle, false));
        let preferred = state.preferred.get_or_init(|| self.untolerated(cycle, true));
        signature.add((&required.counts, &preferred.counts));
        if preferred.counts.is_empty() { Reuse::PerNode } else { Reuse::ScorePerGroup }
    }

    fn node_group(&self, _: &Cycle, state: &State, node: Node) -> i32 {
        state.preferred.get().map_or(0, |preferred| preferred.on(node) as i32)
    }

    fn pre_score(&self, cycle: &Cycle, state: &mut State, _: Nodes) -> Status {
        state.preferred.get_or_init(|| self.untolerated(cycle, true));
        Status::SUCCESS
    }

    #[inline]
    fn score(&self, cycle: &Cycle, state: &State, node: Node) -> Result<i64, Status> {
        Ok(state.preferred.get_or_init(|| self.untolerated(cycle, true)).on(node).into())
    }

    fn normalize_score(&self, _: &Cycle, state: &State, _: Nodes, scores: &mut [i64]) -> Status {
        match state.preferred.get() {
            Some(untolerated) if untolerated.counts.is_empty() => scores.fill(berth_sdk::MAX_NODE_SCORE),
            _ => normalize(scores, true),
        }
        Status::SUCCESS
    }
}
