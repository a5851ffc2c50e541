//! Admitting pods to the queue, choosing a node, and what follows a failure.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Instant;

use berth_abi::host::{Document, ScheduledCondition};
use berth_abi::{Code, Events, Hook, Kind, NodeId, PodId, PodState};

use super::queue::Parked;
use super::{Action, Mode, PodStatus, Scheduler, Wake};
use crate::framework::{Cycle, Diagnosis, Framework, NodeReport, Nomination, Profile, Scores, Status};
use berth_scheduler::text::printable;

/// As in kube-scheduler, a rejected pod is retried after this long even if nothing changes.
const MAX_PARKED_MILLIS: i64 = 5 * 60 * 1000;
/// Keeps two plugins that activate each other's pods from taking all the time.
const MIN_RETRY_MILLIS: i64 = 50;
const MAX_MESSAGE_BYTES: usize = 16 << 10;
const NO_NODES: &str = "no nodes available to schedule pods";

/// Why an attempt ended without a binding.
pub(super) struct Failure {
    pub message: String,
    /// The plugins that rejected the pod; `None` for a fault, which is retried after backoff.
    pub rejectors: Option<BTreeSet<usize>>,
    /// Whether a change that the rejectors care about came after they had looked.
    pub is_outdated: bool,
}

impl Failure {
    pub fn error(message: String) -> Self {
        Self { message, rejectors: None, is_outdated: false }
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self { rejectors: status.code.is_rejection().then(|| [status.plugin].into()), ..Self::error(status.message()) }
    }
}

pub(super) fn wake_of(profile: &Profile, plugins: &BTreeSet<usize>) -> Wake {
    plugins.iter().map(|plugin| Wake::of(&profile.plugins[*plugin].declaration)).fold(Wake::default(), Wake::with)
}

/// The node to use, or why there is none. With `report`, every node is checked and scored.
fn choose(
    cycle: &mut Cycle,
    framework: &mut Framework,
    report: Option<&mut Vec<NodeReport>>,
) -> Result<Result<NodeId, Diagnosis>, Status> {
    let mut nodes: Vec<_> = framework.snapshot.cluster().nodes().map(|node| node.id()).collect();
    let diagnosis = cycle.find_feasible(framework, &mut nodes, report.is_some())?;
    let nominated = cycle.nominated_node(framework).filter(|node| nodes.contains(node));
    let scores = match nodes.len() {
        0 => Scores::default(),
        1 if report.is_none() => Scores::default(),
        _ => cycle.score(framework, &nodes, report.is_some())?,
    };
    if let Some(report) = report {
        *report = cycle.report(framework, &diagnosis, &nodes, &scores);
    }
    Ok(nominated.or(nodes.get(scores.best()).copied()).ok_or(diagnosis))
}

impl Scheduler {
    /// Has one of our pending pods looked at afresh, unless it is being bound.
    pub(super) fn enqueue(&mut self, pod: PodId, event: &'static str) {
        let is_free = self.framework.snapshot.cluster().pod_at(pod).state() == PodState::Pending;
        match self.pending.get(&pod).filter(|_| is_free && self.profile_of(pod).is_some()) {
            Some(pending) => {
                let due = if pending.attempts == 0 { i64::MIN } else { pending.queued_at + MIN_RETRY_MILLIS };
                self.queue.set_due(pod, pending.arrival, due);
                self.queue.count_incoming("active", event);
            }
            None => drop(self.queue.remove(pod)),
        }
    }

    /// Lets a queued pod skip the rest of its backoff.
    pub fn activate(&mut self, uid: &str) {
        if let Some((pod, pending)) = self.pod_by_uid(uid).and_then(|pod| Some((pod, self.pending.get(&pod)?))) {
            let pause = if self.mode == Mode::Run { MIN_RETRY_MILLIS } else { 0 };
            self.queue.hasten(pod, pending.queued_at + pause);
        }
    }

    /// Starts a cycle, with the whole pod in view if a guest runs at one of `hooks`.
    fn begin(&mut self, pod: PodId, hooks: &[Hook]) -> Option<Cycle> {
        let (profile, pending) = (self.profile_of(pod)?.clone(), self.pending.get(&pod)?);
        if profile.has_guest_at(hooks) {
            let document: Option<Document> = berth_scheduler::ingest::document(&Kind::POD.into(), &pending.json).ok();
            self.framework.snapshot.set_cycle_document(pod, document.as_ref());
        }
        Some(Cycle::new(&mut self.framework, profile, pod, pending.queued_at))
    }

    pub(super) fn end(&mut self, cycle: Cycle) {
        let pod = cycle.pod;
        cycle.release(&mut self.framework);
        self.framework.snapshot.set_cycle_document(pod, None);
    }

