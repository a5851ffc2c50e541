//! How attempts and bindings end, what the driver answers, and what plugins ask for.

use std::time::Duration;

use berth_abi::PodId;
use berth_devices::WriteOutcome;
use berth_objects::ScheduledCondition;

use super::Scheduler;
use crate::action::{Action, ObjectRef, Ticket, WriteId};
use crate::binding::{Ended, Progress, Unreserved};
use crate::failure::Failure;
use crate::framework::{self, Cycle, PluginRequest, Profile, Request};
use crate::plan::Plan;
use crate::preemption::{Preemption, needs_firm_hold, outranked_nominees};

/// The driver's answers to actions.
impl Scheduler {
    /// Takes the API server's final answer to a `Bind` action.
    pub fn finish_binding(&mut self, ticket: Ticket, outcome: Result<(), String>) {
        let ended = self.binder.finish(ticket, outcome.map_err(Failure::error), &mut self.env);
        self.conclude(ended);
        self.serve_requests();
    }

    /// Whether the binding that a `Write` action was for still goes on.
    pub fn is_binding(&self, ticket: Ticket) -> bool {
        self.binder.is_current(ticket)
    }

    /// Takes a `Write` action's failure. If the binding has been sent since, only the reply was lost.
    pub fn write_failed(&mut self, ticket: Ticket, message: String) {
        if self.is_binding(ticket) {
            self.abort_binding(ticket.pod, message);
            self.serve_requests();
        }
    }

    /// Takes the answer to a `WriteClaims` action: an outcome for each write that was begun, in order.
    pub fn finish_claim_writes(&mut self, id: WriteId, outcomes: &[WriteOutcome], error: Option<String>) {
        let written = self.binder.finish_claim_writes(id, outcomes, error, &mut self.env);
        self.actions.extend(written.undo);
        self.conclude(written.ended);
        self.serve_requests();
    }

    /// Takes an `Evict` action's failure, and lets the preemptor try again with other victims.
    pub fn eviction_failed(&mut self, victim_uid: &str, preemptor_uid: &str) {
        let victim = self.pod_by_uid(victim_uid);
        let is_news = victim.is_some_and(|victim| self.env.refusals.respite_of(victim, self.env.now()).is_none());
        if let Some(victim) = victim {
            self.env.cache.unmark_preempted(victim);
            self.env.refusals.record_eviction(victim, self.env.clock.now());
        }
        if let Some(preemptor) = self.pod_by_uid(preemptor_uid) {
            // A group that is partly placed must not lose its turn.
            if is_news && self.queue.is_awaited(preemptor) {
                self.queue.retry_at_once(preemptor, self.env.now());
            } else {
                self.queue.activate_after_backoff(preemptor, self.env.now());
            }
        }
    }

    /// Takes the answer to a `Plan` action.
    pub fn adopt_plan(&mut self, id: u64, plan: Plan) {
        self.with_rebalancer(|rebalancer, env, outbox| rebalancer.adopt(id, plan, env, outbox));
    }

    /// Takes the API server's answer to an `EvictToMove` action.
    pub fn finish_eviction(&mut self, uid: &str, outcome: Result<(), String>) {
        self.rebalancer.finish_eviction(uid, outcome, self.env.now());
    }

    /// Takes the API server's answer to an `ObjectStatus` action.
    pub fn finish_status_write(&mut self, object: &ObjectRef, outcome: Result<(), String>) {
        self.reporter.finish_write(object, outcome, &self.env);
    }

    /// A victim stays, because another of the same `Evict` action could not be evicted.
    pub fn eviction_called_off(&mut self, victim_uid: &str) {
        let victim = self.pod_by_uid(victim_uid);
        if let Some(victim) = victim.filter(|victim| !self.cluster().pod_at(*victim).is_terminating()) {
            self.env.cache.unmark_preempted(victim);
        }
    }
}

