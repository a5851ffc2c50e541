//! DefaultPreemption, as kube-scheduler does it.

use std::hash::BuildHasher;

use berth_abi::{Code, Hook, NodeId};
use rustc_hash::FxBuildHasher;

use super::budgets::Budgets;
use super::eligibility::{may_be_resolved, why_ineligible};
use super::leavers::Leavers;
use super::victim_choice::may_have_victims;
use super::victims::{Candidate, NodeOutcome, try_node};
use crate::configuration::{PluginIndex, PreemptionArgs};
use crate::framework::{Diagnosis, Framework, Nomination, Status};
use crate::reuse::{Hopeless, KnownRejection, Memo, Verdicts};

const NOT_HELPFUL: &str = "Preemption is not helpful for scheduling";
const NO_VICTIMS: &str = "No preemption victims found for incoming pod";
const ROOM_LOST: &str = "not eligible because another scheduler took the room that it last preempted for.";

pub(super) enum Preemption {
    Nominated(Nomination),
    /// No node would do, so an earlier nomination is withdrawn.
    NoCandidate(Status),
    /// No search was made, or a plugin failed in it. An earlier nomination stands.
    Stopped(Status),
}

/// The rejected nodes, by whether preemption might help.
#[derive(Default)]
struct Triage {
    promising: Vec<NodeId>,
    without_victims: Vec<NodeId>,
    unresolvable: Vec<NodeId>,
}

impl Triage {
    fn of(framework: &mut Framework, diagnosis: &Diagnosis) -> Self {
        let mut triage = Self::default();
        for (node, status) in diagnosis.iter() {
            if !may_be_resolved(framework, status) {
                triage.unresolvable.push(node);
            } else if may_have_victims(framework, node) {
                triage.promising.push(node);
            } else {
                triage.without_victims.push(node);
            }
        }
        triage
    }
}

/// One pod's search for the node on which preemption costs least.
pub(super) struct Evaluator<'a> {
    plugin: PluginIndex,
    args: PreemptionArgs,
    known: Option<&'a mut KnownRejection>,
    /// The table in which equal pods note the nodes that are hopeless.
    verdicts: Option<Verdicts>,
    budgets: Budgets,
    candidates: Vec<Candidate>,
    failures: Diagnosis,
}

impl<'a> Evaluator<'a> {
    pub fn new(plugin: PluginIndex, args: PreemptionArgs, known: Option<&'a mut KnownRejection>) -> Self {
        let budgets = Budgets::default();
        Self { plugin, args, known, verdicts: None, budgets, candidates: Vec::new(), failures: Diagnosis::default() }
    }

    pub fn preempt(mut self, framework: &mut Framework, diagnosis: &Diagnosis, memo: Option<&mut Memo>) -> Preemption {
        framework.env().metrics.preemption_attempts.inc();
        if let Some(reason) = framework.why_unreadable(self.plugin) {
            self.set_apart();
            return Preemption::Stopped(self.refusal(&reason));
        }
        if framework.env().losses.has_lost(framework.cycle().pod(), framework.now()) {
            self.set_apart();
            return Preemption::NoCandidate(self.refusal(ROOM_LOST));
        }
        if let Some(reason) = why_ineligible(framework, diagnosis) {
            return Preemption::Stopped(self.refusal(reason));
        }
        if let Err(status) = self.find_candidates(framework, diagnosis, memo) {
            self.set_apart();
            return Preemption::Stopped(status);
        }

        let cluster = framework.cluster();
        let Some(best) = self.candidates.iter().min_by_key(|candidate| candidate.cost(framework)) else {
            return Preemption::NoCandidate(
                self.refusal(&self.failures.message(framework.env().cache.selected_count())),
            );
        };
        framework.env().metrics.preemption_victims.observe(best.victims.pods.len() as f64);
        let node = cluster.node_at(best.node).name().to_owned();
        let priority = framework.pod().priority();
        let is_firm = best.victims.pods.iter().any(|victim| cluster.pod_at(*victim).priority() >= priority);
        let Leavers { pods, reasons, .. } = best.victims.clone();
        Preemption::Nominated(Nomination { node: Some(node), victims: pods, reasons, is_firm })
    }

    fn refusal(&self, reason: &str) -> Status {
        Status::of_plugin(self.plugin, Code::Unschedulable, format!("preemption: {reason}"))
    }

