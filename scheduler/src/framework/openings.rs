//! The nodes on which a group's member would fit, once some pods have left.

use std::cmp::Reverse;

use berth_abi::{NodeId, Pod, PodId};
use rustc_hash::FxHashMap;

use super::budgets::Budgets;
use super::context::Framework;
use super::diagnosis::Diagnosis;
use super::status::Status;
use super::victim_choice::PotentialVictim;
use super::victims::{Candidate, Trial};
use crate::clock::Millis;
use crate::saved_room::latest_end;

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
    pub latest_end: Millis,
    budget_violations: usize,
    reluctance: u64,
    highest_priority: i32,
    pods: usize,
}

impl Price {
    pub const FREE: Self =
        Self { latest_end: Millis::MIN, budget_violations: 0, reluctance: 0, highest_priority: i32::MIN, pods: 0 };

    pub fn plus(self, other: Self) -> Self {
        Self {
            latest_end: self.latest_end.max(other.latest_end),
            budget_violations: self.budget_violations + other.budget_violations,
            reluctance: self.reluctance + other.reluctance,
            highest_priority: self.highest_priority.max(other.highest_priority),
            pods: self.pods + other.pods,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Opening {
    pub node: NodeId,
    pub leavers: Vec<PodId>,
    pub price: Price,
    /// About what part of the node they free. More leaves room for further members.
    freed: i64,
}

impl Opening {
    /// On a node that the member fits as it is.
    pub fn free(node: NodeId) -> Self {
        Self { node, leavers: Vec::new(), price: Price::FREE, freed: 0 }
    }
}

struct Known {
    revision: u64,
    /// The cycle that found it. Plugins may allow other victims since.
    cycle: u64,
    opening: Option<Opening>,
}

/// What lasts from one member of a trial to the next.
pub(crate) struct RoomSearch {
    departure: Departure,
    budgets: Budgets,
    /// For members like the last.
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

    /// The later members' victims then count on top of these.
    pub fn count_against_budgets(&mut self, victims: &[PodId], cluster: berth_abi::Cluster) {
        if self.departure == Departure::Eviction {
            for victim in victims {
                self.budgets.spend(cluster.pod_at(*victim), cluster);
            }
        }
    }
}

/// It is on its node for as long as that exists.
fn never_ends(pod: Pod) -> bool {
    pod.owner().is_some_and(|owner| matches!(owner.kind(), "DaemonSet" | "Node"))
}

impl Framework<'_> {
    /// Among the rejected nodes, the cheapest first. All but the first may date from an earlier member.
    pub(crate) fn openings(&mut self, diagnosis: &Diagnosis, search: &mut RoomSearch) -> Result<Vec<Opening>, Status> {
        if search.departure == Departure::Eviction && !self.may_preempt() {
            return Ok(Vec::new());
        }
        let enough = ENOUGH_OPENINGS.max(diagnosis.rejections().len() / 10);
        let mut openings = Vec::new();
        for (node, status) in diagnosis.iter() {
            if openings.len() == enough || (!openings.is_empty() && self.is_out_of_time()) {
                break;
            }
            if self.may_be_resolved(status) {
                let revision = self.cluster().node_at(node).revision();
                if search.known.get(&node).is_none_or(|known| known.revision != revision) {
                    self.examine(node, search)?;
                }
                openings.extend(search.known.get(&node).and_then(|known| known.opening.clone()));
            }
        }
        loop {
            openings.sort_by_key(|opening| (opening.price, Reverse(opening.freed)));
            let is_stale = |opening: &&Opening| search.known[&opening.node].cycle != self.cycle.id;
            let Some(node) = openings.first().filter(is_stale).map(|opening| opening.node) else { return Ok(openings) };
            self.examine(node, search)?;
            openings.splice(..1, search.known[&node].opening.clone());
        }
    }

    fn examine(&mut self, node: NodeId, search: &mut RoomSearch) -> Result<(), Status> {
        let mut leavers = match search.departure {
            Departure::Eviction if !self.may_have_victims(node) => Vec::new(),
            Departure::Eviction => self.victims_by_importance(node)?,
            Departure::Completion => self.pods_by_latest_end(node),
        };
        leavers.retain(|leaver| !self.cycle.scope.as_ref().is_some_and(|scope| scope.group.has_member(leaver.pod)));

        let mut opening = None;
        if !leavers.is_empty() {
            search.dry_runs += 1;
            let budgets = (search.departure == Departure::Eviction).then_some(&mut search.budgets);
            if let Trial::Candidate(candidate) = self.try_without(node, leavers, budgets)? {
                opening = Some(self.opening_of(candidate, search.departure));
            }
        }
        let revision = self.cluster().node_at(node).revision();
        search.known.insert(node, Known { revision, cycle: self.cycle.id, opening });
        Ok(())
    }

    /// The last to end comes first, and so is the first that the member does not wait for.
    fn pods_by_latest_end(&self, node: NodeId) -> Vec<PotentialVictim> {
        let mut pods = Vec::from_iter(self.cluster().node_at(node).pods().filter(|pod| !never_ends(*pod)));
        pods.sort_by_key(|pod| Reverse(latest_end(*pod, self.now())));
        pods.iter().map(|pod| PotentialVictim::new(pod.id())).collect()
    }

    fn opening_of(&self, candidate: Candidate, departure: Departure) -> Opening {
        let cluster = self.cluster();
        let pods = candidate.victims.iter().map(|pod| cluster.pod_at(*pod));
        let mut price = Price { pods: pods.len(), ..Price::FREE };
        match departure {
            Departure::Completion => {
                price.latest_end = pods.clone().map(|pod| latest_end(pod, self.now())).max().unwrap_or(Millis::MIN);
            }
            Departure::Eviction => {
                // A pod that is leaving anyway costs nothing.
                let running = pods.clone().filter(|pod| !pod.is_terminating());
                price.pods = running.clone().count();
                price.highest_priority = running.map(|pod| pod.priority()).max().unwrap_or(i32::MIN);
                price.budget_violations = candidate.budget_violations;
                price.reluctance = candidate.reluctance;
            }
        }
        let allocatable = cluster.node_at(candidate.node).allocatable();
        let freed = pods.map(|pod| thousandths_of(pod.requests(), allocatable)).sum();
        Opening { node: candidate.node, leavers: candidate.victims, price, freed }
    }
}

/// The largest part that `used` is of any resource of `whole`.
pub(crate) fn thousandths_of(used: berth_abi::Resources, whole: berth_abi::Resources) -> i64 {
    let names = ["cpu", "memory"].into_iter().chain(used.scalars().iter().map(|amount| amount.name()));
    let part = |name| i128::from(used.get(name)) * 1000 / i128::from(whole.get(name).max(1));
    names.map(part).max().map_or(0, |part| part.clamp(0, 1000) as i64)
}
