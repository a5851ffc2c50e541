//! A leader's requests. None is sent once its term is over.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use http::Method;
use serde_json::{Value, json};

use super::api::{Api, ApiError, pod_path};
use super::{Inbox, Term};
use berth_scheduler::PodRef;

/// Tries of one request before its failure is reported.
pub const TRIES: u32 = 6;

#[derive(Clone)]
pub struct Client {
    pub api: Api,
    pub term: Arc<Term>,
    pub inbox: Inbox,
}

fn parse(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_default()
}

impl Client {
    /// It never returns once the term is over.
    async fn send_once(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Bytes, ApiError> {
        self.api.throttle().await;
        // The term can end while the request waits for a connection, so each poll checks it.
        let result = {
            let mut call = pin!(self.api.call(method, path, body));
            std::future::poll_fn(
                |cx| if self.term.is_over() { Poll::Ready(None) } else { call.as_mut().poll(cx).map(Some) },
            )
            .await
        };
        match result {
            Some(result) => result,
            None => std::future::pending().await,
        }
    }

    /// Sends a request, again if it may then succeed.
    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Bytes, ApiError> {
        let mut tries = 0;
        loop {
            tries += 1;
            match self.send_once(method.clone(), path, body).await {
                Err(error) if error.is_transient() && tries < TRIES => error.pause(tries).await,
                result => return result,
            }
        }
    }

    /// A failure is reported only once the pod is known not to be on the node, since the room is
    /// then given to another.
    ///
    /// The Binding names the pod's version. If it is delayed until after we or the next leader have
    /// given it up and said so in the pod's status, the API server refuses it.
    pub async fn bind(
        &self,
        pod: &PodRef,
        resource_version: String,
        node: &str,
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
    ) -> Result<(), String> {
        let (path, mut version) = (pod_path(&pod.namespace, &pod.name), Value::from(resource_version));
        if !labels.is_empty() {
            // A Binding carries annotations but not labels. The status route needs no right to edit the spec.
            let patch = json!({"metadata": {"uid": pod.uid, "labels": labels}});
            let patched = self.send(Method::PATCH, &format!("{path}/status"), Some(&patch)).await;
            let patched = patched.map_err(|error| format!("setting the labels that a plugin asked for: {error}"))?;
            version = parse(&patched)["metadata"]["resourceVersion"].clone();
        }
        let (mut tries, mut may_have_landed) = (0_u32, false);
        loop {
            let binding = json!({
                "metadata": {"name": pod.name, "uid": pod.uid, "resourceVersion": version, "annotations": annotations},
                "target": {"kind": "Node", "name": node},
            });
            let Err(refusal) = self.send_once(Method::POST, &format!("{path}/binding"), Some(&binding)).await else {
                return Ok(());
            };
            let failure = Err(format!("running Bind plugin \"DefaultBinder\": {refusal}"));
            tries = tries.saturating_add(1);
            may_have_landed |= matches!(refusal.code, None | Some(500..));
            if refusal.is_transient() || tries > 1 {
                refusal.pause(tries).await;
            }
            // The watch has ended the binding if the pod is no longer pending.
            let Some(has_node) = self.has_node_if_pending(pod, node).await else { return failure };
            // With no answer from the API server itself, the request may yet be carried out.
            let is_unanswered = matches!(refusal.code, None | Some(502 | 504));
            if has_node && (is_unanswered || refusal.is_transient() && tries < TRIES) {
                continue;
            }
            if !may_have_landed && refusal.code != Some(409) {
                return failure;
            }
            let current = match self.send(Method::GET, &path, None).await {
                Ok(body) => parse(&body),
                // Even a 403 passes: an API server that has just started has yet to load its roles.
                Err(error) if may_have_landed && error.code != Some(404) => continue,
                Err(_) => return failure,
            };
            let (metadata, bound_to) = (&current["metadata"], &current["spec"]["nodeName"]);
            if metadata["uid"] == *pod.uid && bound_to == node {
                return Ok(());
            }
            let was_only_edited = refusal.code == Some(409)
                && metadata["uid"] == *pod.uid
                && bound_to.is_null()
                && metadata["resourceVersion"] != version;
            if !(has_node && was_only_edited) {
                return failure;
            }
            version = metadata["resourceVersion"].clone();
        }
    }

    async fn has_node_if_pending(&self, pod: &PodRef, node: &str) -> Option<bool> {
        let (uid, node) = (pod.uid.clone(), node.to_owned());
        let answer = self
            .inbox
            .ask(move |scheduler| scheduler.pending_json(&uid).map(|_| scheduler.cluster().node(&node).is_some()));
        answer.await.flatten()
    }

    pub async fn evict(&self, victim: &PodRef, scheduler: &str) -> Result<(), ApiError> {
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
