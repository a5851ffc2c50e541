//! From PreBind to the binding. Every way out of a binding cycle but a binding passes through Unreserve.

use berth_abi::{Code, PodId};

use super::failure::Failure;
use super::state::{Mode, Scheduler};
use crate::action::{Action, Ticket};
use crate::bindings::{Binding, Stage};
use crate::clock::Millis;
use crate::framework::{Framework, PreBindOutcome, Status};
use crate::queue::RejectedAt;

/// How often a PreBind plugin is asked whether its writes have taken effect.
const PRE_BIND_POLL: Millis = 100;
/// As in kube-scheduler, this many attempts and more share one label.
const MANY_ATTEMPTS: u32 = 15;

/// Runs PreBind past the plugins that wait, for a simulation, in which nothing would end their wait.
fn pre_bind_without_waiting(framework: &mut Framework) -> Result<PreBindOutcome, Status> {
    let mut first = 0;
    while let PreBindOutcome::Waiting { position } = framework.pre_bind(first)? {
        first = position + 1;
    }
    Ok(PreBindOutcome::Done)
}

impl Scheduler {
    /// Whether the binding that a `Write` action was for still goes on.
    pub fn is_binding(&self, ticket: Ticket) -> bool {
        self.bindings.of_ticket(ticket).is_some()
    }

    /// Takes a `Write` action's failure. If the binding has been sent since, only the reply was lost.
    pub fn write_failed(&mut self, ticket: Ticket, message: String) {
        if self.bindings.of_ticket(ticket).is_some() {
            self.abort_binding(ticket.pod, Failure::error(message));
            self.serve_requests();
        }
    }

    /// Takes the API server's final answer to a `Bind` action.
    pub fn finish_binding(&mut self, ticket: Ticket, outcome: Result<(), String>) {
        if self.bindings.of_ticket(ticket).is_none() {
            return;
        }
        let Some(binding) = self.bindings.remove(ticket.pod) else { return };
        match outcome {
            Ok(()) => self.post_bind(binding),
            Err(message) => self.unreserve(binding, Failure::error(message)),
        }
        self.serve_requests();
    }

    /// Drops every binding, and all that was to be written, when leadership changes.
    pub fn stand_down(&mut self) {
        for pod in self.bindings.pods_where(|_| true) {
            self.end_binding(pod, None);
            self.new_events |= self.cache.forget(pod);
        }
        // A pod may be waiting for an eviction or a status that will now never be written.
        self.enqueue_all("LeaderChange");
        for pending in self.pending.values_mut() {
            pending.status.abandon_write();
            pending.gate_report = None;
        }
        self.stop_saving(|_| true);
        self.cache.abandon_evictions();
        self.claim_writes.abandon_all();
        self.cache.inventory_mut().abandon_holds();
        self.unreadable.report_again();
        self.effects = Default::default();
        self.actions.clear();
    }

    /// Takes up one binding whose time or turn has come, and tells whether there was one.
    pub(super) fn advance_binding(&mut self) -> bool {
        let next = self.bindings.pop_due(self.now()).or_else(|| self.bindings.pop_permitted());
        let Some(binding) = next else { return false };
        if binding.stage == Stage::Ready {
            self.bind(binding);
        } else {
            self.pre_bind(binding);
        }
        true
    }

    fn pre_bind(&mut self, mut binding: Binding) {
        let waiting_at = match binding.stage {
            Stage::PreBind { position, .. } => Some(position),
            _ => None,
        };
        let outcome = match self.mode {
            Mode::Simulate { .. } => self.run_plugins(&mut binding.cycle, pre_bind_without_waiting),
            _ => self.run_plugins(&mut binding.cycle, |framework| framework.pre_bind(waiting_at.unwrap_or(0))),
        };
        match outcome {
            Ok(PreBindOutcome::Done) => match binding.group.clone() {
                Some(group) => self.bindings.insert_prepared(binding, &group),
                None => self.bind(binding),
            },
            Ok(PreBindOutcome::Waiting { position }) => {
                if waiting_at != Some(position) {
                    let writes = self.run_plugins(&mut binding.cycle, |framework| framework.writes_of(position));
                    if !writes.is_empty() {
                        self.actions.push(Action::Write { ticket: binding.ticket(), writes });
                    }
                }
                let stage = Stage::PreBind { position, poll_at: self.now() + PRE_BIND_POLL };
                self.bindings.insert(Binding { stage, ..binding });
            }
            Err(status) => self.unreserve_after(binding, &status),
        }
    }

