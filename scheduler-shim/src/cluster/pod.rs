//! Requests about one pod.

use berth_client::{ApiError, LeaderClient, Verb, identity, parse};
use berth_objects::{Deep, Metadata};
use berth_scheduler::PodRef;
use serde::Deserialize;
use serde_json::{Value, json};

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

pub fn pod_path(namespace: &str, name: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/pods/{name}")
}

pub fn path(pod: &PodRef) -> String {
    pod_path(&pod.namespace, &pod.name)
}

/// `None` if the pod is gone, even if another pod has its name.
pub async fn get(client: &LeaderClient, pod: &PodRef) -> Result<Option<Pod>, ApiError> {
    let current: Pod = match client.send(Verb::Get, &path(pod)).await {
        Ok(reply) => parse(&reply)?,
        Err(error) if error.is_not_found() => return Ok(None),
        Err(error) => return Err(error),
    };
    Ok(Some(current).filter(|current| current.metadata.uid == pod.uid))
}

/// The status route takes metadata too, and needs no right to edit the spec.
pub async fn patch(client: &LeaderClient, pod: &PodRef, patch: &Value) -> Result<bytes::Bytes, ApiError> {
    client.send(Verb::StrategicPatch(patch), &format!("{}/status", path(pod))).await
}

/// Asks whether the pod could be deleted, with a dry run. A pod that is gone or replaced need not be.
pub async fn rehearse_deletion(client: &LeaderClient, victim: &PodRef) -> Result<(), ApiError> {
    let options = json!({"dryRun": ["All"], "preconditions": {"uid": victim.uid}});
    match client.send(Verb::Delete(&options), &path(victim)).await {
        Err(error) if !error.is_not_found() && !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}

/// Marks the pod as preempted by its `scheduler`, and deletes it.
pub async fn evict(client: &LeaderClient, victim: &PodRef, reason: Option<&str>) -> Result<(), ApiError> {
    let reason = reason.unwrap_or("preempting to accommodate a higher priority pod");
    let condition = json!({
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "PreemptionByScheduler",
        "message": format!("{}: {reason}", victim.scheduler),
        "lastTransitionTime": identity::time(),
        "observedGeneration": victim.generation,
    });
    patch(client, victim, &json!({"metadata": {"uid": victim.uid}, "status": {"conditions": [condition]}})).await?;
    let options = json!({"preconditions": {"uid": victim.uid}});
    match client.send(Verb::Delete(&options), &path(victim)).await {
        // The pod existed when it was marked, so a 404 means that a try whose reply was lost has deleted the pod.
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}
