//! The nodes on which a group's member would fit, once some pods have left.

use std::cmp::Reverse;

use berth_abi::{Cluster, NodeId, Pod, PodId, Resources};
use rustc_hash::FxHashMap;

use super::budgets::Budgets;
use super::eligibility::{may_be_resolved, may_preempt};
use super::leavers::Leavers;
use super::victim_choice::{PotentialVictim, may_have_victims};
use super::victims::{Candidate, NodeOutcome, try_without, victims_by_importance};
use crate::clock::Millis;
use crate::framework::{Diagnosis, Framework, Status};
use crate::holds::latest_end;

/// So many openings end a search, or a tenth of the nodes if that is more.
const ENOUGH_OPENINGS: usize = 100;

/// How pods come to leave.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Departure {
    Eviction,
    /// They end by themselves.
    Completion,
}

/// What it costs that some pods leave. The least is chosen, and the fields count in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Price {
    /// When the last of them must have ended, if they are waited for.
    latest_end: Millis,
    refusals: u64,
    budget_violations: usize,
    reluctance: u64,
    highest_priority: i32,
    broken_quorums: usize,
    pods: usize,
}

impl Price {
    pub const FREE: Self = Self {
        latest_end: Millis::MIN,
        refusals: 0,
        budget_violations: 0,
        reluctance: 0,
        highest_priority: i32::MIN,
        broken_quorums: 0,
        pods: 0,
    };

    pub fn latest_end(self) -> Millis {
        self.latest_end
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            latest_end: self.latest_end.max(other.latest_end),
            refusals: self.refusals + other.refusals,
            budget_violations: self.budget_violations + other.budget_violations,
            reluctance: self.reluctance + other.reluctance,
            highest_priority: self.highest_priority.max(other.highest_priority),
            broken_quorums: self.broken_quorums + other.broken_quorums,
            pods: self.pods + other.pods,
        }
    }
}

/// A node that the member fits once these pods have left.
#[derive(Clone)]
pub(crate) struct Opening {
    pub node: NodeId,
    pub leavers: Leavers,
    pub price: Price,
    /// About what part of the node they free. More leaves room for further members.
    pub freed: i64,
}

impl Opening {
    /// The opening on a node that the member fits as it is.
    pub fn free(node: NodeId) -> Self {
        Self { node, leavers: Leavers::default(), price: Price::FREE, freed: 0 }
    }
}

struct Known {
    revision: u64,
    /// The cycle that found the opening. Plugins may allow other victims since.
    cycle: u64,
    opening: Option<Opening>,
}

/// What lasts from one member of a trial to the next.
pub(crate) struct RoomSearch {
    departure: Departure,
    budgets: Budgets,
    /// What was found on each node for members like the last.
    known: FxHashMap<NodeId, Known>,
    dry_runs: usize,
}

impl RoomSearch {
    pub fn new(departure: Departure) -> Self {
        Self { departure, budgets: Budgets::default(), known: FxHashMap::default(), dry_runs: 0 }
    }

    pub fn waits_for_completion(&self) -> bool {
        self.departure == Departure::Completion
    }

    pub fn forget_nodes(&mut self) {
        self.known.clear();
    }

    pub fn dry_runs(&self) -> usize {
        self.dry_runs
    }

    /// Spends disruption budgets on these victims, so that later members' victims count on top.
    pub fn count_against_budgets(&mut self, victims: &[PodId], cluster: Cluster) {
        if self.departure == Departure::Eviction {
            for victim in victims {
                self.budgets.spend(cluster.pod_at(*victim), cluster);
            }
        }
    }

    /// The openings among the rejected nodes, the cheapest first. All but the first may date from an earlier member.
    pub fn openings(&mut self, framework: &mut Framework, diagnosis: &Diagnosis) -> Result<Vec<Opening>, Status> {
        if self.departure == Departure::Eviction && !may_preempt(framework) {
            return Ok(Vec::new());
        }
        let enough = ENOUGH_OPENINGS.max(diagnosis.rejections().len() / 10);
        let mut openings = Vec::new();
        for (node, status) in diagnosis.iter() {
            if openings.len() == enough || (!openings.is_empty() && framework.is_out_of_time()) {
                break;
            }
            if may_be_resolved(framework, status) {
                let revision = framework.cluster().node_at(node).revision();
                if self.known.get(&node).is_none_or(|known| known.revision != revision) {
                    self.examine(framework, node)?;
                }
                openings.extend(self.known.get(&node).and_then(|known| known.opening.clone()));
            }
        }
        loop {
            openings.sort_by_key(|opening| (opening.price, Reverse(opening.freed)));
            let is_stale = |opening: &&Opening| self.known[&opening.node].cycle != framework.cycle().id();
            let Some(node) = openings.first().filter(is_stale).map(|opening| opening.node) else { return Ok(openings) };
            self.examine(framework, node)?;
            openings.splice(..1, self.known[&node].opening.clone());
        }
    }

