//! What follows an attempt that ends without a binding.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use berth_abi::{Events, PodId};
use berth_objects::ScheduledCondition;

use super::state::{Mode, Scheduler};
use crate::action::Action;
use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::events::EventSet;
use crate::framework::{Cycle, Diagnosis, Nomination, Profile, Status};
use crate::queue::{Cohort, RejectedAt, Unschedulable};
use crate::text::printable;

/// As in kube-scheduler, an unschedulable pod is retried after this long even if nothing changes.
const MAX_UNSCHEDULABLE: Millis = 5 * 60 * 1000;
const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// Who says that a pod does not fit, and what could change their minds.
#[derive(Clone)]
pub(super) struct Rejection {
    plugins: BTreeSet<PluginIndex>,
    hints: EventSet,
    rejected_at: RejectedAt,
    likeness: Option<u64>,
    is_provisional: bool,
    least_backoff: Millis,
}

impl Rejection {
    fn new(plugins: BTreeSet<PluginIndex>, hints: EventSet, rejected_at: RejectedAt) -> Self {
        Self { plugins, hints, rejected_at, likeness: None, is_provisional: false, least_backoff: 0 }
    }

    pub fn by_plugin(plugin: Option<PluginIndex>, profile: &Profile, rejected_at: RejectedAt) -> Self {
        Self::by_plugins(plugin.into_iter().collect(), profile, rejected_at)
    }

    pub fn by_plugins(plugins: BTreeSet<PluginIndex>, profile: &Profile, rejected_at: RejectedAt) -> Self {
        let hints = plugins.iter().fold(EventSet::NONE, |hints, plugin| hints | profile.queueing_hints(*plugin));
        Self::new(plugins, hints, rejected_at)
    }

    pub fn with_hints(self, more: EventSet) -> Self {
        Self { hints: self.hints | more, ..self }
    }

    pub fn with_least_backoff(self, least_backoff: Millis) -> Self {
        Self { least_backoff, ..self }
    }

    pub fn of_diagnosis(diagnosis: &Diagnosis, profile: &Profile) -> Self {
        Self::new(diagnosis.plugins(), profile.queueing_hints_for(diagnosis), RejectedAt::Filter)
    }

    pub fn with_likeness(self, likeness: Option<u64>) -> Self {
        Self { likeness, ..self }
    }

    /// Preemption has yet to be tried.
    pub fn provisional(self) -> Self {
        Self { is_provisional: true, ..self }
    }
}

#[derive(Clone)]
pub(super) struct Failure {
    message: String,
    /// `None` for kube-scheduler's own reasons.
    condition_reason: Option<String>,
    /// `None` for an error, after which the pod is retried when its backoff ends.
    rejection: Option<Rejection>,
    /// What has happened since the plugins looked at the cluster.
    missed_events: EventSet,
    /// `None` leaves the pod's nomination as it is.
    nomination: Option<Nomination>,
}

impl Failure {
    /// As in kube-scheduler, an error withdraws the pod's nomination.
    pub fn error(message: String) -> Self {
        let nomination = Some(Nomination::default());
        Self { message, condition_reason: None, rejection: None, missed_events: EventSet::NONE, nomination }
    }

    pub fn rejected(message: String, rejection: Rejection) -> Self {
        Self { rejection: Some(rejection), nomination: None, ..Self::error(message) }
    }

    pub fn with_condition_reason(self, condition_reason: Option<String>) -> Self {
        Self { condition_reason, ..self }
    }

    pub fn of_status(status: &Status, profile: &Profile, rejected_at: RejectedAt) -> Self {
        if status.is_error() {
            return Self::error(status.message());
        }
        Self::rejected(status.message(), Rejection::by_plugin(status.plugin, profile, rejected_at))
    }

    /// For Reserve and Permit, whose rejections kube-scheduler words as if there were one node.
    pub fn on_chosen_node(status: &Status, profile: &Profile) -> Self {
        let mut failure = Self::of_status(status, profile, RejectedAt::Reserve);
        if !status.is_error() {
            failure.message = format!("0/1 nodes are available: 1 {}.", failure.message);
        }
        failure
    }

