//! Pods with claims. The test plays the volume controller and the provisioner.

use berth_tests::objects::{node, pod};
use berth_tests::{Api, ControlPlane, Shim, Value, json, wait_until};

use crate::proxy::{ALWAYS, BINDS, Fault, Proxy};
use crate::{assert_settles, config, wait_cached};

const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub fn class(name: &str, provisioner: &str) -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": provisioner,
        "volumeBindingMode": "WaitForFirstConsumer",
    })
}

pub fn create_volume(api: &Api, name: &str, class: &str, node: &str) -> Value {
    let on_node = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]});
    let volume = api.create(&json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "storageClassName": class,
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "local": {"path": "/data"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [on_node]}},
        },
    }));
    api.patch(&volume, "/status", &json!({"status": {"phase": "Available"}}))
}

/// A claim, and a pod of one CPU that uses it.
pub fn create_user(api: &Api, name: &str, class: &str) -> (Value, Value) {
    let claim = api.create(&json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }));
    let mut pod = pod(name, 1000);
    pod["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
    (claim, api.create(&pod))
}

fn complete(api: &Api, claim: &Value, volume: &Value) {
    let annotations = json!({"pv.kubernetes.io/bind-completed": "yes"});
    api.patch(
        claim,
        "",
        &json!({"metadata": {"annotations": annotations}, "spec": {"volumeName": volume["metadata"]["name"]}}),
    );
}

/// Shows that the shim is at work and has still not bound the pod that waits for its volume.
#[track_caller]
fn assert_still_waits(api: &Api, proxy: &Proxy, shim: &Shim, name: &str) {
    let behind = api.create(&pod(&format!("behind-{name}"), 0));
    api.wait_bound(&behind);
    api.delete(&behind);
    wait_cached(shim, "assumed_pods", 1);
    assert!(proxy.seen(&format!("POST /{name}/binding")).is_empty());
}

#[test]
fn a_pod_is_bound_only_after_its_claims() {
    let plane = ControlPlane::start();
    let (api, proxy) = (&plane.api, &Proxy::start(&plane));
    api.create_all(&[
        node("a", 1),
        node("b", 1),
        class("local", "kubernetes.io/no-provisioner"),
        class("made", "example.com/disk"),
    ]);
    let volume = create_volume(api, "on-b", "local", "b");
    let shim = &Shim::start("run", &proxy.kubeconfig, &config());
    a_volume_that_exists_is_claimed(api, proxy, shim, &volume);
    a_volume_is_provisioned_for_the_chosen_node(api, proxy, shim);

    writes_to_claims_take_turns(api, proxy, shim);
}

fn writes_to_claims_take_turns(api: &Api, proxy: &Proxy, shim: &Shim) {
    const WRITES: &str = "PATCH /persistentvolumeclaims/many-";
    const LIMIT: usize = 16;
    const PODS: usize = LIMIT + 4;
    proxy.inject(WRITES, Fault::Hold, ALWAYS);
    api.create(&node("large", PODS as u32));
    for number in 0..PODS {
        create_user(api, &format!("many-{number}"), "made");
    }
    wait_cached(shim, "assumed_pods", PODS);
    proxy.wait_held(LIMIT);
    // It is sent after all those writes would have been, and does not wait for them.
    api.wait_bound(&api.create(&pod("behind-many", 0)));
    assert_eq!(proxy.seen(WRITES).len(), LIMIT);
    proxy.lift(WRITES);
    wait_until("the other writes", || proxy.answers(WRITES) == [200; PODS]);
}

fn a_volume_that_exists_is_claimed(api: &Api, proxy: &Proxy, shim: &Shim, volume: &Value) {
    const WRITES: &str = "PATCH /persistentvolumes/";
    proxy.inject(WRITES, Fault::Hold, ALWAYS);
    let (claim, user) = create_user(api, "static", "local");
    proxy.wait_held(1);
    // The write lands but its reply is lost, so the second try will conflict.
    proxy.inject("PATCH /persistentvolumes/on-b", Fault::Hold, ALWAYS);
    proxy.inject(WRITES, Fault::LoseReply, 0..1);
    wait_until("the volume to be claimed", || api.get(volume)["spec"]["claimRef"]["uid"] == claim["metadata"]["uid"]);
    assert_still_waits(api, proxy, shim, "static");

    // That conflict comes while the pod is being bound, and must not free its room.
    proxy.inject(BINDS, Fault::Hold, ALWAYS);
    complete(api, &claim, volume);
    proxy.wait_held(2);
    proxy.lift("PATCH /persistentvolumes/on-b");
    wait_until("the conflict", || {
        shim.metric("rest_client_requests_total", &["409", "PATCH"]) > 0.0 && proxy.answers(WRITES) == [200, 409]
    });
    proxy.lift(BINDS);
    assert_eq!(api.wait_bound(&user), "b");
    assert_settles(api, shim);
    assert_eq!(shim.metric("scheduler_schedule_attempts_total", &[r#"result="error""#]), 0.0);
}

fn a_volume_is_provisioned_for_the_chosen_node(api: &Api, proxy: &Proxy, shim: &Shim) {
    let (claim, user) = create_user(api, "dynamic", "made");
    let selects = |node: &str| {
        wait_until("the claim to name the node", || api.get(&claim)["metadata"]["annotations"][SELECTED_NODE] == node)
    };
    selects("a");
    assert_still_waits(api, proxy, shim, "dynamic");

    // The node goes during the wait, and the provisioner gives up on it.
    api.delete(&node("a", 1));
    wait_cached(shim, "assumed_pods", 0);
    api.patch(&claim, "", &json!({"metadata": {"annotations": {SELECTED_NODE: null}}}));
    api.create(&node("c", 1));
    selects("c");
    assert_still_waits(api, proxy, shim, "dynamic");

    let volume = create_volume(api, "made-on-c", "made", "c");
    let reference = json!({"namespace": "default", "name": "dynamic", "uid": claim["metadata"]["uid"]});
    api.patch(&volume, "", &json!({"spec": {"claimRef": reference}}));
    complete(api, &claim, &volume);
    assert_eq!(api.wait_bound(&user), "c");
    assert_settles(api, shim);
}
