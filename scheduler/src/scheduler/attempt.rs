//! One scheduling cycle: from the queue to a node, or back.

use std::time::Duration;

use berth_abi::{Hook, PodId};

use super::failure::{Failure, Rejection};
use super::selection::{Choice, NO_NODES, select_node, select_node_with_report};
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
        let choice = match obstacle {
            Some(status) => Err(status),
            None => self.choose(&mut cycle),
        };
        self.metrics().algorithm_duration.observe(self.runtime.elapsed_since(started).as_secs_f64());

        if timing == Timing::Early
            && let Ok(Choice::NoneFits(diagnosis)) = &choice
        {
            self.resume_backoff(&cycle, diagnosis, started);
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

    fn explains(&self) -> bool {
        self.mode == Mode::Simulate { explain: true }
    }

    fn choose(&mut self, cycle: &mut Cycle) -> Result<Choice, Status> {
        if !self.explains() {
            return self.run_plugins(cycle, select_node);
        }
        let reported = self.run_plugins(cycle, select_node_with_report)?;
        self.actions.push(Action::Report { pod: self.cache.pod_ref(cycle.pod()), nodes: reported.nodes });
        Ok(reported.choice)
    }

    pub(super) fn report_stopped(&mut self, cycle: &mut Cycle, status: &Status) {
        if self.explains() {
            let nodes = self.run_plugins(cycle, |framework| framework.report_stopped(status));
            self.actions.push(Action::Report { pod: self.cache.pod_ref(cycle.pod()), nodes });
        }
    }

    fn post_filter(&mut self, cycle: &mut Cycle, diagnosis: &Diagnosis) -> Failure {
        let mut message = diagnosis.message(self.cluster().nodes().len());
        let result = self.run_plugins(cycle, |framework| framework.post_filter(diagnosis));
        if !result.message.is_empty() {
            message = format!("{message} {}", result.message.trim_end());
        }
        let rejection = Rejection::of_diagnosis(diagnosis, cycle.profile()).with_likeness(self.likeness_of(cycle));
        Failure::rejected(message, rejection).with_nomination(result.nomination)
    }

    /// The pod gets the attempt that it was due, with preemption, when its backoff ends.
    fn resume_backoff(&mut self, cycle: &Cycle, diagnosis: &Diagnosis, started: Duration) {
        self.pacing.record_failed_early_attempt(self.now(), self.runtime.elapsed_since(started));
        let Some(pending) = self.pending.get(&cycle.pod()) else { return };
        let backoff_until = pending.failures.backoff_until();
        let rejection = Rejection::of_diagnosis(diagnosis, cycle.profile()).with_likeness(self.likeness_of(cycle));
        self.add_to_unschedulable(cycle, rejection.provisional(), backoff_until, Some(backoff_until));
    }

    /// A simulation retries every pod, because its last message is its answer.
    fn likeness_of(&self, cycle: &Cycle) -> Option<u64> {
        let may_preempt = self.cluster().pod_at(cycle.pod()).may_preempt();
        cycle.likeness(may_preempt).filter(|_| self.mode == Mode::Run)
    }
}
