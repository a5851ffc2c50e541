//! Requests about one pod.

use berth_objects::{Deep, Metadata};
use berth_scheduler::PodRef;
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{self, pod_path};
use super::client::Client;
use super::error::ApiError;
use super::identity;

/// What a binding needs to know of one version of a pod.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata<Deep>,
    pub spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub node_name: Option<String>,
}

impl Pod {
    pub fn is_on(&self, node: &str) -> bool {
        self.spec.node_name.as_deref() == Some(node)
    }
}

pub fn path(pod: &PodRef) -> String {
    pod_path(&pod.namespace, &pod.name)
}

/// `None` if it is gone, even if another has its name.
pub async fn get(client: &Client, pod: &PodRef) -> Result<Option<Pod>, ApiError> {
    let current: Pod = match client.send(Method::GET, &path(pod), None).await {
        Ok(reply) => api::parse(&reply)?,
        Err(error) if error.is_not_found() => return Ok(None),
        Err(error) => return Err(error),
    };
    Ok(Some(current).filter(|current| current.metadata.uid == pod.uid))
}

/// The status route takes metadata too, and needs no right to edit the spec.
pub async fn patch(client: &Client, pod: &PodRef, patch: &Value) -> Result<bytes::Bytes, ApiError> {
    client.send(Method::PATCH, &format!("{}/status", path(pod)), Some(patch)).await
}

/// Marks the pod as preempted by its `scheduler`, and deletes it.
pub async fn evict(client: &Client, victim: &PodRef) -> Result<(), ApiError> {
    let condition = json!({
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "PreemptionByScheduler",
        "message": format!("{}: preempting to accommodate a higher priority pod", victim.scheduler),
        "lastTransitionTime": identity::time(),
        "observedGeneration": victim.generation,
    });
    patch(client, victim, &json!({"metadata": {"uid": victim.uid}, "status": {"conditions": [condition]}})).await?;
    let options = json!({"preconditions": {"uid": victim.uid}});
    match client.send(Method::DELETE, &path(victim), Some(&options)).await {
        // It was there to be marked, so an earlier try whose reply was lost has deleted it.
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}
