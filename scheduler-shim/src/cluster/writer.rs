//! Carrying out the scheduler's actions, for one term as leader.

use std::sync::Arc;

use berth_client::{Api, LeaderClient, Verb, identity};
use berth_objects::ScheduledCondition;
use berth_scheduler::metrics::Metrics;
use berth_scheduler::{Action, Eviction, PodRef, Ticket, Write};
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::{JoinHandle, JoinSet};

use super::binding::{self, Placement};
use super::claims::{self, Written};
use super::events::{Event, Recorder};
use super::evictions::Evictor;
use super::inbox::Inbox;
use super::moves;
use super::patches::Patches;
use super::statuses::Statuses;

/// Writes in flight other than bindings and events, which have limits of their own.
const WRITE_SLOTS: usize = 16;

pub struct Writer {
    client: LeaderClient,
    inbox: Inbox,
    runtime: Handle,
    tasks: JoinSet<()>,
    write_slots: Arc<Semaphore>,
    /// A plan may mark thousands of nodes, so those writes go one at a time, in order.
    node_edits: Arc<Semaphore>,
    patches: Arc<Patches>,
    statuses: Arc<Statuses>,
    recorder: Recorder,
    recording: JoinHandle<()>,
}

impl Writer {
    pub fn new(api: &Api, client: LeaderClient, inbox: Inbox, runtime: &Handle, metrics: Arc<Metrics>) -> Self {
        let (recorder, recording) = Recorder::start(api, runtime, metrics);
        Self {
            statuses: Arc::new(Statuses::new(api.clone(), client.clone())),
            client,
            inbox,
            runtime: runtime.clone(),
            tasks: JoinSet::new(),
            write_slots: Arc::new(Semaphore::new(WRITE_SLOTS)),
            node_edits: Arc::new(Semaphore::new(1)),
            patches: Arc::default(),
            recorder,
            recording,
        }
    }

    pub fn is_term_over(&self) -> bool {
        self.client.term().is_over()
    }

    pub fn set_bindings_in_flight(&self, count: usize) {
        self.recorder.set_bindings_in_flight(count);
    }

    /// Whether writes other than events are unfinished.
    pub fn is_busy(&mut self) -> bool {
        self.forget_finished_tasks();
        !self.tasks.is_empty()
    }

    /// Calls off every write but the events, and gives the task that writes the queued events.
    pub fn stop(self) -> JoinHandle<()> {
        self.set_bindings_in_flight(0);
        self.recording
    }

    pub fn perform(&mut self, action: Action) {
        match action {
            Action::Bind { ticket, pod, resource_version, node, labels, annotations } => {
                self.bind(ticket, Placement { pod, resource_version, node, labels, annotations });
            }
            Action::Write { ticket, writes } => self.write_before_binding(ticket, writes),
            Action::WriteClaims { id, pod, writes, pod_status } => {
                let client = self.client.clone();
                let inbox = self.inbox.clone();
                self.spawn(async move {
                    let Written { outcomes, error } = claims::write_all(&client, &pod, &writes, pod_status).await;
                    inbox.run(move |scheduler| scheduler.finish_claim_writes(id, &outcomes, error));
                });
            }
            Action::Evict { evictions } => self.evict(evictions),
            Action::Status { pod, resource_version, condition, is_transition, nominated_node } => {
                let mut status = json!({"nominatedNodeName": nominated_node});
                if let Some(condition) = condition {
                    status["conditions"] = json!([unscheduled_condition(&pod, &condition, is_transition)]);
                }
                // The version keeps a late write from marking a bound pod as unschedulable.
                self.patch(pod, json!({"metadata": {"resourceVersion": resource_version}, "status": status}));
            }
            Action::ObjectStatus { object, patch } => {
                let statuses = Arc::clone(&self.statuses);
                let inbox = self.inbox.clone();
                self.spawn(async move {
                    let outcome = statuses.write(&object, patch).await.map_err(|error| error.to_string());
                    inbox.run(move |scheduler| scheduler.finish_status_write(&object, outcome));
                });
            }
            Action::Scheduled { pod, node } => {
                tracing::debug!(pod = pod.to_string(), node, "bound");
                let note = format!("Successfully assigned {pod} to {node}");
                self.recorder.record(Event::on_pod(pod, "Binding", "Scheduled", note));
            }
            Action::Failed { pod, message, .. } => {
                tracing::debug!(pod = pod.to_string(), "not placed: {message}");
                let event = Event::on_pod(pod, "Scheduling", "FailedScheduling", message);
                self.recorder.record_unless_repeat(event.warning());
            }
            Action::Gated { pod, plugin, message, is_news } => {
                tracing::debug!(pod = pod.to_string(), "gated: {message}");
                // For `spec.schedulingGates` the API server has set a condition that says so.
                if is_news && plugin != "SchedulingGates" {
                    let note = format!("Held back by plugin {plugin}: {message}");
                    self.recorder.record_unless_repeat(Event::on_pod(pod, "Scheduling", "SchedulingGated", note));
                }
            }
            Action::Event { pod, is_warning, reason, note } => {
                let event = Event::on_pod(pod, "Scheduling", &reason, note);
                self.recorder.record_unless_repeat(if is_warning { event.warning() } else { event });
            }
            Action::NodeWarning { name, uid, reason, note } => {
                self.recorder.record_unless_repeat(Event::on_node(name, uid, &reason, note).warning());
            }
            Action::EvictToMove { pod } => {
                let client = self.client.clone();
                let inbox = self.inbox.clone();
                self.spawn_in_slot(async move {
                    let outcome = moves::evict(&client, &pod).await.map_err(|error| error.to_string());
                    inbox.run(move |scheduler| scheduler.finish_eviction(&pod.uid, outcome));
                });
            }
            Action::EditPod { pod, labels, annotations } => {
                let client = self.client.clone();
                self.spawn_in_slot(async move { moves::edit_pod(&client, &pod, &labels, &annotations).await });
            }
            Action::EditNode { name, annotations } => {
                let client = self.client.clone();
                let turn = Arc::clone(&self.node_edits);
                self.spawn(async move {
                    let _turn = turn.acquire().await;
                    moves::edit_node(&client, &name, &annotations).await;
                });
            }
            Action::Plan { .. } | Action::Report { .. } => {}
        }
    }

