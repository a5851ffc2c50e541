//! The plugin's hooks.

use std::cell::OnceCell;

use berth_sdk::{Cycle, Events, Kind, Node, Nodes, Plugin, Pod, Reuse, Signature, Status, plugin};

use super::constraints::{Args, Defaults, SELECTING_KINDS};
use super::filtering::Limits;
use super::scoring::{Crowding, normalize};
use crate::domains::DomainCache;
use crate::grouping::Grouping;

/// Spreads pods over zones, nodes or other domains.
pub struct PodTopologySpread {
    defaults: Defaults,
    domains: DomainCache,
}

#[derive(Clone, Default)]
pub struct State {
    limits: Option<Limits>,
    /// What Sign has counted, for PreScore to take.
    unweighed: OnceCell<Option<Crowding>>,
    crowding: Option<Crowding>,
    grouping: Grouping,
}

impl PodTopologySpread {
    /// `None` if the pod has no `ScheduleAnyway` constraint.
    fn count_crowding(&self, cycle: &Cycle) -> Option<Crowding> {
        let constraints = self.defaults.constraints(cycle, false);
        if constraints.is_empty() {
            return None;
        }
        // The system defaults must still spread over nodes in a cluster that has no zones.
        let needs_every_label = !self.defaults.is_system || !cycle.pod().spread_constraints().is_empty();
        Some(Crowding::new(cycle, &constraints, needs_every_label, &self.domains))
    }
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
        if let Some(limits) = &mut state.limits {
            limits.change(cycle, pod, node, 1);
        }
        Status::SUCCESS
    }

    fn remove_pod(&self, cycle: &Cycle, state: &mut State, pod: Pod, node: Node) -> Status {
        if let Some(limits) = &mut state.limits {
            limits.change(cycle, pod, node, -1);
        }
        Status::SUCCESS
    }

    fn sign(&self, cycle: &Cycle, state: &mut State, signature: &mut Signature) -> Reuse {
        let crowding = state.unweighed.get_or_init(|| self.count_crowding(cycle));
        if state.limits.is_none() && crowding.is_none() {
            return Reuse::PerNode;
        }
        let required = state.limits.iter().flat_map(Limits::counts);
        let preferred = crowding.iter().flat_map(Crowding::counts);
        state.grouping.sign(required.chain(preferred), signature)
    }

    fn node_group(&self, _: &Cycle, state: &State, node: Node) -> i32 {
        state.grouping.group_of(node)
    }

    fn pre_score(&self, cycle: &Cycle, state: &mut State, nodes: Nodes) -> Status {
        state.crowding = state.unweighed.take().unwrap_or_else(|| self.count_crowding(cycle));
        let Some(crowding) = &mut state.crowding else { return Status::SKIP };
        crowding.weigh(nodes);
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
        normalize(scores);
        Status::SUCCESS
    }
}
