//! The plugin's hooks.

use std::cell::OnceCell;

use berth_sdk::{
    AffinityKind, AffinityTerm, Cycle, Events, Kind, MAX_NODE_SCORE, Node, Nodes, Plugin, Pod, Reuse, Signature,
    Status, plugin,
};
use serde::Deserialize;

use super::filtering::Neighbours;
use super::terms::{NAMESPACE, Sums, Topology, covers};
use crate::args::{check_range, nullable};
use crate::arithmetic::{bounds, truncate};
use crate::domains::DomainCache;
use crate::grouping::Grouping;

/// Honours the pod's affinity and anti-affinity to other pods, and theirs to it.
pub struct InterPodAffinity {
    hard_weight: i64,
    needs_own_preference: bool,
    domains: DomainCache,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Args {
    hard_pod_affinity_weight: Option<i64>,
    #[serde(deserialize_with = "nullable")]
    ignore_preferred_terms_of_existing_pods: bool,
}

#[derive(Clone, Default)]
pub struct State {
    neighbours: Option<Neighbours>,
    /// Filled on first use, since a profile may leave PreScore out.
    weights: OnceCell<Sums>,
    grouping: Grouping,
}

/// The weight of a preferred term, negative for anti-affinity.
fn preference(term: &AffinityTerm) -> Option<i64> {
    match term.kind() {
        AffinityKind::PreferredAffinity => Some(term.weight().into()),
        AffinityKind::PreferredAntiAffinity => Some(-i64::from(term.weight())),
        _ => None,
    }
}

#[cold]
fn no_pre_filter() -> Status {
    Status::error("InterPodAffinity's Filter needs its PreFilter, which the profile disables")
}

impl InterPodAffinity {
    fn topology<'a>(&'a self, cycle: &Cycle<'a>) -> Topology<'a> {
        Topology { cluster: cycle.cluster(), cache: &self.domains }
    }

    fn weights(&self, cycle: &Cycle) -> Sums {
        let (pod, topology, mut sums) = (cycle.pod(), self.topology(cycle), Sums::default());
        let mut own = pod.affinity_terms().iter().filter_map(|term| Some((term, preference(term)?))).peekable();
        // Despite its name, the setting has no effect on a pod with preferences of its own.
        if self.needs_own_preference && own.peek().is_none() {
            return sums;
        }
        own.for_each(|(term, weight)| sums.add_selected(topology, term, weight));
        for (term, placements) in topology.cluster.terms_selecting(pod.labels()) {
            let is_hard = term.kind() == AffinityKind::RequiredAffinity && self.hard_weight > 0;
            if let Some(weight) = if is_hard { Some(self.hard_weight) } else { preference(term) }
                && covers(topology.cluster, term, pod.namespace())
            {
                sums.add(topology, term.topology_key(), weight, placements);
            }
        }
        sums
    }

    fn change(&self, cycle: &Cycle, state: &mut State, other: Pod, node: Node, amount: i64) -> Status {
        if let Some(neighbours) = &mut state.neighbours {
            neighbours.change(self.topology(cycle), cycle.pod(), other, node, amount);
        }
        Status::SUCCESS
    }
}

#[plugin(library)]
impl Plugin for InterPodAffinity {
    type Config = Args;
    type State = State;
    const READS: &'static [Kind<'static>] = &[NAMESPACE];
    const EVENTS: Events = Events::NODE_ADDED
        .union(Events::NODE_DELETED)
        .union(Events::NODE_LABELS)
        .union(Events::POD_PLACED)
        .union(Events::POD_CHANGED)
        .union(Events::POD_REMOVED);

    fn new(args: Args) -> Result<Self, String> {
        let hard_weight = args.hard_pod_affinity_weight.unwrap_or(1);
        check_range("hardPodAffinityWeight", hard_weight, 0..=100)?;
        let needs_own_preference = args.ignore_preferred_terms_of_existing_pods;
        Ok(Self { hard_weight, needs_own_preference, domains: DomainCache::default() })
    }

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        state.neighbours = Neighbours::new(self.topology(cycle), cycle.pod());
        if state.neighbours.is_some() { Status::SUCCESS } else { Status::SKIP }
    }

    #[inline]
    fn filter(&self, _: &Cycle, state: &State, node: Node) -> Status {
        state.neighbours.as_ref().map_or_else(no_pre_filter, |neighbours| neighbours.filter(node))
    }

    fn add_pod(&self, cycle: &Cycle, state: &mut State, pod: Pod, node: Node) -> Status {
        self.change(cycle, state, pod, node, 1)
    }

    fn remove_pod(&self, cycle: &Cycle, state: &mut State, pod: Pod, node: Node) -> Status {
        self.change(cycle, state, pod, node, -1)
    }

    fn sign(&self, cycle: &Cycle, state: &mut State, signature: &mut Signature) -> Reuse {
        let weights = state.weights.get_or_init(|| self.weights(cycle));
        if state.neighbours.is_none() && weights.is_empty() {
            return Reuse::PerNode;
        }
        let required = state.neighbours.iter().flat_map(Neighbours::counts);
        state.grouping.sign(required.chain(weights.counts()), signature)
    }

    fn node_group(&self, _: &Cycle, state: &State, node: Node) -> i32 {
        state.grouping.group_of(node)
    }

    fn pre_score(&self, cycle: &Cycle, state: &mut State, _: Nodes) -> Status {
        if state.weights.get_or_init(|| self.weights(cycle)).is_empty() { Status::SKIP } else { Status::SUCCESS }
    }

    #[inline]
    fn score(&self, cycle: &Cycle, state: &State, node: Node) -> Result<i64, Status> {
        Ok(state.weights.get_or_init(|| self.weights(cycle)).around(node).fold(0, i64::saturating_add))
    }

    fn normalize_score(&self, _: &Cycle, _: &State, _: Nodes, scores: &mut [i64]) -> Status {
        let (lowest, highest) = bounds(scores.iter().copied());
        let range = highest.saturating_sub(lowest).max(1) as f64;
        for score in scores {
            // Dividing first, in floats, is what gives kube-scheduler's roundings.
            *score = truncate(MAX_NODE_SCORE as f64 * (score.saturating_sub(lowest) as f64 / range));
        }
        Status::SUCCESS
    }
}
