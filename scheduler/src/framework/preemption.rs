//! DefaultPreemption, as kube-scheduler does it.

use std::hash::BuildHasher;

use berth_abi::{Code, Hook, NodeId};
use rustc_hash::FxBuildHasher;

use super::budgets::Budgets;
use super::context::Framework;
use super::cycle::Nomination;
use super::diagnosis::Diagnosis;
use super::memo::{Hopeless, Verdicts};
use super::status::Status;
use super::victims::{Candidate, Trial};
use crate::configuration::{PluginIndex, PreemptionArgs};

const NOT_HELPFUL: &str = "Preemption is not helpful for scheduling";
const NO_VICTIMS: &str = "No preemption victims found for incoming pod";

/// The rejected nodes, by whether preemption might help.
#[derive(Default)]
struct Triage {
    promising: Vec<NodeId>,
    without_victims: Vec<NodeId>,
    unresolvable: Vec<NodeId>,
}

/// A search of the promising nodes.
struct Search {
    plugin: PluginIndex,
    /// So many candidates end it.
    enough: usize,
    candidates: Vec<Candidate>,
    failures: Diagnosis,
    budgets: Budgets,
    /// With the nodes that equal pods have found to be hopeless.
    verdicts: Option<Verdicts>,
}

impl Search {
    fn has_enough(&self) -> bool {
        self.candidates.len() >= self.enough && self.candidates.iter().any(|it| it.budget_violations == 0)
    }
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
            self.cycle.set_rejection_apart();
            return Err(refusal(&reason));
        }
        if let Some(reason) = self.why_ineligible(diagnosis) {
            return Err(refusal(reason));
        }

        let Search { candidates, failures, .. } = self.search_for_victims(plugin, args, diagnosis)?;
        let cluster = self.cache.cluster();
        let Some(best) = candidates.into_iter().min_by_key(|candidate| candidate.cost(cluster)) else {
            self.cycle.nomination = Some(Nomination::default());
            return Err(refusal(&failures.message(cluster.nodes().len())));
        };
        self.runtime.metrics().preemption_victims.observe(best.victims.len() as f64);
        let node = cluster.node_at(best.node).name().to_owned();
        let is_firm = best.victims.iter().any(|victim| cluster.pod_at(*victim).priority() >= self.pod().priority());
        self.cycle.nomination = Some(Nomination { node: Some(node), victims: best.victims, is_firm });
        Ok(())
    }

    /// Whether the profile preempts at all, and may do so for this pod now.
    pub(super) fn may_preempt(&self) -> bool {
        let preemption = self.profile.default_preemption();
        self.pod().may_preempt() && preemption.is_some_and(|plugin| self.why_unreadable(plugin).is_none())
    }

    /// Whether the node may pass once some pods have left it.
    pub(super) fn may_be_resolved(&self, status: &Status) -> bool {
        let is_about_devices = || self.profile.dynamic_resources().is_some_and(|it| Some(it.plugin) == status.plugin);
        status.code == Code::Unschedulable || (self.victims_free_devices() && is_about_devices())
    }

    fn why_ineligible(&self, diagnosis: &Diagnosis) -> Option<&'static str> {
        let pod = self.pod();
        if !pod.may_preempt() {
            return Some("not eligible due to preemptionPolicy=Never.");
        }
        let nominated = self.nominated_node()?;
        if diagnosis.iter().any(|(node, status)| node == nominated && !self.may_be_resolved(status)) {
            return None;
        }
        let below_priority = if self.profile.evicts_any_priority() { i32::MAX } else { pod.priority() };
        let is_waiting_for_victims = self.cache.is_being_vacated(self.cluster().node_at(nominated), below_priority);
        is_waiting_for_victims.then_some("not eligible due to a terminating pod on the nominated node.")
    }

    fn triage(&mut self, diagnosis: &Diagnosis) -> Triage {
        let mut triage = Triage::default();
        for (node, status) in diagnosis.iter() {
            if !self.may_be_resolved(status) {
                triage.unresolvable.push(node);
            } else if self.may_have_victims(node) {
                triage.promising.push(node);
            } else {
                triage.without_victims.push(node);
            }
        }
        triage
    }

    fn search_for_victims(
        &mut self,
        plugin: PluginIndex,
        args: PreemptionArgs,
        diagnosis: &Diagnosis,
    ) -> Result<Search, Status> {
        let Triage { mut promising, without_victims, unresolvable } = self.triage(diagnosis);
        let enough = args.enough_candidates(promising.len() + without_victims.len());
        let mut failures = Diagnosis::default();
        failures.reject(unresolvable, Status::of_plugin(plugin, Code::UnschedulableAndUnresolvable, NOT_HELPFUL));
        failures.reject(without_victims, Status::of_plugin(plugin, Code::UnschedulableAndUnresolvable, NO_VICTIMS));
        if promising.len() > enough {
            // A search that is cut short starts elsewhere next time.
            let start = FxBuildHasher.hash_one(self.cycle.id) as usize % promising.len();
            promising.rotate_left(start);
        }

        // What plugins let an equal pod evict may have changed since.
        let known = self.cycle.known_rejection.as_ref().filter(|_| !self.has_victim_choosers());
        let key = known.map(|known| known.key.clone());
        let verdicts = key.as_ref().and_then(|key| self.profile.memo.borrow_mut().take_verdicts(key));
        let budgets = Budgets::default();
        let mut search = Search { plugin, enough, candidates: Vec::new(), failures, budgets, verdicts };
        let outcome = self.try_each(&promising, &mut search);
        if let Some((key, verdicts)) = key.zip(search.verdicts.take()) {
            self.profile.memo.borrow_mut().put_verdicts(key, verdicts, self.cluster().node_indexes());
        }
        if outcome.is_err() {
            self.cycle.set_rejection_apart();
        }
        outcome.map(|()| search)
    }

    fn try_each(&mut self, nodes: &[NodeId], search: &mut Search) -> Result<(), Status> {
        let ignored = self.count_ignored();
        for &node in nodes {
            let known = search.verdicts.as_ref().filter(|_| self.count_ignored() == ignored);
            if let Some(Hopeless(status)) = known.and_then(|known| known.hopeless(self.cluster().node_at(node))) {
                search.failures.reject_like_last(node, status);
                continue;
            }
            if search.has_enough() || (!search.candidates.is_empty() && self.is_out_of_time()) {
                break;
            }
            let ignored_before = self.count_ignored();
            let trial = self.try_node(node, &mut search.budgets);
            // A plugin that fails now does not spoil what was found while it worked.
            let has_failed = trial.is_err() || self.count_ignored() > ignored_before;
            if has_failed && !search.candidates.is_empty() {
                break;
            }
            let is_as_for_equal_pods = self.count_ignored() == ignored;
            self.record_trial(node, trial?, is_as_for_equal_pods, search);
        }
        Ok(())
    }

    fn record_trial(&mut self, node: NodeId, trial: Trial, is_as_for_equal_pods: bool, search: &mut Search) {
        if let Trial::Hopeless(status) = &trial
            && is_as_for_equal_pods
            && self.is_from_leading_filter(status)
            && let Some(verdicts) = &mut search.verdicts
        {
            verdicts.set_hopeless(self.cluster().node_at(node), Hopeless(status));
        } else if !matches!(trial, Trial::NoVictims) {
            self.cycle.set_rejection_apart();
        }
        match trial {
            Trial::NoVictims => {
                let status = Status::of_plugin(search.plugin, Code::UnschedulableAndUnresolvable, NO_VICTIMS);
                search.failures.reject_like_last(node, &status);
            }
            Trial::Candidate(candidate) => search.candidates.push(candidate),
            Trial::Hopeless(status) | Trial::Taken(status) => search.failures.reject_like_last(node, &status),
            Trial::NotHelpful => {
                search.failures.reject([node], Status::of_plugin(search.plugin, Code::Unschedulable, NOT_HELPFUL));
            }
        }
    }

    fn is_from_leading_filter(&self, status: &Status) -> bool {
        let count = self.cycle.known_rejection.as_ref().map_or(0, |known| known.leading_filters);
        self.profile.at(Hook::Filter)[..count].iter().any(|enabled| Some(enabled.plugin) == status.plugin)
    }
}