    pub fn with_nomination(self, nomination: Option<Nomination>) -> Self {
        Self { nomination, ..self }
    }

    pub fn with_missed_events(self, missed_events: EventSet) -> Self {
        Self { missed_events, ..self }
    }
}

impl Scheduler {
    /// Reports a failed attempt, queues the pod again, and evicts its victims.
    pub(super) fn fail(&mut self, cycle: &Cycle, started: Duration, failure: Failure) {
        let pod = cycle.pod();
        let is_error = failure.rejection.is_none();
        self.count_attempt(cycle.profile(), if is_error { "error" } else { "unschedulable" }, started);
        let message = self.message_to_report(pod, printable(&failure.message, MAX_MESSAGE_BYTES));
        self.actions.push(Action::Failed { pod: self.cache.pod_ref(pod), message: message.clone(), is_error });

        if let Some(nomination) = &failure.nomination {
            self.nominate(pod, nomination.node.as_deref());
            if nomination.is_firm {
                self.nominator.make_firm(pod);
            }
        }
        self.requeue(cycle, failure.rejection, failure.missed_events);
        let reason = if is_error { "SchedulerError" } else { "Unschedulable" };
        let reason = failure.condition_reason.unwrap_or_else(|| reason.into());
        self.update_status(pod, Some(ScheduledCondition { reason, message }));

        if let Some(Nomination { node: Some(node), victims, .. }) = failure.nomination
            && !victims.is_empty()
        {
            self.evict(pod, node, victims);
        }
    }

    /// The pod keeps its last message if too many have lately been rewritten just for their counts.
    fn message_to_report(&mut self, pod: PodId, message: String) -> String {
        let last = self.pending.get(&pod).and_then(|pending| pending.status.message());
        match last {
            Some(last) if self.mode == Mode::Run && !self.recounts.admit(last, &message, self.runtime.now()) => {
                last.into()
            }
            _ => message,
        }
    }

    pub(super) fn count_attempt(&self, profile: &Profile, result: &'static str, started: Duration) {
        let labels = [("result", result.into()), ("profile", profile.label().clone())];
        let seconds = self.runtime.elapsed_since(started).as_secs_f64();
        self.metrics().attempts.get_or_create(&labels).inc();
        self.metrics().attempt_duration.get_or_create(&labels).observe(seconds);
    }

    fn requeue(&mut self, cycle: &Cycle, rejection: Option<Rejection>, missed_events: EventSet) {
        let now = self.now();
        let Some(pending) = self.pending.get_mut(&cycle.pod()) else { return };
        pending.queued_at = now;
        match &rejection {
            Some(rejection) => {
                pending.failures.record_rejection(now, self.backoff);
                pending.failures.back_off_until(now + rejection.least_backoff);
            }
            None => pending.failures.record_error(now, self.backoff),
        }
        let backoff_until = pending.failures.backoff_until();

        // A reload would have retried the pod, had it not been in a cycle of the old profile.
        let has_missed_reload = !self.profiles.iter().any(|profile| Rc::ptr_eq(profile, cycle.profile()));
        match rejection {
            Some(rejection) if !has_missed_reload && !rejection.hints.intersects(missed_events) => {
                self.add_to_unschedulable(cycle, rejection, backoff_until, self.retry_time(cycle, backoff_until));
            }
            _ if self.profile_of(cycle.pod()).is_none() => {}
            _ => {
                let paused_until = cycle.paused_until().filter(|_| !has_missed_reload);
                self.add_to_backoff(cycle.pod(), backoff_until.max(paused_until.unwrap_or(backoff_until)));
                self.count_incoming("backoff", "ScheduleAttemptFailure", 1);
            }
        }
    }

