//! The pods that keep a pod out wherever they run, as a PreFilter plugin has named them.

use std::cmp::Reverse;

use berth_abi::{NodeId, PodId};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::broken_quorum::broken_by;
use super::budgets::Budgets;
use super::eligibility::may_preempt;
use super::leavers::Leavers;
use super::victim_choice::{PotentialVictim, may_have_victims, potential_victims};
use super::victims::mark_budget_violations;
use crate::framework::{Environment, Framework, Status};

/// A blocker that the pod may evict.
pub(crate) struct Blocker(PotentialVictim);

impl Blocker {
    /// The blocker, with the rest of its quorum if that breaks. Nobody, if the blocker has been set aside already.
    pub fn leavers(&self, preemptor: PodId, env: &Environment) -> Leavers {
        let is_placed = |pod: &PodId| env.cache.state_of(*pod).is_placed();
        if !is_placed(&self.0.pod) {
            return Leavers::default();
        }
        let mut victims = vec![self.0.clone()];
        let broken = broken_by(&victims, env.cluster().pod_at(preemptor), env);
        let peers = broken.iter().flat_map(|quorum| &quorum.peers).copied();
        victims.extend(peers.filter(|peer| *peer != self.0.pod && is_placed(peer)).map(PotentialVictim::new));
        Leavers::new(&victims, broken)
    }
}

/// The cycle's blockers that its pod may evict, the cheapest first.
pub(crate) fn evictable_blockers(framework: &mut Framework) -> Result<Vec<Blocker>, Status> {
    let named = framework.cycle().blockers();
    let nodes = named.iter().filter_map(|pod| framework.cluster().pod_at(*pod).node());
    let nodes = Vec::from_iter(nodes.map(|node| node.id()).unique());
    let named = FxHashSet::from_iter(named.iter().copied());
    let mut victims = Vec::new();
    for node in nodes {
        victims.extend(victims_on(framework, node)?.into_iter().filter(|victim| named.contains(&victim.pod)));
    }

    let cache = &framework.env().cache;
    let cost = |victim: &PotentialVictim| {
        let pod = cache.cluster().pod_at(victim.pod);
        let rank = (pod.priority(), victim.quorum.is_some(), Reverse(pod.started_at().or(pod.placed_at())));
        (!cache.is_leaving(pod), victim.refusals, victim.violates_budget, victim.reluctance, rank)
    };
    victims.sort_by_cached_key(cost);
    mark_budget_violations(&mut victims, &mut Budgets::default(), cache.cluster());
    victims.sort_by_cached_key(cost);
    Ok(victims.into_iter().map(Blocker).collect())
}

/// The node's pods that the cycle's pod may evict.
pub(crate) fn evictable_pods(framework: &mut Framework, node: NodeId) -> Result<Vec<PodId>, Status> {
    Ok(victims_on(framework, node)?.into_iter().map(|victim| victim.pod).collect())
}

fn victims_on(framework: &mut Framework, node: NodeId) -> Result<Vec<PotentialVictim>, Status> {
    if !may_preempt(framework) || !may_have_victims(framework, node) {
        return Ok(Vec::new());
    }
    potential_victims(framework, node)
}
