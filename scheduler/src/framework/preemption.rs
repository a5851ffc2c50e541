//! DefaultPreemption, as kube-scheduler does it.

use std::cmp::Reverse;

use berth_abi::{Cluster, Code, NodeId, Pod, PodId};

use super::budgets::Budgets;
use super::context::Framework;
use super::cycle::Nomination;
use super::diagnosis::Diagnosis;
use super::dry_run::DryRun;
use super::status::Status;
use crate::configuration::{PluginIndex, PreemptionArgs};

const NOT_HELPFUL: &str = "Preemption is not helpful for scheduling";
const NO_VICTIMS: &str = "No preemption victims found for incoming pod";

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
struct Candidate {
    node: NodeId,
    /// Most important first; never empty.
    victims: Vec<PodId>,
    budget_violations: usize,
}

/// The least is chosen. The order of the fields is the order of kube-scheduler's criteria.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    budget_violations: usize,
    highest_priority: i32,
    sum_of_priorities: i64,
    victims: usize,
    earliest_start: Reverse<i64>,
}

impl Candidate {
    fn cost(&self, cluster: Cluster) -> Cost {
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
enum Trial {
    Candidate(Candidate),
    /// The pod would not fit even with every pod of lower priority gone.
    Rejected(Status),
    /// The pod fits with no victim, so it was not Filter that rejected it.
    NotHelpful,
}

struct PotentialVictim {
    pod: PodId,
    violates_budget: bool,
}

/// The rejected nodes, by whether preemption might help.
#[derive(Default)]
struct Triage {
    promising: Vec<NodeId>,
    without_victims: Vec<NodeId>,
    unresolvable: Vec<NodeId>,
}

impl Framework<'_> {
    /// Nominates the best candidate, or gives the reason why there is none.
    pub(super) fn preempt(
        &mut self,
        plugin: PluginIndex,
        args: PreemptionArgs,
        diagnosis: &Diagnosis,
    ) -> Result<(), Status> {
        self.runtime.metrics().preemption_attempts.inc();
        let refusal = |reason: &str| Status::of_plugin(plugin, Code::Unschedulable, format!("preemption: {reason}"));
        if let Some(reason) = self.why_unreadable(plugin) {
            return Err(refusal(&reason));
        }
        if let Some(reason) = self.why_ineligible(diagnosis) {
            return Err(refusal(reason));
        }

        let Triage { promising, without_victims, unresolvable } = self.triage(diagnosis);
        let enough = args.enough_candidates(promising.len() + without_victims.len());
        let mut failures = Diagnosis::default();
        failures.reject(unresolvable, Status::of_plugin(plugin, Code::UnschedulableAndUnresolvable, NOT_HELPFUL));
        failures.reject(without_victims, Status::of_plugin(plugin, Code::UnschedulableAndUnresolvable, NO_VICTIMS));
        let candidates = self.find_candidates(plugin, promising, enough, &mut failures)?;

        let cluster = self.cache.cluster();
        let Some(best) = candidates.into_iter().min_by_key(|candidate| candidate.cost(cluster)) else {
            self.cycle.nomination = Some(Nomination::default());
            return Err(refusal(&failures.message(cluster.nodes().len())));
        };
        self.runtime.metrics().preemption_victims.observe(best.victims.len() as f64);
        let node = cluster.node_at(best.node).name().to_owned();
        self.cycle.nomination = Some(Nomination { node: Some(node), victims: best.victims });
        Ok(())
    }

    fn why_ineligible(&self, diagnosis: &Diagnosis) -> Option<&'static str> {
        let pod = self.pod();
        if !pod.may_preempt() {
            return Some("not eligible due to preemptionPolicy=Never.");
        }
        let nominated = self.nominated_node()?;
        if diagnosis.iter().any(|(node, status)| node == nominated && status.code != Code::Unschedulable) {
            return None;
        }
        let is_leaving = |other: Pod| other.priority() < pod.priority() && self.cache.is_preempted(other.id());
        let is_waiting_for_victims = self.cluster().node_at(nominated).pods().any(is_leaving);
        is_waiting_for_victims.then_some("not eligible due to a terminating pod on the nominated node.")
    }

