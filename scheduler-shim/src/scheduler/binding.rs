//! From Reserve to the binding. Every way out but a binding passes through Unreserve.

use std::time::Instant;

use berth_abi::{Code, Hook, PodId};

use super::attempt::{Failure, wake_of};
use super::{Action, Mode, Scheduler, Ticket, Wake};
use crate::framework::{Cycle, Request, Status};

/// How often VolumeBinding is asked whether its claims are bound.
const VOLUME_POLL_MILLIS: i64 = 100;

enum Stage {
    /// The plugins that hold it, each until a time, and when the wait began.
    Waiting(Vec<(usize, i64)>, i64),
    /// Next is the PreBind plugin at this position, which may have been asked already.
    PreBind { position: usize, is_asked: bool },
    /// The API server has been asked, and only its answer or the watch can end this.
    Sent,
}

pub(super) struct Binding {
    cycle: Cycle,
    node: String,
    stage: Stage,
    started: Instant,
    timer: Option<i64>,
    /// What has changed since it was reserved.
    changes: Wake,
}

impl Scheduler {
    pub(super) fn reserve(&mut self, mut cycle: Cycle, node: String, started: Instant) {
        let (pod, now) = (cycle.pod, self.framework.now);
        self.framework.snapshot.assume(pod, &node, now);
        if self.framework.nominated.get(&pod) == Some(&node) {
            self.framework.nominated.remove(&pod);
        }
        self.nominate(pod, None);
        let holds = cycle.reserve(&mut self.framework, &node);
        let stage = Stage::Waiting(holds.iter().flatten().map(|(plugin, wait)| (*plugin, now + wait)).collect(), now);
        self.bindings.insert(pod, Binding { cycle, node, stage, started, timer: None, changes: Wake::default() });
        match holds {
            Ok(_) => self.review_holds(pod),
            Err(status) => {
                let message = format!("0/1 nodes are available: 1 {}.", status.message());
                let failure =
                    if status.code == Code::Error { status.into() } else { Failure { message, ..status.into() } };
                self.abort_binding(pod, failure);
            }
        }
    }

    fn set_timer(&mut self, pod: PodId, due: Option<i64>) {
        let Some(binding) = self.bindings.get_mut(&pod) else { return };
        std::mem::replace(&mut binding.timer, due).map(|old| self.binding_timers.remove(&(old, pod)));
        self.binding_timers.extend(due.map(|due| (due, pod)));
    }

    /// Sends a waiting pod on once nothing holds it.
    fn review_holds(&mut self, pod: PodId) {
        let Some(Binding { stage: Stage::Waiting(holds, _), cycle, .. }) = self.bindings.get(&pod) else { return };
        let (due, ticket) = (holds.iter().map(|(_, until)| *until).min(), Ticket { pod, cycle: cycle.id });
        if due.is_none() {
            self.count_wait(pod, Code::Success);
            self.bindings
                .entry(pod)
                .and_modify(|binding| binding.stage = Stage::PreBind { position: 0, is_asked: false });
            self.permitted.push_back(ticket);
        }
        self.framework.snapshot.set_waiting(pod, due.is_some());
        self.set_timer(pod, due);
    }

    fn count_wait(&self, pod: PodId, result: Code) {
        if let Some(Binding { stage: Stage::Waiting(_, since), timer: Some(_), .. }) = self.bindings.get(&pod) {
            let waits = self.framework.metrics.permit_wait.get_or_create(&[("result", result.name().into())]);
            waits.observe((self.framework.now - since) as f64 / 1000.0);
        }
    }

    /// Handles one binding whose time or turn has come, and tells whether there was one.
    pub(super) fn advance_bindings(&mut self, max_in_flight: usize) -> bool {
        if let Some(&(due, pod)) = self.binding_timers.first().filter(|(due, _)| *due <= self.framework.now) {
            if let Some(Binding { stage: Stage::Waiting(holds, since), cycle, .. }) = self.bindings.get(&pod) {
                let plugin = holds.iter().min_by_key(|(_, until)| *until).map_or(0, |(plugin, _)| *plugin);
                let (wait, name) =
                    (jiff::SignedDuration::from_millis(due - since), &cycle.profile.plugins[plugin].name);
                let reason = format!(
                    "rejected due to timeout after waiting {} at plugin {name}",
                    format!("{wait:#}").replace(' ', "")
                );
                self.reject_waiting(pod, plugin, &reason);
            } else {
                self.binding_timers.remove(&(due, pod));
                self.pre_bind(pod);
            }
            return true;
        }
        let Some(ticket) = (self.in_flight < max_in_flight).then(|| self.permitted.pop_front()).flatten() else {
            return false;
        };
        if self.binding_of(ticket).is_some() {
            self.pre_bind(ticket.pod);
        }
        true
    }