    /// Moves the pods whose time has come through PreEnqueue.
    pub(super) fn admit_due(&mut self) {
        self.spread_changes();
        while let Some(pod) = self.queue.pop_due(self.framework.now) {
            let Some(mut cycle) = self.begin(pod, &[Hook::PreEnqueue, Hook::QueueSort]) else { continue };
            let arrival = self.pending.get(&pod).map_or(0, |pending| pending.arrival);
            match cycle.enqueue(&mut self.framework) {
                Ok(key) => self.queue.activate(pod, arrival, key),
                Err(status) if status.code == Code::Error => {
                    self.explain_stopped(&cycle, &status);
                    self.pending.entry(pod).and_modify(|pending| pending.attempts += 1);
                    self.fail(&mut cycle, Instant::now(), status.into());
                }
                Err(status) => {
                    self.explain_stopped(&cycle, &status);
                    self.actions.push(Action::Gated { pod: self.pod_ref(pod), message: status.message() });
                    self.park(&cycle, [status.plugin].into(), self.framework.now + MIN_RETRY_MILLIS, true);
                }
            }
            self.end(cycle);
        }
    }

    fn explains(&self) -> bool {
        self.mode == Mode::Simulate { explain: true }
    }

    fn explain_stopped(&mut self, cycle: &Cycle, status: &Status) {
        if self.explains() {
            self.actions.push(Action::Report {
                pod: self.pod_ref(cycle.pod),
                nodes: cycle.report_stopped(&self.framework, status),
            });
        }
    }

    pub(super) fn attempt(&mut self, pod: PodId) {
        let started = Instant::now();
        let Some(mut cycle) = self.begin(pod, Hook::ALL) else { return };
        self.pending.entry(pod).and_modify(|pending| pending.attempts += 1);
        let mut report = self.explains().then(Vec::new);
        let choice = choose(&mut cycle, &mut self.framework, report.as_mut());
        self.framework.metrics.algorithm_duration.observe(started.elapsed().as_secs_f64());
        self.actions.extend(report.map(|nodes| Action::Report { pod: self.pod_ref(pod), nodes }));

        let nodes = self.framework.snapshot.cluster().nodes().len();
        let failure = match choice {
            Ok(Ok(node)) => {
                let node = self.framework.snapshot.cluster().node_at(node).name().to_owned();
                return self.reserve(cycle, node, started);
            }
            Ok(Err(_)) if nodes == 0 => Failure { rejectors: Some(BTreeSet::new()), ..Failure::error(NO_NODES.into()) },
            Ok(Err(diagnosis)) => {
                let message = [diagnosis.message(nodes), cycle.post_filter(&mut self.framework, &diagnosis)].join(" ");
                Failure { rejectors: Some(diagnosis.plugins()), ..Failure::error(message.trim_end().into()) }
            }
            Err(status) => {
                self.explain_stopped(&cycle, &status);
                status.into()
            }
        };
        self.fail(&mut cycle, started, failure);
        self.end(cycle);
    }

    /// Where a pending pod would go, or why nowhere, with nothing changed or asked for.
    pub fn explain(&mut self, uid: &str) -> Option<(Result<String, String>, Vec<NodeReport>)> {
        let (mut cycle, mut report) = (self.begin(self.pod_by_uid(uid)?, Hook::ALL)?, Vec::new());
        let framework = &mut self.framework;
        cycle.is_dry = true;
        let choice = cycle.enqueue(framework).and_then(|_| choose(&mut cycle, framework, Some(&mut report)));
        let cluster = framework.snapshot.cluster();
        let outcome = match choice {
            Ok(Ok(node)) => Ok(cluster.node_at(node).name().into()),
            Ok(Err(_)) if cluster.nodes().len() == 0 => Err(NO_NODES.into()),
            Ok(Err(diagnosis)) => Err(diagnosis.message(cluster.nodes().len())),
            Err(status) => {
                report = cycle.report_stopped(framework, &status);
                Err(status.message())
            }
        };
        self.end(cycle);
        Some((outcome, report))
    }

    /// Reports a failed attempt and queues the pod again.
    pub(super) fn fail(&mut self, cycle: &mut Cycle, started: Instant, failure: Failure) {
        let (pod, now, is_error) = (cycle.pod, self.framework.now, failure.rejectors.is_none());
        self.count_attempt(&cycle.profile, if is_error { "error" } else { "unschedulable" }, started);
        let message = printable(&failure.message, MAX_MESSAGE_BYTES);
        self.actions.push(Action::Failed { pod: self.pod_ref(pod), message: message.clone(), is_error });

        let Some(pending) = self.pending.get_mut(&pod) else { return };
        let (first, longest) = self.backoff;
        let not_before = now + first.saturating_mul(1 << pending.attempts.saturating_sub(1).min(30)).min(longest);
        pending.queued_at = now;
        // A reload would have retried the pod, had it not been in a cycle of the old profile.
        let is_outdated =
            failure.is_outdated || !self.profiles.iter().any(|profile| Rc::ptr_eq(profile, &cycle.profile));
        let arrival = pending.arrival;
        let nomination = cycle.nomination.take();
        if let Some(Nomination { node, .. }) = &nomination {
            self.nominate(pod, Some(node.clone()).filter(|node| !node.is_empty()));
        }
        match failure.rejectors.filter(|_| !is_outdated) {
            Some(plugins) => self.park(cycle, plugins, not_before, false),
            None => {
                self.queue.set_due(pod, arrival, not_before);
                self.queue.count_incoming("backoff", "ScheduleAttemptFailure");
            }
        }
        let condition =
            ScheduledCondition { reason: if is_error { "SchedulerError" } else { "Unschedulable" }.into(), message };
        self.set_status(pod, Some(condition));
        if let Some(nomination) = nomination.filter(|nomination| !nomination.victims.is_empty()) {
            self.evict(pod, nomination);
        }
    }