    /// Patches a pod through its status route. A patch that has not been sent yet is replaced.
    pub fn patch(&mut self, pod: PodRef, patch: Value) {
        let needs_task = self.patches.set(&pod, patch);
        if !needs_task {
            return;
        }
        let client = self.client.clone();
        let patches = self.patches.clone();
        let write_slots = self.write_slots.clone();
        self.spawn(async move { patches.send(&client, &pod, &write_slots).await });
    }

    fn bind(&mut self, ticket: Ticket, placement: Placement) {
        let client = self.client.clone();
        let inbox = self.inbox.clone();
        self.spawn(async move {
            let outcome = binding::bind(&client, &inbox, &placement).await;
            inbox.run(move |scheduler| scheduler.finish_binding(ticket, outcome));
        });
    }

    fn write_before_binding(&mut self, ticket: Ticket, writes: Vec<Write>) {
        let client = self.client.clone();
        let inbox = self.inbox.clone();
        self.spawn_in_slot(async move {
            // The pod may have been deleted or preempted while this task waited for its slot.
            if inbox.ask(move |scheduler| scheduler.is_binding(ticket)).await != Some(true) {
                return;
            }
            for write in writes {
                if let Err(error) = client.send(Verb::MergePatch(&write.patch), &write.path).await
                    && !(write.is_repeat && error.is_conflict())
                {
                    let message = format!("running PreBind plugin \"VolumeBinding\": {error}");
                    inbox.run(move |scheduler| scheduler.write_failed(ticket, message));
                    return;
                }
            }
        });
    }

    fn evict(&mut self, evictions: Vec<Eviction>) {
        let evictor = Evictor::new(&self.client, &self.inbox, &self.recorder, &self.write_slots);
        self.spawn(async move { evictor.evict_all(evictions).await });
    }

    fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.forget_finished_tasks();
        self.tasks.spawn_on(task, &self.runtime);
    }

    fn spawn_in_slot(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let write_slots = self.write_slots.clone();
        self.spawn(async move {
            let _slot = write_slots.acquire().await;
            task.await;
        });
    }

    fn forget_finished_tasks(&mut self) {
        while self.tasks.try_join_next().is_some() {}
    }
}

fn unscheduled_condition(pod: &PodRef, condition: &ScheduledCondition, is_transition: bool) -> Value {
    let mut condition = json!({
        "type": "PodScheduled",
        "status": "False",
        "reason": condition.reason,
        "message": condition.message,
        "observedGeneration": pod.generation,
    });
    if is_transition {
        condition["lastTransitionTime"] = identity::time().into();
    }
    condition
}
