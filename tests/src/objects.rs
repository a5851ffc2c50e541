//! Small manifests. Tests add to them by indexing.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::Api;

/// Sets the field at a dotted path, such as `spec.nodeName`.
pub fn set(mut object: Value, path: &str, value: impl Into<Value>) -> Value {
    *path.split('.').fold(&mut object, |object, key| &mut object[key]) = value.into();
    object
}

/// A node with so many CPUs, ample memory and room for 110 pods.
pub fn node(name: &str, cpus: u32) -> Value {
    let room = json!({"cpu": cpus.to_string(), "memory": "256Gi", "pods": "110"});
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"capacity": room, "allocatable": room},
    })
}

/// A pod in `default` that names `berth` and requests so many millicores.
pub fn pod(name: &str, millicores: u32) -> Value {
    let container =
        json!({"name": "app", "image": "app:1", "resources": {"requests": {"cpu": format!("{millicores}m")}}});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"schedulerName": "berth", "containers": [container]},
    })
}

/// Gives the object a controller.
pub fn owned(kind: &str, name: &str, object: Value) -> Value {
    let version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    let owner = json!({"apiVersion": version, "kind": kind, "name": name, "uid": name, "controller": true});
    set(object, "metadata.ownerReferences", json!([owner]))
}

pub fn priority_class(name: &str, value: i32) -> Value {
    json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value})
}

pub fn millicores(quantity: &Value) -> u64 {
    let text = quantity.as_str().unwrap_or("0");
    text.strip_suffix('m').map_or_else(|| text.parse::<u64>().unwrap() * 1000, |millis| millis.parse().unwrap())
}

#[track_caller]
pub fn assert_no_node_overfilled(api: &Api) {
    let overfilled = overfilled_nodes(api);
    assert!(overfilled.is_empty(), "{overfilled:?}");
}

/// Describes each node whose pods, made as above, request more CPU than the node has.
pub fn overfilled_nodes(api: &Api) -> Vec<String> {
    let mut used = HashMap::<_, u64>::new();
    for pod in api.pods() {
        *used.entry(pod["spec"]["nodeName"].to_string()).or_default() +=
            millicores(&pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]);
    }
    let mut overfilled = Vec::new();
    for node in api.list("/api/v1/nodes") {
        let (name, room) = (node["metadata"]["name"].to_string(), millicores(&node["status"]["allocatable"]["cpu"]));
        if let Some(used) = used.get(&name).filter(|used| **used > room) {
            overfilled.push(format!("{name} holds {used}m of {room}m"));
        }
    }
    overfilled
}

/// How many pods have a node.
pub fn bound(api: &Api) -> usize {
    api.list("/api/v1/pods?fieldSelector=spec.nodeName!%3D").len()
}

/// A workload in `default` whose pods have the label `app=NAME` and request so many millicores. `spec` adds fields.
pub fn workload(kind: &str, name: &str, millicores: u32, spec: Value) -> Value {
    let labels = json!({"app": name});
    let mut template = json!({"metadata": {"labels": labels}, "spec": pod(name, millicores)["spec"]});
    let mut object = json!({"kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec});
    match kind {
        "Job" | "CronJob" => {
            (object["apiVersion"], template["spec"]["restartPolicy"]) = ("batch/v1".into(), "Never".into())
        }
        "ReplicationController" => (object["apiVersion"], object["spec"]["selector"]) = ("v1".into(), labels),
        _ => (object["apiVersion"], object["spec"]["selector"]) = ("apps/v1".into(), json!({"matchLabels": labels})),
    }
    let spec = if kind == "CronJob" { &mut object["spec"]["jobTemplate"]["spec"] } else { &mut object["spec"] };
    spec["template"] = template;
    object
}

/// Volcano's Queue.
pub fn queue(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": name}, "spec": spec})
}

pub fn namespace_in_queue(name: &str, queue: &str) -> Value {
    let labels = json!({"scheduling.volcano.sh/queue-name": queue});
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}
