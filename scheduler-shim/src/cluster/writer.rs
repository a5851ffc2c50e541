//! Carrying out the scheduler's actions. No write is sent once the leader's term is over.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::Method;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::{JoinHandle, JoinSet};

use super::api::{Api, ApiError, pod_path};
use super::events::{Event, Recorder};
use super::{Inbox, Term};
use crate::scheduler::{Action, PodRef};

/// Tries of one request before its failure is reported.
const TRIES: u32 = 6;
/// Writes in flight other than bindings and events.
const OTHER_WRITES: usize = 16;

pub struct Writer {
    client: Client,
    inbox: Inbox,
    runtime: Handle,
    tasks: JoinSet<()>,
    recorder: Recorder,
    room: Arc<Semaphore>,
    /// The newest patch of each pod that waits for its turn, by UID.
    patches: Arc<Mutex<FxHashMap<String, Value>>>,
}

#[derive(Clone)]
struct Client {
    api: Api,
    term: Arc<Term>,
}

impl Client {
    /// Sends a request, again if it may then succeed. It never returns once the term is over.
    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<bytes::Bytes, ApiError> {
        let mut tries = 0;
        loop {
            self.api.throttle().await;
            if self.term.is_over() {
                std::future::pending::<()>().await;
            }
            tries += 1;
            match self.api.call(method.clone(), path, body).await {
                Err(error) if error.is_transient() && tries < TRIES => error.pause(tries).await,
                result => return result,
            }
        }
    }

    /// A failure is reported only once the pod is known not to be on the node, since the room is
    /// then given to another.
    async fn bind(
        &self,
        pod: &PodRef,
        node: &str,
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
    ) -> Result<(), String> {
        let path = pod_path(&pod.namespace, &pod.name);
        if !labels.is_empty() {
            // A Binding carries annotations but not labels. The status route needs no right to edit the spec.
            let patch = json!({"metadata": {"uid": pod.uid, "labels": labels}});
            let patched = self.send(Method::PATCH, &format!("{path}/status"), Some(&patch)).await;
            patched.map_err(|error| format!("setting the labels that a plugin asked for: {error}"))?;
        }
        let binding = json!({
            "metadata": {"name": pod.name, "uid": pod.uid, "annotations": annotations},
            "target": {"kind": "Node", "name": node},
        });
        let Err(refusal) = self.send(Method::POST, &format!("{path}/binding"), Some(&binding)).await else {
            return Ok(());
        };
        let current = loop {
            match self.send(Method::GET, &path, None).await {
                Err(error) if error.is_transient() => error.pause(TRIES).await,
                current => break current.ok().and_then(|body| serde_json::from_slice::<Value>(&body).ok()),
            }
        };
        if current.is_some_and(|current| current["metadata"]["uid"] == *pod.uid && current["spec"]["nodeName"] == node)
        {
            return Ok(());
        }
        Err(format!("running Bind plugin \"DefaultBinder\": {refusal}"))
    }

    async fn evict(&self, victim: &PodRef, scheduler: &str) -> Result<(), ApiError> {
        let path = pod_path(&victim.namespace, &victim.name);
        let condition = json!({
            "type": "DisruptionTarget",
            "status": "True",
            "reason": "PreemptionByScheduler",
            "message": format!("{scheduler}: preempting to accommodate a higher priority pod"),
            "lastTransitionTime": format!("{:.0}", jiff::Timestamp::now()),
        });
        let patch = json!({"metadata": {"uid": victim.uid}, "status": {"conditions": [condition]}});
        self.send(Method::PATCH, &format!("{path}/status"), Some(&patch)).await?;
        self.send(Method::DELETE, &path, Some(&json!({"preconditions": {"uid": victim.uid}}))).await.map(drop)
    }
}

impl Writer {
    pub fn new(api: &Api, inbox: Inbox, runtime: &Handle, term: Arc<Term>) -> Self {
        Self {
            client: Client { api: api.clone(), term },
            recorder: Recorder::start(api, runtime),
            runtime: runtime.clone(),
            tasks: JoinSet::new(),
            room: Arc::new(Semaphore::new(OTHER_WRITES)),
            patches: Arc::default(),
            inbox,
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

    fn spawn<F: Future<Output = ()> + Send + 'static>(&mut self, task: impl FnOnce(Client, Inbox) -> F) {
        self.is_busy();
        self.tasks.spawn_on(task(self.client.clone(), self.inbox.clone()), &self.runtime);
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
        self.spawn(|client, _| async move {
            let _turn = room.acquire().await;
            let (patch, path) = (patches.lock().remove(&pod.uid), pod_path(&pod.namespace, &pod.name) + "/status");
            // After a conflict the scheduler sees the newer version, and asks again.
            if let Err(error) = client.send(Method::PATCH, &path, patch.as_ref()).await
                && !matches!(error.code, Some(404 | 409))
            {
                tracing::warn!(pod = pod.to_string(), %error, "the pod's status could not be written");
            }
        });
    }

    pub fn perform(&mut self, action: Action) {
        match action {
            Action::Bind { ticket, pod, node, labels, annotations } => self.spawn(|client, inbox| async move {
                let outcome = client.bind(&pod, &node, labels, annotations).await;
                inbox.run(move |scheduler| scheduler.finish_binding(ticket, outcome));
            }),
            Action::Write { ticket, writes } => self.spawn(|client, inbox| async move {
                for write in writes {
                    if let Err(error) = client.send(Method::PATCH, &write.path, Some(&write.patch)).await {
                        let message = format!("running PreBind plugin \"VolumeBinding\": {error}");
                        return inbox.run(move |scheduler| scheduler.finish_binding(ticket, Err(message)));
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
                    self.spawn(|client, inbox| async move {
                        let _turn = room.acquire().await;
                        if let Err(error) = client.evict(&victim, &preemptor.scheduler).await
                            && error.code != Some(404)
                        {
                            tracing::warn!(pod = victim.to_string(), %error, "a victim could not be evicted");
                            inbox.run(move |scheduler| scheduler.eviction_failed(&victim.uid, &preemptor.uid));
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
            Action::Gated { pod, message } => tracing::debug!(pod = pod.to_string(), "gated: {message}"),
            Action::Event { pod, is_warning, reason, note } => {
                self.record(pod, is_warning, &reason, "Scheduling", note)
            }
            Action::Report { .. } => {}
        }
    }
}
