//! Carrying out the scheduler's actions.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::Method;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::{JoinHandle, JoinSet};

use super::api::{Api, pod_path};
use super::client::{Client, TRIES};
use super::events::{Event, Recorder};
use super::{Inbox, Term};
use berth_scheduler::{Action, PodRef};

/// Writes in flight other than bindings and events.
const OTHER_WRITES: usize = 16;

pub struct Writer {
    client: Client,
    runtime: Handle,
    tasks: JoinSet<()>,
    recorder: Recorder,
    room: Arc<Semaphore>,
    /// The newest patch of each pod that waits for its turn, by UID.
    patches: Arc<Mutex<FxHashMap<String, Value>>>,
}

impl Writer {
    pub fn new(api: &Api, inbox: Inbox, runtime: &Handle, term: Arc<Term>) -> Self {
        Self {
            client: Client { api: api.clone(), term, inbox },
            recorder: Recorder::start(api, runtime),
            runtime: runtime.clone(),
            tasks: JoinSet::new(),
            room: Arc::new(Semaphore::new(OTHER_WRITES)),
            patches: Arc::default(),
        }
    }

    pub fn is_over(&self) -> bool {
        self.client.term.is_over()
    }

    /// Tells how many bindings are in flight.
    pub fn set_load(&self, bindings: usize) {
        self.recorder.load.store(bindings, Ordering::Relaxed);
    }

    /// Whether writes other than events are unfinished.
    pub fn is_busy(&mut self) -> bool {
        while self.tasks.try_join_next().is_some() {}
        !self.tasks.is_empty()
    }

    /// Calls off every write but the events, and gives the task that finishes those.
    pub fn stop(self) -> JoinHandle<()> {
        self.set_load(0);
        self.recorder.task
    }

    fn spawn<F: Future<Output = ()> + Send + 'static>(&mut self, task: impl FnOnce(Client) -> F) {
        self.is_busy();
        self.tasks.spawn_on(task(self.client.clone()), &self.runtime);
    }

    fn record(&mut self, pod: PodRef, is_warning: bool, reason: &str, action: &'static str, note: String) {
        self.recorder.record(Event { pod, is_warning, reason: reason.into(), action, note });
    }

    /// Patches a pod through its status route. A patch that has not been sent yet is replaced.
    pub fn patch(&mut self, pod: PodRef, patch: Value) {
        if self.patches.lock().insert(pod.uid.clone(), patch).is_some() {
            return;
        }
        let (patches, room) = (self.patches.clone(), self.room.clone());
        self.spawn(|client| async move {
            let path = pod_path(&pod.namespace, &pod.name) + "/status";
            loop {
                let turn = room.acquire().await;
                let Some(patch) = patches.lock().remove(&pod.uid) else { return };
                let error = match client.send(Method::PATCH, &path, Some(&patch)).await {
                    // After a conflict the scheduler sees the newer version, and asks again.
                    Err(error) if !matches!(error.code, Some(404 | 409)) => error,
                    _ => return,
                };
                drop(turn);
                tracing::warn!(pod = pod.to_string(), %error, "the pod's status could not be written");
                if !error.is_transient() {
                    return;
                }
                // Nothing else would ask again before the pod's next attempt, which may be minutes away.
                match patches.lock().entry(pod.uid.clone()) {
                    Entry::Vacant(entry) => entry.insert(patch),
                    Entry::Occupied(_) => return,
                };
                error.pause(TRIES).await;
            }
        });
    }

    pub fn perform(&mut self, action: Action) {
        match action {
            Action::Bind { ticket, pod, resource_version, node, labels, annotations } => {
                self.spawn(|client| async move {
                    let outcome = client.bind(&pod, resource_version, &node, labels, annotations).await;
                    client.inbox.run(move |scheduler| scheduler.finish_binding(ticket, outcome));
                })
            }
            Action::Write { ticket, writes } => self.spawn(|client| async move {
                for write in writes {
                    if let Err(error) = client.send(Method::PATCH, &write.path, Some(&write.patch)).await {
                        let message = format!("running PreBind plugin \"VolumeBinding\": {error}");
                        return client.inbox.run(move |scheduler| scheduler.write_failed(ticket, message));
                    }
                }
            }),
            Action::Evict { preemptor, node, victims } => {
                for mut victim in victims {
                    tracing::info!(pod = victim.to_string(), by = preemptor.to_string(), node, "preempting");
                    victim.scheduler = preemptor.scheduler.clone();
                    let note = format!("Preempted by pod {} on node {node}", preemptor.uid);
                    self.record(victim.clone(), false, "Preempted", "Preempting", note);
                    let (preemptor, room) = (preemptor.clone(), self.room.clone());
                    self.spawn(|client| async move {
                        let _turn = room.acquire().await;
                        if let Err(error) = client.evict(&victim, &preemptor.scheduler).await
                            && error.code != Some(404)
                        {
                            tracing::warn!(pod = victim.to_string(), %error, "a victim could not be evicted");
                            client.inbox.run(move |scheduler| scheduler.eviction_failed(&victim.uid, &preemptor.uid));
                        }
                    });
                }
            }
            Action::Status { pod, resource_version, condition, is_transition, nominated_node } => {
                let mut condition = json!({"type": "PodScheduled", "status": "False", "reason": condition.reason, "message": condition.message});
                if is_transition {
                    condition["lastTransitionTime"] = format!("{:.0}", jiff::Timestamp::now()).into();
                }
                // The version keeps a late write from marking a bound pod as unschedulable.
                let status = json!({"conditions": [condition], "nominatedNodeName": nominated_node});
                self.patch(pod, json!({"metadata": {"resourceVersion": resource_version}, "status": status}));
            }
            Action::Scheduled { pod, node } => {
                tracing::debug!(pod = pod.to_string(), node, "bound");
                let note = format!("Successfully assigned {pod} to {node}");
                self.record(pod, false, "Scheduled", "Binding", note);
            }
            Action::Failed { pod, message, .. } => {
                tracing::debug!(pod = pod.to_string(), "not placed: {message}");
                self.record(pod, true, "FailedScheduling", "Scheduling", message);
            }
            Action::Gated { pod, message, .. } => tracing::debug!(pod = pod.to_string(), "gated: {message}"),
            Action::Event { pod, is_warning, reason, note } => {
                self.record(pod, is_warning, &reason, "Scheduling", note)
            }
            Action::NodeWarning { name, note, .. } => tracing::warn!(node = name, "{note}"),
            Action::Report { .. } => {}
        }
    }
}
