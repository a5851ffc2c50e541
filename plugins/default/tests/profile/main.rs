//! The default plugins other than those for volumes. One binary, so that they link once.

mod args;
mod declared_features;
mod inter_pod_affinity;
mod nodes;
mod recorded;
mod resources;
mod spread;

use berth_sdk::testing::{Attempt, Harness, Json, json};
use berth_sdk::{Code, Plugin, Status};

const HOST: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

fn node(name: &str, mut labels: Json) -> Json {
    labels[HOST] = name.into();
    json!({"kind": "Node", "metadata": {"name": name, "labels": labels}})
}

/// `a1` and `a2` in zone `a`, `b1` in zone `b`, and `bare` in none.
fn zoned_nodes() -> Vec<Json> {
    let zoned = ["a1", "a2", "b1"].map(|name| node(name, json!({ZONE: name[..1]})));
    zoned.into_iter().chain([node("bare", json!({}))]).collect()
}

fn pod(name: &str, app: &str, spec: Json) -> Json {
    json!({"kind": "Pod", "metadata": {"name": name, "namespace": "default", "labels": {"app": app}}, "spec": spec})
}

fn bound(name: &str, app: &str, node: &str) -> Json {
    pod(name, app, json!({"nodeName": node}))
}

/// The manifest with the field at a path of keys set.
fn with(mut manifest: Json, path: &[&str], value: impl Into<Json>) -> Json {
    *path.iter().fold(&mut manifest, |at, key| &mut at[key]) = value.into();
    manifest
}

fn harness<P: Plugin>(args: Json, objects: impl IntoIterator<Item = Json>) -> Harness<P> {
    let mut harness = Harness::new(&args).unwrap();
    objects.into_iter().for_each(|object| harness.apply(&object));
    harness
}

/// The scores of [`zoned_nodes`]; `None` if the plugin skipped the pod.
fn zoned_scores(attempt: &Attempt) -> Option<[i64; 4]> {
    Some([attempt.score("a1")?, attempt.score("a2")?, attempt.score("b1")?, attempt.score("bare")?])
}

fn verdict(status: &Status) -> (Code, &str) {
    (status.code(), status.reason())
}
