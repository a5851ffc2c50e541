//! Which pods must leave one node, and how that compares with other nodes.

use std::cmp::Reverse;

use berth_abi::{Cluster, Hook, NodeId, Pod, PodId};
use rustc_hash::FxHashSet;

use super::broken_quorum::{BrokenQuorum, broken_by};
use super::budgets::Budgets;
use super::leavers::Leavers;
use super::victim_choice::{PotentialVictim, potential_victims};
use crate::framework::dry_run::DryRun;
use crate::framework::{Framework, Status};

/// Higher priority first, then earlier start. A pod that has not started comes last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Importance {
    priority: Reverse<i32>,
    started_at: i64,
}

impl Importance {
    fn of(pod: Pod) -> Self {
        Self { priority: Reverse(pod.priority()), started_at: pod.started_at().unwrap_or(i64::MAX) }
    }
}

/// A node on which the pod fits once the victims are gone.
pub(super) struct Candidate {
    pub node: NodeId,
    /// Most important first; never empty. The peers of a broken quorum may be on other nodes.
    pub victims: Leavers,
    pub refusals: u64,
    pub budget_violations: usize,
    pub reluctance: u64,
}

/// The least is chosen. The fields are kube-scheduler's criteria in its order, and Berth's `refusals`,
/// `reluctance` and `broken_quorums`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    refusals: u64,
    budget_violations: usize,
    reluctance: u64,
    highest_priority: Option<i32>,
    broken_quorums: usize,
    sum_of_priorities: i64,
    victims: usize,
    earliest_start: Option<Reverse<i64>>,
}

impl Candidate {
    fn new(node: NodeId, victims: &[PotentialVictim], broken_quorums: Vec<BrokenQuorum>, cluster: Cluster) -> Self {
        let mut leavers = Leavers::new(victims, broken_quorums);
        leavers.pods.sort_by_cached_key(|pod| Importance::of(cluster.pod_at(*pod)));
        Self {
            node,
            victims: leavers,
            refusals: victims.iter().map(|victim| u64::from(victim.refusals)).sum(),
            budget_violations: victims.iter().filter(|victim| victim.violates_budget).count(),
            reluctance: victims.iter().map(|victim| u64::from(victim.reluctance)).sum(),
        }
    }

    pub fn cost(&self, framework: &Framework) -> Cost {
        let victims = self.victims.pods.iter().map(|pod| framework.cluster().pod_at(*pod));
        let victims = victims.filter(|pod| !costs_nothing(*pod, framework));
        let most_important = victims.clone().next().map(Importance::of);
        Cost {
            refusals: self.refusals,
            budget_violations: self.budget_violations,
            reluctance: self.reluctance,
            highest_priority: most_important.as_ref().map(|it| it.priority.0),
            broken_quorums: self.victims.broken_quorums.len(),
            // The offset keeps more victims from costing less when priorities are negative.
            sum_of_priorities: victims.clone().map(|pod| i64::from(pod.priority()) + (1 << 31)).sum(),
            victims: victims.count(),
            earliest_start: most_important.map(|it| Reverse(it.started_at)),
        }
    }
}

/// Whether the pod is leaving anyway. kube-scheduler takes no notice of that, so Berth does only where a plugin has a say.
fn costs_nothing(pod: Pod, framework: &Framework) -> bool {
    !framework.profile().at(Hook::ChooseVictims).is_empty() && framework.env().cache.is_leaving(pod)
}

/// What a dry run finds out about a node.
pub(super) enum NodeOutcome {
    Candidate(Candidate),
    /// The pod would not fit even with every pod of lower priority gone.
    Hopeless(Status),
    /// With them gone the pod would fit, but not beside the pods that are nominated to the node.
    Taken(Status),
    /// The pod fits with no victim, so it was not Filter that rejected it.
    NotHelpful,
    /// Plugins let no pod be evicted.
    NoVictims,
}

pub(super) fn try_node(framework: &mut Framework, node: NodeId, budgets: &mut Budgets) -> Result<NodeOutcome, Status> {
    let victims = victims_by_importance(framework, node)?;
    if victims.is_empty() {
        return Ok(NodeOutcome::NoVictims);
    }
    try_without(framework, node, victims, Some(budgets))
}

/// The pods that may be evicted from the node, the most important first.
pub(super) fn victims_by_importance(framework: &mut Framework, node: NodeId) -> Result<Vec<PotentialVictim>, Status> {
    let mut victims = potential_victims(framework, node)?;
    victims.sort_by_cached_key(|victim| Importance::of(framework.cluster().pod_at(victim.pod)));
    Ok(victims)
}

/// Removes all these pods, then reprieves as many as still let the pod fit: first the pods whose deletion has
/// been refused, then those that a budget protects, then those that plugins are reluctant to lose, and otherwise in their order.
pub(super) fn try_without(
    framework: &mut Framework,
    node: NodeId,
    victims: Vec<PotentialVictim>,
    budgets: Option<&mut Budgets>,
) -> Result<NodeOutcome, Status> {
    DryRun::with(framework, node, |run| select_victims(run, node, victims, budgets))
}

