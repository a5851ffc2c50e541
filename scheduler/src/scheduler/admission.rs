//! Getting pods into the queue, and through PreEnqueue.

use std::time::Duration;

use berth_abi::{Hook, PodId, PodState};

use super::failure::{Failure, Rejection};
use super::state::{Mode, NewCycle, Scheduler};
use crate::action::Action;
use crate::clock::Millis;
use crate::framework::{Cycle, Rank, Share, Status};
use crate::pending::GateReport;
use crate::queue::{AT_ONCE, QueuedPod, RejectedAt};

/// Keeps two plugins that activate each other's pods from taking all the time.
const MIN_RETRY: Millis = 50;
/// Events expire, by default after an hour.
const REPEAT_GATE_REPORT: Millis = 30 * 60 * 1000;
/// After admitting pods for this long, the driver gets a turn.
const MAX_BATCH: Duration = Duration::from_millis(2);

#[derive(PartialEq, Eq)]
pub(super) enum Admission {
    Finished,
    /// No attempt may start yet, because a pod that is still due may go first.
    Unfinished,
}

impl Scheduler {
    /// Lets a queued pod skip the rest of its backoff.
    pub fn activate(&mut self, uid: &str) {
        let Some(pod) = self.pod_by_uid(uid) else { return };
        let Some(pending) = self.pending.get(&pod) else { return };
        let pause = if self.mode == Mode::Run { MIN_RETRY } else { 0 };
        self.queue.activate_by(pod, pending.queued_at + pause);
    }

    /// Stops retrying a pod.
    pub fn give_up(&mut self, pod: PodId) {
        self.queue.remove(pod);
    }

    /// Undoes [`give_up`](Self::give_up).
    pub fn take_up(&mut self, pod: PodId) {
        if self.cache.state_of(pod) == PodState::Pending {
            self.add_to_backoff(pod, AT_ONCE);
        }
    }

    /// Has a pending pod looked at afresh, if it is ours and is not being bound.
    pub(super) fn enqueue(&mut self, pod: PodId, event: &'static str) {
        let Some(pending) = self.pending.get(&pod) else { return };
        let is_ours = self.mode != Mode::Shadow && self.profile_of(pod).is_some();
        if self.cache.state_of(pod) != PodState::Pending || !is_ours {
            self.queue.remove(pod);
            return;
        }
        let until = if pending.attempts == 0 { AT_ONCE } else { pending.queued_at + MIN_RETRY };
        self.add_to_backoff(pod, until);
        self.count_incoming("active", event, 1);
    }

    pub(super) fn enqueue_all(&mut self, event: &'static str) {
        let pods: Vec<PodId> = self.pending.keys().copied().collect();
        for pod in pods {
            self.enqueue(pod, event);
        }
    }

    pub(super) fn queued(&self, pod: PodId) -> Option<QueuedPod> {
        let pending = self.pending.get(&pod)?;
        Some(QueuedPod { sort_key: pending.sort_key, arrival: pending.arrival, pod, share: pending.share })
    }

    pub(super) fn add_to_backoff(&mut self, pod: PodId, until: Millis) {
        if let Some(queued) = self.queued(pod) {
            self.queue.add_backoff(queued, until);
        }
    }

    /// Makes active the pods whose time has come.
    pub(super) fn admit_due(&mut self) -> Admission {
        self.deliver_events();
        let started = self.runtime.read_stopwatch();
        while let Some(pod) = self.queue.pop_due(self.now()) {
            if self.defer_if_suspect(pod) {
                continue;
            }
            if self.admit(pod)
                && let Some(queued) = self.queued(pod)
            {
                self.queue.add_active(queued);
            }
            if self.runtime.elapsed_since(started) > MAX_BATCH {
                return Admission::Unfinished;
            }
        }
        Admission::Finished
    }

    /// Runs PreEnqueue and QueueSort, and tells whether the pod may be attempted. If not, it is queued again.
    pub(super) fn admit(&mut self, pod: PodId) -> bool {
        let started = self.runtime.read_stopwatch();
        let Some(NewCycle { mut cycle, obstacle }) =
            self.begin_cycle(pod, &[Hook::PreEnqueue, Hook::QueueSort, Hook::QueueShare])
        else {
            return false;
        };
        let outcome = match obstacle {
            Some(status) => Err(status),
            None => self.run_plugins(&mut cycle, |framework| framework.enqueue()),
        };
        match &outcome {
            Ok(Rank { sort_key, share }) => {
                if let Some(pending) = self.pending.get_mut(&pod) {
                    pending.sort_key = *sort_key;
                    pending.share = share.map(|share| share.id);
                    pending.gate_report = None;
                }
            }
            Err(status) if status.is_error() => {
                self.report_stopped(&mut cycle, status);
                self.count_pod_attempt(pod);
                self.fail(&cycle, started, Failure::error(status.message()));
            }
            Err(status) => {
                self.report_stopped(&mut cycle, status);
                self.gate(&cycle, status);
            }
        }
        self.end_cycle(cycle);
        outcome.is_ok()
    }

    /// Asks anew how the shares stand between which the queue must choose.
    pub(super) fn refresh_standings(&mut self) {
        for head in self.queue.heads_without_standing() {
            let Some(id) = head.share else { continue };
            let Some(NewCycle { mut cycle, .. }) = self.begin_cycle(head.pod, &[Hook::QueueShare]) else { continue };
            // A failure has been logged, and the pod meets it again in its own attempt.
            let share = self.run_plugins(&mut cycle, |framework| framework.queue_share()).ok().flatten();
            self.queue.set_standing(Share { id, standing: share.map_or(0, |share| share.standing) });
            self.end_cycle(cycle);
        }
    }

    fn gate(&mut self, cycle: &Cycle, status: &Status) {
        let pod = cycle.pod();
        let now = self.now();
        let Some(pending) = self.pending.get_mut(&pod) else { return };
        let message = status.message();
        let is_known = |last: &GateReport| last.message == message && now - last.made_at < REPEAT_GATE_REPORT;
        let is_news = !pending.gate_report.as_ref().is_some_and(is_known);
        if is_news {
            pending.gate_report = Some(GateReport { message: message.clone(), made_at: now });
        }
        let plugin = status.plugin.map_or("", |plugin| cycle.profile().plugin_name(plugin)).to_owned();
        self.actions.push(Action::Gated { pod: self.cache.pod_ref(pod), plugin, message, is_news });

        let rejection = Rejection::by_plugin(status.plugin, cycle.profile(), RejectedAt::PreEnqueue);
        let backoff_until = self.now() + MIN_RETRY;
        self.add_to_unschedulable(cycle, rejection, backoff_until, self.retry_time(cycle, backoff_until));
    }
}
