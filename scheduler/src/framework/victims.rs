//! Which pods must leave one node, and how that compares with other nodes.

use std::cmp::Reverse;

use berth_abi::{Cluster, NodeId, Pod, PodId};

use super::budgets::Budgets;
use super::context::Framework;
use super::dry_run::DryRun;
use super::status::Status;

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
    /// Most important first; never empty.
    pub victims: Vec<PodId>,
    pub budget_violations: usize,
}

/// The least is chosen. The order of the fields is the order of kube-scheduler's criteria.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    budget_violations: usize,
    highest_priority: i32,
    sum_of_priorities: i64,
    victims: usize,
    earliest_start: Reverse<i64>,
}

impl Candidate {
    pub fn cost(&self, cluster: Cluster) -> Cost {
        let most_important = Importance::of(cluster.pod_at(self.victims[0]));
        // The offset keeps more victims from costing less when priorities are negative.
        let priorities = self.victims.iter().map(|pod| i64::from(cluster.pod_at(*pod).priority()) + (1 << 31));
        Cost {
            budget_violations: self.budget_violations,
            highest_priority: most_important.priority.0,
            sum_of_priorities: priorities.sum(),
            victims: self.victims.len(),
            earliest_start: Reverse(most_important.started_at),
        }
    }
}

/// What a dry run finds out about a node.
pub(super) enum Trial {
    Candidate(Candidate),
    /// The pod would not fit even with every pod of lower priority gone.
    Hopeless(Status),
    /// Then it would fit, but not beside the pods that are nominated to the node.
    Taken(Status),
    /// The pod fits with no victim, so it was not Filter that rejected it.
    NotHelpful,
}

struct PotentialVictim {
    pod: PodId,
    violates_budget: bool,
}

impl Framework<'_> {
    pub(super) fn try_node(&mut self, node: NodeId, budgets: &mut Budgets) -> Result<Trial, Status> {
        self.dry_run(node, |framework, run| framework.select_victims(run, node, budgets))
    }

    /// Removes every pod of lower priority, then reprieves as many as still let the pod fit: first
    /// those that a budget protects, the most important first.
    fn select_victims(&mut self, run: &mut DryRun, node: NodeId, budgets: &mut Budgets) -> Result<Trial, Status> {
        let lower = self.lower_pods(node);
        self.remove_pods(run, &lower)?;
        if let Some(status) = self.rejection_of(run)? {
            return Ok(Trial::Hopeless(status));
        }
        let nominated = self.nominated_to(node);
        if let Some(status) = self.rejection_beside(run, &nominated)? {
            return Ok(Trial::Taken(status));
        }

        let mut candidate = Candidate { node, victims: Vec::new(), budget_violations: 0 };
        for victim in self.in_order_of_reprieve(&lower, budgets) {
            self.add_pods(run, &[victim.pod])?;
            let still_fits = self.rejection_of(run)?.is_none() && self.rejection_beside(run, &nominated)?.is_none();
            if !still_fits {
                self.remove_pods(run, &[victim.pod])?;
                candidate.victims.push(victim.pod);
                candidate.budget_violations += usize::from(victim.violates_budget);
            }
        }
        if candidate.victims.is_empty() {
            return Ok(Trial::NotHelpful);
        }
        candidate.victims.sort_by_key(|pod| Importance::of(self.cluster().pod_at(*pod)));
        Ok(Trial::Candidate(candidate))
    }

    /// The node's pods of lower priority, the most important first.
    fn lower_pods(&self, node: NodeId) -> Vec<PodId> {
        let priority = self.pod().priority();
        let mut pods: Vec<Pod> = self.cluster().node_at(node).pods().filter(|pod| pod.priority() < priority).collect();
        pods.sort_by_key(|pod| Importance::of(*pod));
        pods.iter().map(Pod::id).collect()
    }

    fn in_order_of_reprieve(&self, lower: &[PodId], budgets: &mut Budgets) -> Vec<PotentialVictim> {
        let pods: Vec<Pod> = lower.iter().map(|pod| self.cluster().pod_at(*pod)).collect();
        let violations = budgets.violations(&pods, self.cluster());
        let pairs = lower.iter().zip(violations);
        let mut victims: Vec<_> =
            pairs.map(|(&pod, violates_budget)| PotentialVictim { pod, violates_budget }).collect();
        victims.sort_by_key(|victim| !victim.violates_budget);
        victims
    }

    /// The status that rejects the run's node once the nominated pods have come, if there are any.
    fn rejection_beside(&mut self, run: &mut DryRun, nominated: &[PodId]) -> Result<Option<Status>, Status> {
        if nominated.is_empty() {
            return Ok(None);
        }
        self.add_pods(run, nominated)?;
        let rejection = self.rejection_of(run)?;
        self.remove_pods(run, nominated)?;
        Ok(rejection)
    }
}
