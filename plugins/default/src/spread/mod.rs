//! PodTopologySpread.

mod constraints;
mod filtering;
mod scoring;

use std::rc::Rc;

use berth_sdk::{Cycle, Events, Kind, Node, Nodes, Plugin, Pod, Status, plugin};

use self::constraints::{Args, Constraint, Defaults, SELECTING_KINDS};
use self::filtering::Limits;
use self::scoring::Crowding;
use crate::domains::{Counts, DomainCache, Domains, NO_DOMAIN};
use crate::node_affinity::Matcher;
use crate::selected_pods::for_each_selected;
use crate::taint_toleration::repels;

/// Spreads pods over zones, nodes or other domains.
pub struct PodTopologySpread {
    defaults: Defaults,
    domains: DomainCache,
}

#[derive(Clone, Default)]
pub struct State {
    limits: Option<Limits>,
    crowding: Option<Rc<Crowding>>,
}

/// Decides which nodes take part in a pod's spreading.
struct Inclusion {
    /// The labels that a node must have, less those that all have.
    labels: Vec<Rc<Domains>>,
    affinity: Matcher,
}

impl Inclusion {
    fn new(cycle: &Cycle, labels: &[Rc<Domains>]) -> Self {
        let labels = labels.iter().filter(|domains| !domains.is_complete).cloned().collect();
        Self { labels, affinity: Matcher::of_pod(cycle.cluster(), cycle.pod()) }
    }

    #[inline]
    fn has_labels(&self, node: Node) -> bool {
        self.labels.iter().all(|domains| domains.of(node) != NO_DOMAIN)
    }

    #[inline]
    fn includes(&self, constraint: &Constraint, pod: Pod, node: Node) -> bool {
        self.has_labels(node)
            && (!constraint.honors_node_affinity || self.affinity.matches(node))
            && !(constraint.honors_taints && repels(node, pod))
    }

    /// Whether it is plain, without looking, that every node with the constraint's label is included.
    fn includes_all(&self, constraint: &Constraint) -> bool {
        self.labels.iter().all(|domains| domains.key == constraint.topology_key)
            && (!constraint.honors_node_affinity || self.affinity.is_unrestricted())
            && !constraint.honors_taints
    }
}

/// Counts the pods that the constraint selects, each in the domain that `place` gives for its node.
fn count_pods(cycle: &Cycle, constraint: &Constraint, domains: &Rc<Domains>, place: impl Fn(Node) -> usize) -> Counts {
    let mut counts = Counts::new(domains.clone());
    // An empty selector matches every pod, yet kube-scheduler counts none for it.
    if let Some(selector) = constraint.selector.as_ref().filter(|selector| !selector.is_empty()) {
        for_each_selected(cycle.cluster(), selector, |group| {
            if !group.is_terminating() && group.namespace() == cycle.pod().namespace() {
                counts.extend(group.placements().map(|(node, pods)| (place(node), pods.into())));
            }
        });
    }
    counts
}

#[cold]
fn no_pre_filter() -> Status {
    Status::error("PodTopologySpread's Filter needs its PreFilter, which the profile disables")
}

#[plugin(library)]
impl Plugin for PodTopologySpread {
    type Config = Args;
    type State = State;
    const READS: &'static [Kind<'static>] = SELECTING_KINDS;
    const EVENTS: Events = Events::NODE_ADDED
        .union(Events::NODE_DELETED)
        .union(Events::NODE_LABELS)
        .union(Events::NODE_TAINTS)
        .union(Events::POD_PLACED)
        .union(Events::POD_CHANGED)
        .union(Events::POD_REMOVED);

    fn new(args: Args) -> Result<Self, String> {
        Ok(Self { defaults: Defaults::new(args)?, domains: DomainCache::default() })
    }

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        let constraints = self.defaults.constraints(cycle, true);
        if constraints.is_empty() {
            return Status::SKIP;
        }
        state.limits = Some(Limits::new(cycle, constraints, &self.domains));
        Status::SUCCESS
    }

    #[inline]
    fn filter(&self, _: &Cycle, state: &State, node: Node) -> Status {
        state.limits.as_ref().map_or_else(no_pre_filter, |limits| limits.filter(node))
    }

    fn add_pod(&self, cycle: &Cycle, state: &mut State, pod: Pod, node: Node) -> Status {
        state.limits.iter_mut().for_each(|limits| limits.change(cycle, pod, node, 1));
        Status::SUCCESS
    }

    fn remove_pod(&self, cycle: &Cycle, state: &mut State, pod: Pod, node: Node) -> Status {
        state.limits.iter_mut().for_each(|limits| limits.change(cycle, pod, node, -1));
        Status::SUCCESS
    }

    fn pre_score(&self, cycle: &Cycle, state: &mut State, nodes: Nodes) -> Status {
        let constraints = self.defaults.constraints(cycle, false);
        if constraints.is_empty() {
            return Status::SKIP;
        }
        // The system defaults must still spread over nodes in a cluster that has no zones.
        let needs_every_label = !self.defaults.is_system || !cycle.pod().spread_constraints().is_empty();
        state.crowding = Some(Rc::new(Crowding::new(cycle, &constraints, needs_every_label, nodes, &self.domains)));
        Status::SUCCESS
    }

    #[inline]
    fn score(&self, _: &Cycle, state: &State, node: Node) -> Result<i64, Status> {
        match &state.crowding {
            Some(crowding) => Ok(crowding.around(node)),
            None => Err(Status::error("PodTopologySpread's Score needs its PreScore, which the profile disables")),
        }
    }

    fn normalize_score(&self, _: &Cycle, _: &State, _: Nodes, scores: &mut [i64]) -> Status {
        scoring::normalize(scores);
        Status::SUCCESS
    }
}
