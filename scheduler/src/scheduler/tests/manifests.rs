//! Small manifests.

use serde_json::{Value, json};

pub fn node(name: &str, cpus: i64) -> Value {
    let room = json!({"cpu": cpus.to_string(), "memory": "256Gi", "pods": "110"});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "uid": name}, "status": {"allocatable": room}})
}

/// Its UID is its name.
pub fn pod(name: &str, cpus: i64) -> Value {
    let container = json!({"name": "app", "resources": {"requests": {"cpu": cpus.to_string()}}});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "uid": name},
        "spec": {"schedulerName": "berth", "containers": [container]},
    })
}

pub fn with(mut manifest: Value, path: &str, value: impl Into<Value>) -> Value {
    *path.split('.').fold(&mut manifest, |object, field| &mut object[field]) = value.into();
    manifest
}

pub fn name_of(manifest: &Value) -> String {
    manifest["metadata"]["name"].as_str().unwrap().into()
}

pub fn node_of(pod: &Value) -> Option<&str> {
    pod["spec"]["nodeName"].as_str()
}

pub fn requested_cpus(pod: &Value) -> i64 {
    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"].as_str().unwrap().parse().unwrap()
}

pub fn allocatable_cpus(node: &Value) -> i64 {
    node["status"]["allocatable"]["cpu"].as_str().unwrap().parse().unwrap()
}