    fn binding_of(&self, ticket: Ticket) -> Option<&Binding> {
        self.bindings.get(&ticket.pod).filter(|binding| binding.cycle.id == ticket.cycle)
    }

    fn pre_bind(&mut self, pod: PodId) {
        let pod_ref = self.pod_ref(pod);
        let Some(Binding { cycle, node, stage, .. }) = self.bindings.get_mut(&pod) else { return };
        let Stage::PreBind { position, is_asked } = *stage else { return };
        let (framework, ticket) = (&mut self.framework, Ticket { pod, cycle: cycle.id });
        let mut waiting = cycle.pre_bind(framework, position);
        while let (Mode::Simulate { .. }, Ok(Some(position))) = (self.mode, &waiting) {
            // Nothing would ever bind the volumes.
            waiting = cycle.pre_bind(framework, position + 1);
        }
        let failure = match waiting {
            Ok(Some(position)) => {
                if !is_asked {
                    let note = cycle.note(cycle.profile.at(Hook::PreBind)[position].0, "writes").unwrap_or_default();
                    self.actions
                        .push(Action::Write { ticket, writes: serde_json::from_slice(note).unwrap_or_default() });
                }
                *stage = Stage::PreBind { position, is_asked: true };
                return self.set_timer(pod, Some(self.framework.now + VOLUME_POLL_MILLIS));
            }
            Ok(None) => match cycle.bind(framework) {
                Ok(true) => {
                    let (labels, annotations) =
                        (std::mem::take(&mut cycle.labels), std::mem::take(&mut cycle.annotations));
                    let resource_version =
                        self.pending.get(&pod).map(|it| it.resource_version.clone()).unwrap_or_default();
                    let (pod, node) = (pod_ref, node.clone());
                    self.actions.push(Action::Bind { ticket, pod, resource_version, node, labels, annotations });
                    (*stage, self.in_flight) = (Stage::Sent, self.in_flight + 1);
                    return;
                }
                Ok(false) => Failure::error("no Bind plugin took the pod; enable DefaultBinder".into()),
                Err(status) => status.into(),
            },
            Err(status) => status.into(),
        };
        self.abort_binding(pod, failure);
    }

    /// Takes a `Write` action's failure. If the binding has been sent since, only the reply was lost.
    pub fn write_failed(&mut self, ticket: Ticket, message: String) {
        if self.binding_of(ticket).is_some() {
            self.abort_binding(ticket.pod, Failure::error(message));
            self.obey_requests();
        }
    }

    /// Takes the API server's final answer to a `Bind` action.
    pub fn finish_binding(&mut self, ticket: Ticket, outcome: Result<(), String>) {
        let Some(node) = self.binding_of(ticket).map(|binding| binding.node.clone()) else { return };
        match outcome {
            Ok(()) => self.end_binding(ticket.pod, Some(&node)),
            Err(message) => self.unreserve(ticket.pod, Failure::error(message)),
        }
        self.obey_requests();
    }

    fn take_binding(&mut self, pod: PodId) -> Option<Binding> {
        self.set_timer(pod, None);
        let binding = self.bindings.remove(&pod)?;
        self.in_flight -= usize::from(matches!(binding.stage, Stage::Sent));
        Some(binding)
    }

    /// The pod is on `node`, or needs none any more. If it is bound as we asked, it stays assumed
    /// until the watch shows that.
    pub(super) fn end_binding(&mut self, pod: PodId, node: Option<&str>) {
        let Some(Binding { mut cycle, node: chosen, stage, started, .. }) = self.take_binding(pod) else { return };
        let is_bound = matches!(stage, Stage::Sent) && node == Some(&chosen);
        self.framework.snapshot.set_waiting(pod, false);
        cycle.conclude(&mut self.framework, is_bound);
        if is_bound && let Some(pending) = self.pending.get(&pod) {
            let metrics = &self.framework.metrics;
            let attempts = if pending.attempts < 15 { pending.attempts.to_string() } else { "15+".into() };
            metrics
                .sli_duration
                .get_or_create(&[("attempts", attempts.into())])
                .observe(pending.first_seen.elapsed().as_secs_f64());
            metrics.pod_attempts.observe(pending.attempts.into());
            self.count_attempt(&cycle.profile, "scheduled", started);
            self.actions.push(Action::Scheduled { pod: self.pod_ref(pod), node: chosen });
        }
        self.end(cycle);
    }