    fn bind(&mut self, mut binding: Binding) {
        let edits = match self.run_plugins(&mut binding.cycle, |framework| framework.bind()) {
            Ok(edits) => edits,
            Err(status) => return self.unreserve_after(binding, &status),
        };
        if let Some(group) = &binding.group {
            group.decide();
        }
        // In a simulation, PreBind's writes have yet to be asked for.
        self.serve_claim_writes();
        let pod = binding.cycle.pod();
        let resource_version = self.pending.get(&pod).map_or("", |pending| pending.status.resource_version());
        self.actions.push(Action::Bind {
            ticket: binding.ticket(),
            pod: self.cache.pod_ref(pod),
            resource_version: resource_version.into(),
            node: binding.node.clone(),
            labels: edits.labels,
            annotations: edits.annotations,
        });
        self.bindings.insert(Binding { stage: Stage::Sent, ..binding });
    }

    /// The pod is bound as we asked. It stays assumed until the watch shows that.
    fn post_bind(&mut self, mut binding: Binding) {
        let pod = binding.cycle.pod();
        self.run_plugins(&mut binding.cycle, |framework| framework.post_bind());
        self.count_scheduled(pod);
        self.count_attempt(binding.cycle.profile(), "scheduled", binding.started);
        self.actions.push(Action::Scheduled { pod: self.cache.pod_ref(pod), node: binding.node });
        self.end_cycle(binding.cycle);
    }

    fn count_scheduled(&self, pod: PodId) {
        let Some(pending) = self.pending.get(&pod) else { return };
        let attempts =
            if pending.attempts < MANY_ATTEMPTS { pending.attempts.to_string() } else { format!("{MANY_ATTEMPTS}+") };
        let seconds = self.runtime.elapsed_since(pending.first_seen).as_secs_f64();
        self.metrics().sli_duration.get_or_create(&[("attempts", attempts.into())]).observe(seconds);
        self.metrics().pod_attempts.observe(pending.attempts.into());
    }

    /// Ends the binding cycle, if any, of a pod that is now on `node`, or that needs none any more.
    pub(super) fn end_binding(&mut self, pod: PodId, node: Option<&str>) {
        let Some(mut binding) = self.bindings.remove(pod) else { return };
        if binding.stage == Stage::Sent && node == Some(&binding.node) {
            return self.post_bind(binding);
        }
        self.strand_group_of(&binding);
        self.waiting_pods.remove(pod);
        self.cache.set_waiting(pod, false);
        self.run_plugins(&mut binding.cycle, |framework| framework.unreserve());
        // A pod that an earlier leader has bound after all may be using the claims.
        if node.is_none() {
            self.run_plugins(&mut binding.cycle, |framework| framework.undo_claim_writes());
        }
        self.end_cycle(binding.cycle);
    }

    /// Gives up a binding that has not been sent, and tells whether there was one.
    pub(super) fn abort_binding(&mut self, pod: PodId, failure: Failure) -> bool {
        if self.bindings.get(pod).is_none_or(|binding| binding.stage == Stage::Sent) {
            return false;
        }
        let Some(binding) = self.bindings.remove(pod) else { return false };
        self.unreserve(binding, failure);
        true
    }

    pub(super) fn abort_bindings_on(&mut self, node: &str, reason: &str) {
        for pod in self.bindings.pods_where(|binding| binding.node == node) {
            self.abort_binding(pod, Failure::error(reason.into()));
        }
    }

    fn strand_group_of(&mut self, binding: &Binding) {
        if let Some(group) = &binding.group {
            self.effects.stranded.extend(group.decide());
        }
    }

    fn unreserve_after(&mut self, binding: Binding, status: &Status) {
        let failure = Failure::of_status(status, binding.cycle.profile(), RejectedAt::Reserve);
        self.unreserve(binding, failure);
    }

    /// Gives up the pod's room, and queues it again.
    pub(super) fn unreserve(&mut self, mut binding: Binding, failure: Failure) {
        let pod = binding.cycle.pod();
        let missed_events = binding.events | self.new_events;
        self.strand_group_of(&binding);
        if let Some(waiting) = self.waiting_pods.remove(pod) {
            self.count_wait(&waiting, Code::Unschedulable);
            self.cache.set_waiting(pod, false);
        }
        self.run_plugins(&mut binding.cycle, |framework| framework.unreserve());
        self.run_plugins(&mut binding.cycle, |framework| framework.undo_claim_writes());
        self.new_events |= self.cache.forget(pod);
        // The room that it gives up may help other pods, but is no reason to retry this one.
        self.deliver_events();
        self.fail(&binding.cycle, binding.started, failure.with_missed_events(missed_events));
        self.end_cycle(binding.cycle);
    }
}