/// Bindings.
impl Scheduler {
    /// Takes up one binding whose time or turn has come, and tells whether there was one.
    pub(super) fn advance_binding(&mut self) -> bool {
        match self.binder.advance(&mut self.env) {
            Progress::Idle => return false,
            Progress::GoesOn(actions) => {
                self.actions.extend(actions.into_iter().map(|it| self.rebalancer.annotate(it)))
            }
            Progress::HeldUp(pod) => {
                self.actions.extend(self.statuses.announce(pod, self.binder.node_of(pod), &self.env))
            }
            Progress::Ended(ended) => self.conclude(Some(ended)),
        }
        true
    }

    /// Rejects one pod that has waited in Permit too long, and tells whether there was one.
    pub(super) fn reject_expired(&mut self) -> bool {
        let ended = self.binder.reject_expired(&mut self.env);
        let has_rejected = ended.is_some();
        self.conclude(ended);
        has_rejected
    }

    pub(super) fn abort_bindings_on(&mut self, node: &str, reason: &str) {
        for pod in self.binder.pods_bound_for(node) {
            // The pod is not to blame, and the rest of its group may be bound already.
            if self.abort_binding(pod, reason.into()) {
                self.queue.retry_at_once(pod, self.env.now());
            }
        }
        // The room that such a member kept for its next attempt is no use now.
        for pod in Vec::from_iter(self.env.holds.nominees_on(node).filter(|pod| self.queue.is_awaited(*pod))) {
            self.queue.retry_at_once(pod, self.env.now());
        }
    }

    /// Gives up a binding that has not been sent, and tells whether there was one.
    fn abort_binding(&mut self, pod: PodId, message: String) -> bool {
        let ended = self.binder.abort(pod, Failure::error(message), &mut self.env);
        let has_aborted = ended.is_some();
        self.conclude(ended);
        has_aborted
    }

    /// Reports a pod that is bound, or queues again a pod that has given up its room.
    pub(super) fn conclude(&mut self, ended: Option<Ended>) {
        match ended {
            None => {}
            Some(Ended::Bound { pod, node, profile, started }) => {
                self.queue.count_scheduled(pod, &self.env);
                self.count_attempt(&profile, "scheduled", started);
                self.actions.push(Action::Scheduled { pod: self.env.cache.pod_ref(pod), node });
            }
            Some(Ended::Unreserved(unreserved)) => {
                let Unreserved { cycle, started, mut failure, events, is_urgent } = *unreserved;
                failure.missed_events |= self.new_events;
                // The room that the pod gives up may help other pods, but is no reason to retry this pod.
                self.new_events |= events;
                self.deliver_events();
                let pod = cycle.pod();
                self.fail(cycle, started, failure);
                if is_urgent {
                    self.queue.retry_at_once(pod, self.env.now());
                }
            }
        }
    }
}

/// Failures.
impl Scheduler {
    /// Reports a failed attempt, queues the pod again, evicts its victims, and ends its cycle.
    pub(super) fn fail(&mut self, cycle: Cycle, started: Duration, mut failure: Failure) {
        let pod = cycle.pod();
        self.count_attempt(cycle.profile(), if failure.is_error() { "error" } else { "unschedulable" }, started);
        let message = self.statuses.message_to_report(pod, &failure.message, &self.env);
        self.actions.push(Action::Failed {
            pod: self.env.cache.pod_ref(pod),
            message: message.clone(),
            kind: failure.kind,
        });

        if let Some(nomination) = &failure.nomination {
            self.nominate(pod, nomination.node.as_deref());
        }
        if failure.nomination.as_ref().is_some_and(|nomination| nomination.is_firm) || needs_firm_hold(pod, &self.env) {
            self.env.holds.make_firm(pod);
        }
        let condition = ScheduledCondition { reason: failure.reason(), message };
        self.queue.requeue(&cycle, failure.rejection, failure.missed_events, &self.env);
        self.actions.extend(self.statuses.update(pod, Some(condition), &self.env));

        if let Some(preemption) = failure.nomination.as_mut().and_then(|nomination| Preemption::take(pod, nomination)) {
            self.evict(vec![preemption]);
        }
        framework::end_cycle(cycle, &mut self.env);
    }