fn select_victims(
    run: &mut DryRun,
    node: NodeId,
    mut victims: Vec<PotentialVictim>,
    mut budgets: Option<&mut Budgets>,
) -> Result<NodeOutcome, Status> {
    run.remove_pods(&Vec::from_iter(victims.iter().map(|victim| victim.pod)))?;
    if let Some(status) = run.rejection()? {
        return Ok(NodeOutcome::Hopeless(status));
    }
    let nominated = run.framework().held_room().pods_on(node);
    if let Some(status) = run.rejection_beside(&nominated)? {
        return Ok(NodeOutcome::Taken(status));
    }

    if let Some(budgets) = budgets.as_deref_mut() {
        sort_for_reprieve(&mut victims, budgets, run.framework());
    }
    let mut victims = reprieve(run, victims, &nominated)?;
    if victims.is_empty() {
        return Ok(NodeOutcome::NotHelpful);
    }
    let mut broken = broken_by(&victims, run.framework().pod(), run.framework().env());
    if !broken.is_empty() {
        victims = add_peers(run, node, victims, &mut broken, &nominated)?;
        if let Some(budgets) = budgets {
            mark_budget_violations(&mut victims, budgets, run.framework().cluster());
        }
    }
    Ok(NodeOutcome::Candidate(Candidate::new(node, &victims, broken, run.framework().cluster())))
}

/// Puts back each removed pod beside which the preemptor still fits, and gives the others.
fn reprieve(
    run: &mut DryRun,
    removed: Vec<PotentialVictim>,
    nominated: &[PodId],
) -> Result<Vec<PotentialVictim>, Status> {
    let mut victims = Vec::new();
    for victim in removed {
        if !put_back(run, &[victim.pod], nominated)? {
            victims.push(victim);
        }
    }
    Ok(victims)
}

/// Puts these removed pods back together if the preemptor then still fits, and tells whether it did.
fn put_back(run: &mut DryRun, pods: &[PodId], nominated: &[PodId]) -> Result<bool, Status> {
    run.add_pods(pods)?;
    let still_fits = run.rejection()?.is_none() && run.rejection_beside(nominated)?.is_none();
    if !still_fits {
        run.remove_pods(pods)?;
    }
    Ok(still_fits)
}

/// Adds the rest of the broken quorums to the victims. Their room on this node may spare another victim, or a whole quorum.
fn add_peers(
    run: &mut DryRun,
    node: NodeId,
    victims: Vec<PotentialVictim>,
    broken: &mut Vec<BrokenQuorum>,
    nominated: &[PodId],
) -> Result<Vec<PotentialVictim>, Status> {
    let neighbours = FxHashSet::from_iter(run.framework().cluster().node_at(node).pods().map(|pod| pod.id()));
    let mut removed = FxHashSet::from_iter(victims.iter().map(|victim| victim.pod));
    let peers = broken.iter().flat_map(|quorum| &quorum.peers).copied();
    run.remove_pods(&Vec::from_iter(peers.filter(|peer| neighbours.contains(peer) && removed.insert(*peer))))?;

    let mut tried = FxHashSet::default();
    for victim in &victims {
        let quorum = broken.iter().position(|quorum| quorum.peers.contains(&victim.pod));
        let mut unit = quorum.map_or(vec![victim.pod], |position| broken[position].peers.clone());
        unit.retain(|pod| removed.contains(pod) && tried.insert(*pod));
        if unit.is_empty() || unit.len() == removed.len() || !put_back(run, &unit, nominated)? {
            continue;
        }
        removed.retain(|pod| !unit.contains(pod));
        if let Some(position) = quorum {
            broken.remove(position);
        }
    }

    let cluster = run.framework().cluster();
    let mut all = Vec::from_iter(victims.into_iter().filter(|victim| removed.contains(&victim.pod)));
    let mut listed = FxHashSet::from_iter(all.iter().map(|victim| victim.pod));
    let peers = broken.iter().flat_map(|quorum| &quorum.peers).copied();
    let further = peers.filter(|peer| cluster.pod_at(*peer).state().is_placed() && listed.insert(*peer));
    all.extend(further.map(PotentialVictim::new));
    Ok(all)
}

pub(super) fn mark_budget_violations(victims: &mut [PotentialVictim], budgets: &mut Budgets, cluster: Cluster) {
    let pods: Vec<Pod> = victims.iter().map(|victim| cluster.pod_at(victim.pod)).collect();
    for (victim, violates_budget) in victims.iter_mut().zip(budgets.violations(&pods, cluster)) {
        victim.violates_budget = violates_budget;
    }
}

fn sort_for_reprieve(victims: &mut [PotentialVictim], budgets: &mut Budgets, framework: &Framework) {
    mark_budget_violations(victims, budgets, framework.cluster());
    victims.sort_by_cached_key(|victim| {
        let pod = framework.cluster().pod_at(victim.pod);
        let worth =
            (victim.refusals, victim.violates_budget, victim.reluctance, pod.priority(), victim.quorum.is_some());
        (costs_nothing(pod, framework), Reverse(worth))
    });
}