    /// Gives up a binding that has not been sent, and tells whether there was one.
    pub(super) fn abort_binding(&mut self, pod: PodId, failure: Failure) -> bool {
        let can_abort = self.bindings.get(&pod).is_some_and(|binding| !matches!(binding.stage, Stage::Sent));
        if can_abort {
            self.unreserve(pod, failure);
        }
        can_abort
    }

    fn unreserve(&mut self, pod: PodId, mut failure: Failure) {
        self.count_wait(pod, Code::Unschedulable);
        self.spread_changes();
        let Some(Binding { mut cycle, started, changes, .. }) = self.take_binding(pod) else { return };
        self.framework.snapshot.set_waiting(pod, false);
        cycle.conclude(&mut self.framework, false);
        self.forget(pod);
        // The room that it gives up may help other pods, but is no reason to retry this one.
        self.spread_changes();
        failure.is_outdated =
            failure.rejectors.as_ref().is_some_and(|plugins| wake_of(&cycle.profile, plugins).meets(changes));
        self.fail(&mut cycle, started, failure);
        self.end(cycle);
    }

    /// Tells parked pods, and those that may yet be rejected, what has changed.
    pub(super) fn spread_changes(&mut self) {
        let changes = self.queue.wake();
        if changes != Wake::default() {
            self.bindings.values_mut().for_each(|binding| binding.changes = binding.changes.with(changes));
        }
    }

    fn reject_waiting(&mut self, pod: PodId, plugin: usize, reason: &str) {
        let status = Status { code: Code::Unschedulable, reason: reason.into(), plugin };
        let message = format!("0/1 nodes are available: 1 {}.", status.message());
        self.abort_binding(pod, Failure { message, ..status.into() });
    }

    fn abort_bindings(&mut self, reason: impl Fn(&Binding) -> Option<String>) {
        let mut doomed: Vec<_> = self
            .bindings
            .iter()
            .filter_map(|(pod, binding)| Some((binding.cycle.id, *pod, reason(binding)?)))
            .collect();
        doomed.sort();
        for (_, pod, reason) in doomed {
            self.abort_binding(pod, Failure::error(reason));
        }
    }

    pub(super) fn abort_bindings_on(&mut self, node: &str) {
        self.abort_bindings(|binding| {
            (binding.node == node).then(|| format!("node {node} was deleted before the pod was bound"))
        });
    }

    /// Drops every binding, and all that was to be written, on losing the lease.
    pub fn stand_down(&mut self) {
        for pod in Vec::from_iter(self.bindings.keys().copied()) {
            self.end_binding(pod, None);
            self.forget(pod);
        }
        // A parked pod may be waiting for an eviction or a status that will now never be written.
        for pod in Vec::from_iter(self.pending.keys().copied()) {
            self.enqueue(pod, "LeaderChange");
        }
        self.pending.values_mut().for_each(|pending| pending.desired = None);
        self.framework.preempted.retain(|pod| self.framework.snapshot.cluster().pod_at(*pod).is_terminating());
        self.framework.requests.clear();
        self.actions.clear();
    }

    /// Does what plugins have asked for, and then what they ask for because of that.
    pub fn obey_requests(&mut self) {
        while self.framework.lost_instance || !self.framework.requests.is_empty() {
            if std::mem::take(&mut self.framework.lost_instance) {
                self.abort_bindings(|Binding { cycle, .. }| {
                    let name = &cycle.profile.plugins[cycle.lost_plugin()?].name;
                    Some(format!("plugin \"{name}\" lost this pod's state when it failed for another pod"))
                });
            }
            for (plugin, request) in std::mem::take(&mut self.framework.requests) {
                self.obey(&plugin, request);
            }
        }
    }

    fn obey(&mut self, plugin: &str, request: Request) {
        match request {
            Request::Event { pod, is_warning, reason, note } => {
                self.actions.push(Action::Event { pod: self.pod_ref(pod), is_warning, reason, note });
            }
            Request::Activate { uid } => self.activate(&uid),
            Request::Allow { uid } => {
                if let Some(pod) = self.pod_by_uid(&uid)
                    && let Some(Binding { stage: Stage::Waiting(holds, _), cycle, .. }) = self.bindings.get_mut(&pod)
                {
                    holds.retain(|(holder, _)| *cycle.profile.plugins[*holder].name != *plugin);
                    self.review_holds(pod);
                }
            }
            Request::Reject { uid, reason } => {
                if let Some(pod) = self.pod_by_uid(&uid)
                    && let Some(Binding { stage: Stage::Waiting(..), cycle, .. }) = self.bindings.get(&pod)
                    && let Some(index) = cycle.profile.plugins.iter().position(|known| *known.name == *plugin)
                {
                    self.reject_waiting(pod, index, &reason);
                }
            }
        }
    }
}