    /// Holds room for a pod on a node, or on none.
    pub(super) fn nominate(&mut self, pod: PodId, node: Option<&str>) {
        self.new_events |= self.env.holds.nominate(pod, node, &mut self.env.cache);
    }

    /// Asks for the evictions of one attempt, which stand or fall together.
    pub(super) fn evict(&mut self, preemptions: Vec<Preemption>) {
        let mut evictions = Vec::new();
        for mut preemption in preemptions {
            if let Some(node) = &preemption.node {
                self.claim_node(preemption.preemptor, node);
            }
            // A victim whose binding has not been sent only goes back to the queue.
            preemption
                .victims
                .retain(|victim| !self.abort_binding(*victim, "preempted while it waited to be bound".into()));
            if preemption.victims.iter().any(|victim| !self.env.cache.is_leaving(self.cluster().pod_at(*victim))) {
                self.note_evictions_for(preemption.preemptor);
            }
            for victim in &preemption.victims {
                self.env.cache.mark_preempted(*victim, self.env.clock.now());
            }
            evictions.extend(preemption.into_evictions(&self.env));
        }
        if !evictions.is_empty() {
            self.actions.push(Action::Evict { evictions });
        }
    }

    /// Where priority is not the only right to evict, pods could take each other's room in a circle. So a pod that has
    /// to evict a second time keeps its room.
    fn note_evictions_for(&mut self, preemptor: PodId) {
        let has_other_rights = self.env.profile_of(preemptor).is_some_and(|profile| profile.evicts_any_priority());
        if self.queue.note_evictions_for(preemptor) && has_other_rights {
            self.env.holds.make_firm(preemptor);
        }
    }

    fn claim_node(&mut self, preemptor: PodId, node: &str) {
        for pod in outranked_nominees(preemptor, node, &self.env) {
            self.nominate(pod, None);
            self.actions.extend(self.statuses.update(pod, None, &self.env));
        }
        self.guard.note_victim(node, 0, self.env.now());
    }

    fn count_attempt(&self, profile: &Profile, result: &'static str, started: Duration) {
        let labels = [("result", result.into()), ("profile", profile.label().clone())];
        let seconds = self.env.clock.elapsed_since(started).as_secs_f64();
        self.metrics().attempts.get_or_create(&labels).inc();
        self.metrics().attempt_duration.get_or_create(&labels).observe(seconds);
    }
}

/// What plugins ask for.
impl Scheduler {
    /// Serving a request may run plugins, whose requests are served in turn.
    pub(super) fn serve_requests(&mut self) {
        while !self.env.effects.is_empty() || self.binder.has_stranded() {
            let effects = std::mem::take(&mut self.env.effects);
            let stranded = self.binder.take_stranded();
            if effects.has_lost_instance {
                for pod in self.binder.pods_without_state() {
                    let ended = self.binder.abort_without_state(pod, &mut self.env);
                    self.conclude(ended);
                }
            }
            if let Some(priority) = effects.priority_of_hang.filter(|_| self.env.behaviour.defers_followers_of_a_hang) {
                self.queue.record_hang(priority);
            }
            for ticket in stranded {
                let ended = self.binder.reject_stranded(ticket, &mut self.env);
                self.conclude(ended);
            }
            for request in effects.requests.into_vec() {
                self.serve(request);
            }
        }
    }

    fn serve(&mut self, PluginRequest { plugin, request }: PluginRequest) {
        match request {
            Request::Event { pod, is_warning, reason, note } => {
                self.actions.push(Action::Event { pod: self.env.cache.pod_ref(pod), is_warning, reason, note });
            }
            Request::WriteClaims(batch) => self.actions.extend(self.binder.write_claims(batch)),
            Request::Activate { uid } => self.activate(&uid),
            Request::Allow { uid } => {
                if let Some(pod) = self.pod_by_uid(&uid) {
                    self.binder.allow(pod, &plugin, &mut self.env);
                }
            }
            Request::Reject { uid, reason } => {
                let pod = self.pod_by_uid(&uid);
                let ended = pod.and_then(|pod| self.binder.reject(pod, &plugin, reason, &mut self.env));
                self.conclude(ended);
            }
        }
    }
}