    fn examine(&mut self, framework: &mut Framework, node: NodeId) -> Result<(), Status> {
        let mut leavers = match self.departure {
            Departure::Eviction if !may_have_victims(framework, node) => Vec::new(),
            Departure::Eviction => victims_by_importance(framework, node)?,
            Departure::Completion => pods_by_latest_end(framework, node),
        };
        leavers.retain(|leaver| !framework.cycle().scope().is_some_and(|scope| scope.group.has_member(leaver.pod)));

        let mut opening = None;
        if !leavers.is_empty() {
            self.dry_runs += 1;
            let budgets = (self.departure == Departure::Eviction).then_some(&mut self.budgets);
            if let NodeOutcome::Candidate(candidate) = try_without(framework, node, leavers, budgets)? {
                opening = Some(opening_of(framework, candidate, self.departure));
            }
        }
        let revision = framework.cluster().node_at(node).revision();
        self.known.insert(node, Known { revision, cycle: framework.cycle().id(), opening });
        Ok(())
    }
}

/// Whether the pod is a service's, and stays until someone removes it.
pub(super) fn never_ends(pod: Pod) -> bool {
    const SERVICE_OWNERS: [&str; 5] = ["DaemonSet", "Node", "ReplicaSet", "ReplicationController", "StatefulSet"];
    !pod.is_terminating() && pod.owner().is_some_and(|owner| SERVICE_OWNERS.contains(&owner.kind()))
}

/// The last to end comes first, and so is the first that the member does not wait for.
fn pods_by_latest_end(framework: &Framework, node: NodeId) -> Vec<PotentialVictim> {
    let env = framework.env();
    let limit = framework.cycle().scope().map_or(0, |scope| scope.group.saving_limit);
    let stays = |pod: Pod| env.holds.is_taken_to_stay(pod, limit, env.now()) || env.cache.is_stuck(pod, env.now());
    let mut pods = Vec::from_iter(env.cluster().node_at(node).pods().filter(|pod| !never_ends(*pod) && !stays(*pod)));
    pods.sort_by_key(|pod| Reverse(latest_end(*pod, framework.now())));
    pods.iter().map(|pod| PotentialVictim::new(pod.id())).collect()
}

fn opening_of(framework: &Framework, candidate: Candidate, departure: Departure) -> Opening {
    let cluster = framework.cluster();
    let pods = candidate.victims.pods.iter().map(|pod| cluster.pod_at(*pod));
    let mut price = Price { pods: pods.len(), ..Price::FREE };
    match departure {
        Departure::Completion => {
            price.latest_end = pods.clone().map(|pod| latest_end(pod, framework.now())).max().unwrap_or(Millis::MIN);
        }
        Departure::Eviction => {
            // A pod that is leaving anyway costs nothing.
            let running = pods.clone().filter(|pod| !framework.env().cache.is_leaving(*pod));
            price.pods = running.clone().count();
            price.highest_priority = running.map(|pod| pod.priority()).max().unwrap_or(i32::MIN);
            price.refusals = candidate.refusals;
            price.budget_violations = candidate.budget_violations;
            price.reluctance = candidate.reluctance;
            price.broken_quorums = candidate.victims.broken_quorums.len();
        }
    }
    let allocatable = cluster.node_at(candidate.node).allocatable();
    let freed = pods.map(|pod| thousandths_of(pod.requests(), allocatable)).sum();
    Opening { node: candidate.node, leavers: candidate.victims, price, freed }
}

/// The largest part that `used` is of any resource of `whole`.
pub(crate) fn thousandths_of(used: Resources, whole: Resources) -> i64 {
    let names = ["cpu", "memory"].into_iter().chain(used.scalars().iter().map(|amount| amount.name()));
    let part = |name| i128::from(used.get(name)) * 1000 / i128::from(whole.get(name).max(1));
    names.map(part).max().map_or(0, |part| part.clamp(0, 1000) as i64)
}