    fn park(&mut self, cycle: &Cycle, plugins: BTreeSet<usize>, not_before: i64, is_gated: bool) {
        let Some(pending) = self.pending.get(&cycle.pod) else { return };
        let mut wake = wake_of(&cycle.profile, &plugins);
        if !is_gated {
            // Whoever rejected the other nodes, a new one has not been asked about.
            wake = wake.with(Wake::events(Events::NODE_ADDED));
        }
        if self.framework.nominated.contains_key(&cycle.pod) {
            wake = wake.with(Wake::events(Events::POD_REMOVED | Events::NODE_DELETED));
        }
        let delay = cycle.retry_after.unwrap_or(i64::MAX).min(MAX_PARKED_MILLIS);
        let until = (self.mode == Mode::Run).then(|| (self.framework.now + delay).max(not_before));
        let parked = Parked { wake, not_before, is_gated, profile: cycle.profile.clone(), plugins };
        self.queue.park(cycle.pod, pending.arrival, until, parked);
        self.queue.count_incoming(if is_gated { "gated" } else { "unschedulable" }, "ScheduleAttemptFailure");
    }

    pub(super) fn count_attempt(&self, profile: &Profile, result: &'static str, started: Instant) {
        let (metrics, labels) =
            (&self.framework.metrics, [("result", result.into()), ("profile", profile.label.clone())]);
        metrics.attempts.get_or_create(&labels).inc();
        metrics.attempt_duration.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
    }

    /// Asks for the pod's status to show this condition, or its last, and its nomination.
    fn set_status(&mut self, pod: PodId, condition: Option<ScheduledCondition>) {
        let Some(pending) = self.pending.get_mut(&pod) else { return };
        let condition = condition.or_else(|| pending.desired.as_ref().unwrap_or(&pending.observed).condition.clone());
        let status = PodStatus { condition, nominated_node: self.framework.nominated.get(&pod).cloned() };
        // An earlier write may still be on its way, and would have to be undone.
        if pending.desired.is_some() || status != pending.observed {
            pending.desired = Some(status);
            self.publish_status(pod);
        }
    }

    pub(super) fn publish_status(&mut self, pod: PodId) {
        if let Some(pending) = self.pending.get(&pod)
            && let Some(PodStatus { condition: Some(condition), nominated_node }) = pending.desired.clone()
        {
            let (resource_version, is_transition) =
                (pending.resource_version.clone(), pending.observed.condition.is_none());
            self.actions.push(Action::Status {
                pod: self.pod_ref(pod),
                resource_version,
                condition,
                is_transition,
                nominated_node,
            });
        }
    }

    fn evict(&mut self, preemptor: PodId, Nomination { node, victims }: Nomination) {
        let cluster = self.framework.snapshot.cluster();
        let priority = cluster.pod_at(preemptor).priority();
        let is_outranked = |pod: PodId, held: &str| held == node && cluster.pod_at(pod).priority() < priority;
        let outranked: Vec<_> = self
            .framework
            .nominated
            .iter()
            .filter(|(pod, held)| is_outranked(**pod, held))
            .map(|(pod, _)| *pod)
            .collect();
        for pod in outranked.into_iter().filter(|pod| self.profile_of(*pod).is_some()).collect::<Vec<_>>() {
            self.nominate(pod, None);
            self.set_status(pod, None);
        }
        let mut evicted = Vec::new();
        for victim in victims {
            // One that is not yet being bound only goes back to the queue.
            if !self.abort_binding(victim, Failure::error("preempted while it waited to be bound".into())) {
                self.framework.preempted.insert(victim);
                evicted.push(self.pod_ref(victim));
            }
        }
        self.actions.push(Action::Evict { preemptor: self.pod_ref(preemptor), node, victims: evicted });
    }

    /// Lets the preemptor try again.
    pub fn eviction_failed(&mut self, victim: &str, preemptor: &str) {
        self.pod_by_uid(victim).map(|victim| self.framework.preempted.remove(&victim));
        self.pod_by_uid(preemptor).inspect(|pod| self.queue.hasten(*pod, self.framework.now + self.backoff.1));
    }
}