    fn triage(&self, diagnosis: &Diagnosis) -> Triage {
        let priority = self.pod().priority();
        let mut triage = Triage::default();
        for (node, status) in diagnosis.iter() {
            if status.code != Code::Unschedulable {
                triage.unresolvable.push(node);
            } else if self.cluster().node_at(node).pods().any(|pod| pod.priority() < priority) {
                triage.promising.push(node);
            } else {
                triage.without_victims.push(node);
            }
        }
        triage
    }

    fn find_candidates(
        &mut self,
        plugin: PluginIndex,
        mut nodes: Vec<NodeId>,
        enough: usize,
        failures: &mut Diagnosis,
    ) -> Result<Vec<Candidate>, Status> {
        if nodes.len() > enough {
            // A search that is cut short starts elsewhere next time.
            let start = self.cycle.id as usize * 7919 % nodes.len();
            nodes.rotate_left(start);
        }
        let nominated = self.nominated_pods();
        let mut candidates: Vec<Candidate> = Vec::new();
        for node in nodes {
            let has_enough =
                candidates.len() >= enough && candidates.iter().any(|candidate| candidate.budget_violations == 0);
            if has_enough || (!candidates.is_empty() && self.is_out_of_time()) {
                break;
            }
            let nominated = nominated.get(&node).map_or(&[][..], Vec::as_slice);
            let ignored_before = self.count_ignored();
            let trial = self.dry_run(node, |framework, run| framework.select_victims(run, node, nominated));
            // A plugin that fails now does not spoil what was found while it worked.
            let has_failed = trial.is_err() || self.count_ignored() > ignored_before;
            if has_failed && !candidates.is_empty() {
                break;
            }
            match trial? {
                Trial::Candidate(candidate) => candidates.push(candidate),
                Trial::Rejected(status) => failures.reject([node], status),
                Trial::NotHelpful => {
                    failures.reject([node], Status::of_plugin(plugin, Code::Unschedulable, NOT_HELPFUL))
                }
            }
        }
        Ok(candidates)
    }

    fn count_ignored(&self) -> usize {
        self.cycle.plugins.iter().filter(|plugin| plugin.is_ignored).count()
    }

    /// Removes every pod of lower priority, then reprieves as many as still let the pod fit: first
    /// those that a budget protects, the most important first.
    fn select_victims(&mut self, run: &mut DryRun, node: NodeId, nominated: &[PodId]) -> Result<Trial, Status> {
        let mut potential_victims = self.potential_victims(node);
        for victim in &potential_victims {
            self.remove_pods(run, &[victim.pod])?;
        }
        if let Some(status) = self.rejection_with_nominated(run, nominated)? {
            return Ok(Trial::Rejected(status));
        }

        potential_victims.sort_by_key(|victim| !victim.violates_budget);
        let mut candidate = Candidate { node, victims: Vec::new(), budget_violations: 0 };
        for victim in potential_victims {
            self.add_pods(run, &[victim.pod])?;
            if self.rejection_with_nominated(run, nominated)?.is_some() {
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
    fn potential_victims(&self, node: NodeId) -> Vec<PotentialVictim> {
        let priority = self.pod().priority();
        let mut pods: Vec<Pod> = self.cluster().node_at(node).pods().filter(|pod| pod.priority() < priority).collect();
        pods.sort_by_key(|pod| Importance::of(*pod));
        let mut budgets = Budgets::new(self.cluster());
        pods.into_iter().map(|pod| PotentialVictim { pod: pod.id(), violates_budget: budgets.evict(pod) }).collect()
    }

    /// The node must fit both without and with the pods nominated to it.
    fn rejection_with_nominated(&mut self, run: &mut DryRun, nominated: &[PodId]) -> Result<Option<Status>, Status> {
        let without = self.rejection_of(run)?;
        if without.is_some() || nominated.is_empty() {
            return Ok(without);
        }
        self.add_pods(run, nominated)?;
        let with = self.rejection_of(run)?;
        self.remove_pods(run, nominated)?;
        Ok(with)
    }
}
