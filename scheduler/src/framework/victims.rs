//! Which pods must leave one node, and how that compares with other nodes.

use std::cmp::Reverse;

use berth_abi::{Cluster, NodeId, Pod, PodId};

use super::budgets::Budgets;
use super::context::Framework;
use super::dry_run::DryRun;
use super::status::Status;
use super::victim_choice::PotentialVictim;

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
    pub reluctance: u64,
}

/// The least is chosen. The fields are kube-scheduler's criteria in its order, and what plugins add.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    budget_violations: usize,
    reluctance: u64,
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
            reluctance: self.reluctance,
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
    /// Plugins let no pod be evicted.
    NoVictims,
}

impl Framework<'_> {
    pub(super) fn try_node(&mut self, node: NodeId, budgets: &mut Budgets) -> Result<Trial, Status> {
        let victims = self.victims_by_importance(node)?;
        if victims.is_empty() {
            return Ok(Trial::NoVictims);
        }
        self.try_without(node, victims, Some(budgets))
    }

    /// The most important first.
    pub(super) fn victims_by_importance(&mut self, node: NodeId) -> Result<Vec<PotentialVictim>, Status> {
        let mut victims = self.potential_victims(node)?;
        victims.sort_by_key(|victim| Importance::of(self.cluster().pod_at(victim.pod)));
        Ok(victims)
    }

    /// Removes all these pods, then reprieves as many as still let the pod fit: first those that a budget
    /// protects, then those that plugins are reluctant to lose, and otherwise in their order.
    pub(super) fn try_without(
        &mut self,
        node: NodeId,
        victims: Vec<PotentialVictim>,
        budgets: Option<&mut Budgets>,
    ) -> Result<Trial, Status> {
        self.dry_run(node, |framework, run| framework.select_victims(run, node, victims, budgets))
    }

    fn select_victims(
        &mut self,
        run: &mut DryRun,
        node: NodeId,
        mut victims: Vec<PotentialVictim>,
        budgets: Option<&mut Budgets>,
    ) -> Result<Trial, Status> {
        self.remove_pods(run, &Vec::from_iter(victims.iter().map(|victim| victim.pod)))?;
        if let Some(status) = self.rejection_of(run)? {
            return Ok(Trial::Hopeless(status));
        }
        let nominated = self.nominated_to(node);
        if let Some(status) = self.rejection_beside(run, &nominated)? {
            return Ok(Trial::Taken(status));
        }

        if let Some(budgets) = budgets {
            self.sort_for_reprieve(&mut victims, budgets);
        }
        let mut candidate = Candidate { node, victims: Vec::new(), budget_violations: 0, reluctance: 0 };
        for victim in victims {
            self.add_pods(run, &[victim.pod])?;
            let still_fits = self.rejection_of(run)?.is_none() && self.rejection_beside(run, &nominated)?.is_none();
            if !still_fits {
                self.remove_pods(run, &[victim.pod])?;
                candidate.victims.push(victim.pod);
                candidate.budget_violations += usize::from(victim.violates_budget);
                candidate.reluctance += u64::from(victim.reluctance);
            }
        }
        if candidate.victims.is_empty() {
            return Ok(Trial::NotHelpful);
        }
        candidate.victims.sort_by_key(|pod| Importance::of(self.cluster().pod_at(*pod)));
        Ok(Trial::Candidate(candidate))
    }

    fn sort_for_reprieve(&self, victims: &mut [PotentialVictim], budgets: &mut Budgets) {
        let pods: Vec<Pod> = victims.iter().map(|victim| self.cluster().pod_at(victim.pod)).collect();
        for (victim, violates_budget) in victims.iter_mut().zip(budgets.violations(&pods, self.cluster())) {
            victim.violates_budget = violates_budget;
        }
        victims.sort_by_key(|victim| Reverse((victim.violates_budget, victim.reluctance)));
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