    fn unresolvable(&self, reason: &str) -> Status {
        Status::of_plugin(self.plugin, Code::UnschedulableAndUnresolvable, reason)
    }

    fn set_apart(&mut self) {
        if let Some(known) = &mut self.known {
            known.set_apart();
        }
    }

    fn find_candidates(
        &mut self,
        framework: &mut Framework,
        diagnosis: &Diagnosis,
        memo: Option<&mut Memo>,
    ) -> Result<(), Status> {
        let Triage { mut promising, without_victims, unresolvable } = Triage::of(framework, diagnosis);
        let enough = self.args.enough_candidates(promising.len() + without_victims.len());
        self.failures.reject(unresolvable, self.unresolvable(NOT_HELPFUL));
        self.failures.reject(without_victims, self.unresolvable(NO_VICTIMS));
        if promising.len() > enough {
            // A search that is cut short starts elsewhere next time.
            let start = FxBuildHasher.hash_one(framework.cycle().id()) as usize % promising.len();
            promising.rotate_left(start);
        }

        // What plugins or the API server let an equal pod evict may have changed since.
        let may_have_changed =
            !framework.profile().at(Hook::ChooseVictims).is_empty() || framework.env().refusals.has_refused_evictions();
        let key = self.known.as_ref().filter(|_| !may_have_changed).map(|known| known.key().to_vec());
        let (Some(memo), Some(key)) = (memo, key) else { return self.try_each(framework, &promising, enough) };
        self.verdicts = memo.take_verdicts(&key);
        let outcome = self.try_each(framework, &promising, enough);
        if let Some(verdicts) = self.verdicts.take() {
            memo.put_verdicts(key, verdicts, framework.cluster().node_indexes());
        }
        outcome
    }

    fn has_enough(&self, enough: usize) -> bool {
        self.candidates.len() >= enough && self.candidates.iter().any(|it| it.budget_violations == 0)
    }

    fn try_each(&mut self, framework: &mut Framework, nodes: &[NodeId], enough: usize) -> Result<(), Status> {
        // Once a plugin is ignored, this pod's answers are no longer those of equal pods.
        let mut is_like_equal_pods = true;
        for &node in nodes {
            let shared = self.verdicts.as_ref().filter(|_| is_like_equal_pods);
            if let Some(Hopeless(status)) = shared.and_then(|it| it.hopeless(framework.cluster().node_at(node))) {
                self.failures.reject_like_last(node, status);
                continue;
            }
            if self.has_enough(enough) || (!self.candidates.is_empty() && framework.is_out_of_time()) {
                break;
            }
            let tried = framework.watch_plugins(|framework| try_node(framework, node, &mut self.budgets));
            // A plugin that fails now does not spoil what was found while it worked.
            let has_failed = tried.value.is_err() || tried.has_ignored_a_plugin;
            if has_failed && !self.candidates.is_empty() {
                break;
            }
            is_like_equal_pods &= !tried.has_ignored_a_plugin;
            let outcome = tried.value?;
            self.share(framework, node, &outcome, is_like_equal_pods);
            self.record(node, outcome);
        }
        Ok(())
    }

    /// Notes a hopeless node for equal pods. Any other finding sets this pod apart from them.
    fn share(&mut self, framework: &Framework, node: NodeId, outcome: &NodeOutcome, is_like_equal_pods: bool) {
        if let NodeOutcome::Hopeless(status) = outcome
            && is_like_equal_pods
            && self.known.as_ref().is_some_and(|known| known.covers(status, framework.profile()))
            && let Some(verdicts) = &mut self.verdicts
        {
            verdicts.set_hopeless(framework.cluster().node_at(node), Hopeless(status));
        } else if !matches!(outcome, NodeOutcome::NoVictims) {
            self.set_apart();
        }
    }

    fn record(&mut self, node: NodeId, outcome: NodeOutcome) {
        match outcome {
            NodeOutcome::Candidate(candidate) => self.candidates.push(candidate),
            NodeOutcome::NoVictims => self.failures.reject_like_last(node, &self.unresolvable(NO_VICTIMS)),
            NodeOutcome::Hopeless(status) | NodeOutcome::Taken(status) => self.failures.reject_like_last(node, &status),
            NodeOutcome::NotHelpful => {
                self.failures.reject([node], Status::of_plugin(self.plugin, Code::Unschedulable, NOT_HELPFUL));
            }
        }
    }
}
