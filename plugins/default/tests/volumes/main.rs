//! The volume plugins, and the manifests that their tests share.

mod binding;
mod limits;
mod reserving;
mod restrictions;
mod zone;

use berth_sdk::testing::{Harness, Json, json};
use berth_sdk::{Plugin, Status};

const ZONE: &str = "topology.kubernetes.io/zone";
const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

trait With {
    /// Applies a JSON merge patch.
    fn with(self, patch: Json) -> Json;
}

impl With for Json {
    fn with(self, patch: Json) -> Json {
        let Json::Object(patch) = patch else { return patch };
        let mut fields = self.as_object().cloned().unwrap_or_default();
        for (key, value) in patch {
            let old = fields.remove(&key).unwrap_or_default();
            fields.extend((!value.is_null()).then(|| (key, old.with(value))));
        }
        fields.into()
    }
}

/// Nodes `a` and `b` in zone `east`, `c` in `west`, and these objects.
fn cluster<P: Plugin>(objects: &[Json]) -> Harness<P> {
    let mut harness = Harness::new(&json!({})).unwrap();
    for (name, zone) in [("a", "east"), ("b", "east"), ("c", "west")] {
        harness.apply(&node(name, json!({"host": name, ZONE: zone})));
    }
    objects.iter().for_each(|object| harness.apply(object));
    harness
}

/// The names of the nodes that the pod fits, run together.
fn feasible<P: Plugin>(objects: &[Json], pod: &Json) -> String {
    cluster::<P>(objects).attempt(pod).feasible().concat()
}

fn verdict<P: Plugin>(objects: &[Json], pod: &Json, node: &str) -> Status {
    cluster::<P>(objects).attempt(pod).status(node).clone()
}

fn node(name: &str, labels: Json) -> Json {
    json!({"kind": "Node", "metadata": {"name": name, "labels": labels}})
}

fn pod_with(name: &str, volumes: Json) -> Json {
    json!({"kind": "Pod", "metadata": {"name": name, "uid": format!("uid-{name}")}, "spec": {"volumes": volumes}})
}

fn pod(name: &str, claims: &[&str]) -> Json {
    pod_with(name, claims.iter().map(|claim| json!({"persistentVolumeClaim": {"claimName": claim}})).collect())
}

/// Its claim is `NAME-scratch`.
fn ephemeral_pod(name: &str) -> Json {
    pod_with(name, json!([{"name": "scratch", "ephemeral": {}}]))
}

fn owned_by(pod: &str, claim: Json) -> Json {
    claim.with(json!({"metadata": {"ownerReferences": [{"uid": format!("uid-{pod}"), "controller": true}]}}))
}

fn on(node: &str, pod: Json) -> Json {
    pod.with(json!({"spec": {"nodeName": node}}))
}

/// The class `late`, which waits for a first consumer.
fn class(provisioner: &str) -> Json {
    json!({"kind": "StorageClass", "metadata": {"name": "late"}, "provisioner": provisioner,
           "volumeBindingMode": "WaitForFirstConsumer"})
}

fn claim(name: &str, size: &str) -> Json {
    json!({"kind": "PersistentVolumeClaim",
           "metadata": {"namespace": "default", "name": name, "uid": format!("uid-{name}"), "resourceVersion": "7"},
           "spec": {"storageClassName": "late", "accessModes": ["ReadWriteOnce"],
                    "resources": {"requests": {"storage": size}}}})
}

fn bound(name: &str, volume: &str) -> Json {
    let annotations = json!({"pv.kubernetes.io/bind-completed": "yes"});
    claim(name, "1Gi").with(json!({"metadata": {"annotations": annotations}, "spec": {"volumeName": volume}}))
}

fn selected(node: &str, claim: Json) -> Json {
    claim.with(json!({"metadata": {"annotations": {SELECTED_NODE: node}}}))
}

fn volume(name: &str, size: &str) -> Json {
    json!({"kind": "PersistentVolume", "metadata": {"name": name, "resourceVersion": "5"},
           "spec": {"storageClassName": "late", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}},
           "status": {"phase": "Available"}})
}

fn affinity(terms: Json) -> Json {
    json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}})
}

fn term(key: &str, operator: &str, values: &[&str]) -> Json {
    json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
}

/// A volume that only `host` can reach.
fn local(name: &str, size: &str, host: &str) -> Json {
    volume(name, size).with(affinity(json!([term("host", "In", &[host])])))
}

fn migrated(node: &str, plugins: &str) -> Json {
    let annotations = json!({"storage.alpha.kubernetes.io/migrated-plugins": plugins});
    json!({"kind": "CSINode", "metadata": {"name": node, "annotations": annotations}})
}
