//! One scheduling cycle: from the queue to a node, or back.

use berth_abi::{Code, Hook, PodId};

use super::failure::{Failure, Rejection};
use super::selection::{Choice, NO_NODES, ReportedChoice, select_node, select_node_with_report};
use super::state::{Mode, NewCycle, Scheduler};
use crate::action::Action;
use crate::framework::{Cycle, Diagnosis, Nomination, Status};
use crate::queue::RejectedAt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Timing {
    Due,
    /// The pod's backoff has not ended. If it does not fit, that is not counted or reported.
    Early,
}

impl Scheduler {
    pub(super) fn attempt(&mut self, pod: PodId, timing: Timing) {
        let started = self.runtime.read_stopwatch();
        let Some(NewCycle { mut cycle, obstacle }) = self.begin_cycle(pod, Hook::ALL) else { return };
        let group = obstacle.map_or_else(|| self.run_plugins(&mut cycle, |framework| framework.form_group()), Err);
        let choice = match group {
            Ok(Some(group)) => return self.attempt_group(cycle, group, timing, started),
            Ok(None) => self.choose_alone(&mut cycle),
            Err(status) if status.is_error() || status.plugin.is_none() => Err(status),
            Err(rejection) => {
                self.report_stopped(&mut cycle, &rejection);
                let nodes = self.cluster().nodes().map(|node| node.id());
                Ok(Choice::NoneFits(Diagnosis::of_pod(nodes, rejection)))
            }
        };
        self.stop_saving_for_pod(pod);
        self.metrics().algorithm_duration.observe(self.runtime.elapsed_since(started).as_secs_f64());

        if timing == Timing::Early
            && let Ok(Choice::NoneFits(diagnosis)) = &choice
        {
            self.pacing.record_failed_early_attempt(self.now(), self.runtime.elapsed_since(started));
            self.resume_backoff(&cycle, self.rejection_of(&cycle, diagnosis));
            self.end_cycle(cycle);
            return;
        }

        self.count_pod_attempt(pod);
        let failure = match choice {
            Ok(Choice::Node(node)) => return self.reserve(cycle, node, started),
            Ok(Choice::NoNodes) => {
                let rejection = Rejection::by_plugin(None, cycle.profile(), RejectedAt::Filter);
                Failure::rejected(NO_NODES.into(), rejection).with_nomination(Some(Nomination::default()))
            }
            Ok(Choice::NoneFits(diagnosis)) => self.post_filter(&mut cycle, &diagnosis),
            Err(status) => {
                self.report_stopped(&mut cycle, &status);
                Failure::of_status(&status, cycle.profile(), RejectedAt::Filter)
            }
        };
        self.fail(&cycle, started, failure);
        self.end_cycle(cycle);
    }

    pub(super) fn count_pod_attempt(&mut self, pod: PodId) {
        if let Some(pending) = self.pending.get_mut(&pod) {
            pending.attempts = pending.attempts.saturating_add(1);
        }
    }

    pub(super) fn explains(&self) -> bool {
        self.mode == Mode::Simulate { explain: true }
    }

    /// It has a report only when the simulation explains.
    pub(super) fn choose(&mut self, cycle: &mut Cycle) -> Result<ReportedChoice, Status> {
        if self.explains() {
            return self.run_plugins(cycle, select_node_with_report);
        }
        Ok(ReportedChoice { choice: self.run_plugins(cycle, select_node)?, nodes: Vec::new() })
    }

    fn choose_alone(&mut self, cycle: &mut Cycle) -> Result<Choice, Status> {
        if let Some(reason) = self.pending.get(&cycle.pod()).and_then(|pending| pending.unsupported.as_deref()) {
            return Err(Status::of_berth(Code::UnschedulableAndUnresolvable, reason));
        }
        let ReportedChoice { choice, nodes } = self.choose(cycle)?;
        if self.explains() {
            self.actions.push(Action::Report { pod: self.cache.pod_ref(cycle.pod()), nodes });
        }
        Ok(choice)
    }

    pub(super) fn report_stopped(&mut self, cycle: &mut Cycle, status: &Status) {
        if self.explains() {
            let nodes = self.run_plugins(cycle, |framework| framework.report_stopped(status));
            self.actions.push(Action::Report { pod: self.cache.pod_ref(cycle.pod()), nodes });
        }
    }

    fn post_filter(&mut self, cycle: &mut Cycle, diagnosis: &Diagnosis) -> Failure {
        let mut message = diagnosis.message(self.cluster().nodes().len());
        if let Some(reason) = diagnosis.condition_reason() {
            let failure = Failure::rejected(message, self.rejection_of(cycle, diagnosis));
            return failure.with_condition_reason(Some(reason.into())).with_nomination(Some(Nomination::default()));
        }
        let result = self.run_plugins(cycle, |framework| framework.post_filter(diagnosis));
        if !result.message.is_empty() {
            message = format!("{message} {}", result.message.trim_end());
        }
        Failure::rejected(message, self.rejection_of(cycle, diagnosis)).with_nomination(result.nomination)
    }

    /// The pod gets the attempt that it was due, with preemption, when its backoff ends.
    pub(super) fn resume_backoff(&mut self, cycle: &Cycle, rejection: Rejection) {
        let Some(pending) = self.pending.get(&cycle.pod()) else { return };
        let backoff_until = pending.failures.backoff_until();
        self.add_to_unschedulable(cycle, rejection.provisional(), backoff_until, Some(backoff_until));
    }

    fn rejection_of(&self, cycle: &Cycle, diagnosis: &Diagnosis) -> Rejection {
        let may_preempt = self.cluster().pod_at(cycle.pod()).may_preempt();
        let share = self.pending.get(&cycle.pod()).and_then(|pending| pending.share);
        // A simulation retries every pod, because its last message is its answer.
        let likeness = cycle.likeness(may_preempt, share).filter(|_| self.mode == Mode::Run || self.is_replaying);
        Rejection::of_diagnosis(diagnosis, cycle.profile()).with_likeness(likeness)
    }
}
