//! The writes that move pods.

use std::collections::BTreeMap;

use berth_client::{ApiError, LeaderClient, Verb};
use berth_scheduler::PodRef;
use serde_json::json;

use super::pod;

/// Labels or annotations to set, and with `None` to remove.
type Edits = BTreeMap<&'static str, Option<String>>;

/// Through the Eviction API, so that disruption budgets decide. The scheduler asks again after a refusal.
pub async fn evict(client: &LeaderClient, pod: &PodRef) -> Result<(), ApiError> {
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    });
    match client.send_once(Verb::Create(&eviction), &format!("{}/eviction", pod::path(pod))).await {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}

pub async fn edit_pod(client: &LeaderClient, pod: &PodRef, labels: &Edits, annotations: &Edits) {
    let patch = json!({"metadata": {"uid": pod.uid, "labels": labels, "annotations": annotations}});
    if let Some(error) = pod::patch(client, pod, &patch).await.err().filter(|error| !error.is_not_found()) {
        tracing::warn!(pod = pod.to_string(), %error, "a pod that is being moved could not be marked");
    }
}

/// The status route takes metadata too, and needs no right to edit the spec.
pub async fn edit_node(client: &LeaderClient, name: &str, annotations: &Edits) {
    let patch = json!({"metadata": {"annotations": annotations}});
    let reply = client.send(Verb::MergePatch(&patch), &format!("/api/v1/nodes/{name}/status")).await;
    if let Some(error) = reply.err().filter(|error| !error.is_not_found()) {
        tracing::warn!(node = name, %error, "a node that is being emptied could not be marked");
    }
}
