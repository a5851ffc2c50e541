//! The objects that a controller makes from a workload's templates.

use anyhow::{Context, Result};
use berth_objects::BuiltIn;
use serde_json::{Value, json};

use crate::controllers::volumes;
use crate::read::defaults;
use crate::read::json::{self, default, default_all, set, text};

/// A CronJob becomes the Job of one run. Other workloads have their pod template already.
pub fn with_pod_template(mut workload: Value) -> Value {
    if workload["kind"] == "CronJob" {
        let is_suspended = workload["spec"]["suspend"] == true;
        let spec = workload["spec"]["jobTemplate"]["spec"].clone();
        set(&mut workload, &[], "kind", "Job");
        set(&mut workload, &[], "spec", if spec.is_null() { json!({}) } else { spec });
        if is_suspended {
            set(&mut workload, &["spec"], "suspend", true);
        }
    }
    workload
}

pub fn pod_from(template: &Value, namespace: &Value) -> Value {
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace}});
    for key in ["labels", "annotations"] {
        if let Some(map) = template["metadata"].get(key) {
            set(&mut pod, &["metadata"], key, map.clone());
        }
    }
    set(&mut pod, &[], "spec", template["spec"].clone());
    pod
}

/// What the workload's pods have in common. Also completes the workload's selector. `revision` is given if the
/// template has one already.
pub fn pod_template(workload: &mut Value, revision: Option<&str>) -> Value {
    let metadata = &workload["metadata"];
    let template = &workload["spec"]["template"];
    let mut pod = pod_from(template, &metadata["namespace"]);
    defaults::apply(BuiltIn::Pod, &mut pod);

    let revision = revision.map_or_else(|| format!("{:010x}", hash(&template.to_string()) >> 24), String::from);
    let selector = if workload["kind"] == "Job" {
        json!({"matchLabels": {"batch.kubernetes.io/controller-uid": metadata["uid"]}})
    } else {
        json!({"matchLabels": pod["metadata"].get("labels").unwrap_or(&json!({}))})
    };
    default_all(&mut pod, &["metadata", "labels"], &controller_labels(workload, &revision));
    default(workload, &["spec"], "selector", selector);
    pod
}

fn controller_labels(workload: &Value, revision: &str) -> Value {
    let name = &workload["metadata"]["name"];
    let uid = &workload["metadata"]["uid"];
    match text(&workload["kind"]) {
        "Deployment" => json!({"pod-template-hash": revision}),
        "StatefulSet" => json!({"controller-revision-hash": format!("{}-{revision}", text(name))}),
        "DaemonSet" => json!({"controller-revision-hash": revision, "pod-template-generation": "1"}),
        "ReplicaSet" | "ReplicationController" => json!({}),
        _ => json!({
            "batch.kubernetes.io/job-name": name, "job-name": name,
            "batch.kubernetes.io/controller-uid": uid, "controller-uid": uid,
        }),
    }
}

/// Default spreading finds a pod's siblings through its ReplicaSet.
pub fn replica_set(deployment: &Value, pod: &Value) -> Value {
    let metadata = &deployment["metadata"];
    let labels = &pod["metadata"]["labels"];
    let revision = text(&labels["pod-template-hash"]);
    let name = format!("{}-{revision}", text(&metadata["name"]));
    let mut replica_set = json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {
            "namespace": metadata["namespace"],
            "uid": uid(&format!("{}{revision}", metadata["uid"])),
            "name": name,
            "labels": labels,
            "ownerReferences": controller(deployment),
        },
        "spec": {
            "replicas": deployment["spec"].get("replicas").unwrap_or(&json!(1)),
            "selector": deployment["spec"]["selector"],
            "template": deployment["spec"]["template"],
        },
    });
    for path in [&["spec", "selector", "matchLabels"][..], &["spec", "template", "metadata", "labels"]] {
        set(&mut replica_set, path, "pod-template-hash", revision);
    }
    replica_set
}

/// Gives a StatefulSet's pod its identity and volumes, and returns the claims for them.
pub fn identify(pod: &mut Value, stateful_set: &Value, claim_templates: &[Value], ordinal: u64) -> Result<Vec<Value>> {
    let name = text(&pod["metadata"]["name"]).to_owned();
    set(pod, &["metadata", "labels"], "statefulset.kubernetes.io/pod-name", &*name);
    set(pod, &["metadata", "labels"], "apps.kubernetes.io/pod-index", ordinal.to_string());

    let mut claims = Vec::new();
    for (index, template) in claim_templates.iter().enumerate() {
        let field = || format!("spec.volumeClaimTemplates[{index}]");
        let volume =
            template["metadata"]["name"].as_str().context("metadata.name: it is missing").with_context(field)?;
        let claim_name = format!("{volume}-{name}");
        if let Some(volumes) = json::list(pod, &["spec"], "volumes") {
            volumes.retain(|other| other["name"] != volume);
            volumes.push(json!({"name": volume, "persistentVolumeClaim": {"claimName": claim_name}}));
        }
        let namespace = text(&stateful_set["metadata"]["namespace"]);
        let mut claim = volumes::claim(template, namespace, &claim_name).with_context(field)?;
        default_all(&mut claim, &["metadata", "labels"], &stateful_set["spec"]["selector"]["matchLabels"]);
        claims.push(claim);
    }
    Ok(claims)
}

/// The `ownerReferences` of what `owner` creates.
pub fn controller(owner: &Value) -> Value {
    let name = &owner["metadata"]["name"];
    let uid = &owner["metadata"]["uid"];
    json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": true}])
}

pub fn uid(seed: &str) -> String {
    format!("{:016x}", hash(seed))
}

/// FNV-1a: the same in every build, unlike the standard hasher.
fn hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