    /// When an unschedulable pod is retried if nothing happens. A simulation would never end.
    pub(super) fn retry_time(&self, cycle: &Cycle, backoff_until: Millis) -> Option<Millis> {
        let delay = cycle.retry_after().map_or(MAX_UNSCHEDULABLE, |delay| delay.min(MAX_UNSCHEDULABLE));
        let keeps_time = self.mode == Mode::Run || (self.is_replaying && cycle.retry_after().is_some());
        keeps_time.then(|| backoff_until.max(self.now() + delay))
    }

    pub(super) fn add_to_unschedulable(
        &mut self,
        cycle: &Cycle,
        rejection: Rejection,
        backoff_until: Millis,
        retry_at: Option<Millis>,
    ) {
        let Some(queued) = self.queued(cycle.pod()) else { return };
        let Rejection { plugins, mut hints, rejected_at, likeness, is_provisional, .. } = rejection;
        let skips_backoff = self.is_replaying && rejected_at == RejectedAt::Filter;
        let backoff_until = if skips_backoff { self.now() } else { backoff_until };
        if rejected_at != RejectedAt::PreEnqueue {
            // Whoever rejected the other nodes, a new one has not been asked about.
            hints |= Events::NODE_ADDED.into();
        }
        if self.nominator.node_of(cycle.pod()).is_some() {
            hints |= (Events::POD_REMOVED | Events::NODE_DELETED).into();
        }
        let profile = Rc::clone(cycle.profile());
        let cohort = Cohort { hints, likeness };
        let unschedulable =
            Unschedulable { profile, plugins, rejected_at, cohort, is_provisional, backoff_until, retry_at };
        self.count_incoming(unschedulable.queue_name(), "ScheduleAttemptFailure", 1);
        self.queue.add_unschedulable(queued, unschedulable);
    }

    /// Asks for the pod's status to show its nomination, and this condition or else its last.
    fn update_status(&mut self, pod: PodId, condition: Option<ScheduledCondition>) {
        let Some(pending) = self.pending.get_mut(&pod) else { return };
        let nominated_node = self.nominator.node_of(pod).map(String::from);
        let takes_a_write = pending.status.desire(condition, nominated_node);
        if takes_a_write {
            self.actions.extend(pending.status.write(self.cache.pod_ref(pod)));
        }
    }

    fn evict(&mut self, preemptor: PodId, node: String, victims: Vec<PodId>) {
        self.withdraw_lower_nominations(preemptor, &node);
        let mut evicted = Vec::new();
        for victim in victims {
            // One that is not yet being bound only goes back to the queue.
            let is_aborted = self.abort_binding(victim, Failure::error("preempted while it waited to be bound".into()));
            if !is_aborted {
                self.cache.mark_preempted(victim);
                evicted.push(self.cache.pod_ref(victim));
            }
        }
        self.actions.push(Action::Evict { preemptor: self.cache.pod_ref(preemptor), node, victims: evicted });
    }

    /// Our pods of lower priority may no longer fit the node, and should look elsewhere.
    fn withdraw_lower_nominations(&mut self, preemptor: PodId, node: &str) {
        let priority_of = |pod: PodId| self.cluster().pod_at(pod).priority();
        let is_outranked = |pod: &PodId| {
            priority_of(*pod) < priority_of(preemptor)
                && !self.nominator.is_firm(*pod)
                && self.profile_of(*pod).is_some()
        };
        let outranked: Vec<PodId> = self.nominator.pods_on(node).filter(is_outranked).collect();
        for pod in outranked {
            self.nominate(pod, None);
            self.update_status(pod, None);
        }
    }

    /// Takes an `Evict` action's failure, and lets the preemptor try again.
    pub fn eviction_failed(&mut self, victim_uid: &str, preemptor_uid: &str) {
        if let Some(victim) = self.pod_by_uid(victim_uid) {
            self.cache.unmark_preempted(victim);
        }
        if let Some(preemptor) = self.pod_by_uid(preemptor_uid) {
            self.queue.activate_by(preemptor, self.now() + self.backoff.max);
        }
    }
}
