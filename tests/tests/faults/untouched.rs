//! A write changes what Berth means to change, and no other byte or field.

use berth_devices::Edit;
use berth_devices::api::{Claim, Consumer};
use berth_tests::devices::*;
use berth_tests::objects::{node, pod, set};
use berth_tests::{Api, ControlPlane, Shim, Value, json, run, wait_until};

use crate::claims::{class as storage_class, create_user, create_volume};
use crate::opaque::*;
use crate::proxy::{ALWAYS, BINDS, Fault, Proxy};
use crate::{config, short_lease};

const FINALIZER: &[u8] = b"resource.kubernetes.io/delete-protection";
const PARAMETERS: &[u8] = br#"{"z": "<one> & only", "a": 1.0}"#;

#[test]
fn opaque_parameters_keep_their_bytes() {
    let plane = ControlPlane::start_with(&["--feature-gates=DRAExtendedResource=true"]);
    let api = &plane.api;
    api.create_all(&[node("one", 64), slice("one", gpus(32))]);
    let class = set(set(gpu_class(), "spec.config", marked_config()), "spec.extendedResourceName", "example.com/gpu");
    create_with(api, &class, PARAMETERS);
    let _shim = Shim::start("run", &plane.file("scheduler.kubeconfig"), &config());

    for (name, parameters) in spellings() {
        let claim = marked_claim(name);
        create_with(api, &claim, &parameters);
        share(api, name);
        assert_eq!([&parameters, PARAMETERS].map(|bytes| stored_copies(api, &claim, bytes)), [2, 1], "{name}");
        assert_ne!(stored_copies(api, &claim, FINALIZER), 0, "{name}");
    }
    as_kubectl_writes_them(&plane);
    as_a_go_encoder_writes_them(api);
    in_a_claim_for_an_extended_resource(api);
}

/// The first pod has the claim allocated, and the second only adds itself.
#[track_caller]
fn share(api: &Api, claim: &str) {
    for name in [format!("{claim}-first"), format!("{claim}-second")] {
        let pod = api.create(&pod_with(&name, &[claim]));
        api.wait_bound(&pod);
        assert_ne!(stored_copies(api, &marked_claim(claim), uid(&pod)), 0, "{name}");
    }
}

fn uid(object: &Value) -> &[u8] {
    object["metadata"]["uid"].as_str().unwrap().as_bytes()
}

fn as_kubectl_writes_them(plane: &ControlPlane) {
    let claim = marked_claim("kubectl");
    std::fs::write(plane.file("claim.json"), filled(&claim, br#"{"url": "a&b", "size": 1e3}"#)).unwrap();
    run(plane.kubectl().args(["apply", "-f"]).arg(plane.file("claim.json")));
    let before = plane.api.get(&claim);
    share(&plane.api, "kubectl");
    let after = plane.api.get(&claim);
    assert_eq!(after["metadata"]["annotations"], before["metadata"]["annotations"]);
    let managers = after["metadata"]["managedFields"].as_array().unwrap();
    assert!(managers.contains(&before["metadata"]["managedFields"][0]), "{after}");
    assert_eq!(
        after["status"]["allocation"]["devices"]["config"][1]["opaque"],
        before["spec"]["devices"]["config"][0]["opaque"]
    );
}

/// Go's `json.Encoder` ends with a newline, which only a client of protobuf can send.
fn as_a_go_encoder_writes_them(api: &Api) {
    const ENCODED: &[u8] = b"{\"encoded\":1}\n";
    const AS_LONG: &[u8] = b"{\"encoded\":12}";
    let claim = marked_claim("encoder");
    let headers = [("Content-Type", "application/json"), ("Accept", PROTOBUF)];
    let dry_run = format!("{}?dryRun=All", collection_of(&claim));
    let (_, mut body) = api.raw("POST", &dry_run, &headers, &filled(&claim, AS_LONG)).unwrap();
    let start = body.windows(AS_LONG.len()).position(|window| window == AS_LONG).unwrap();
    body[start..][..ENCODED.len()].copy_from_slice(ENCODED);
    send(api, "POST", &collection_of(&claim), PROTOBUF, &body);
    share(api, "encoder");
    assert_ne!(stored_copies(api, &claim, ENCODED), 0);
    assert_eq!(stored_copies(api, &claim, ENCODED.trim_ascii()), 2);
}

fn in_a_claim_for_an_extended_resource(api: &Api) {
    let mut pod = pod("extended", 10);
    pod["spec"]["containers"][0]["resources"]["limits"] = json!({"example.com/gpu": "1"});
    api.wait_bound(&api.create(&pod));
    let status = api.get(&pod)["status"]["extendedResourceClaimStatus"].take();
    assert_eq!(stored_copies(api, &claim(status["resourceClaimName"].as_str().unwrap(), 1), PARAMETERS), 1);
}

#[test]
fn what_others_wrote_outlasts_each_write_and_its_undoing() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let proxy = Proxy::start(&plane);
    api.create_all(&[node("one", 8), slice("one", gpus(4)), gpu_class()]);
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "berth", "namespace": "kube-system"}});
    api.create(&set(lease.clone(), "spec.leaseTransitions", i32::MAX));
    let lease = decorate(api, &lease);
    let _shim = Shim::start("run", &proxy.kubeconfig, &set(config(), "leaderElection", short_lease()));

    in_volumes_and_a_pod(api);
    assert_only_changed(api, &lease, &["/spec", "/metadata/annotations/berth~1address"]);
    in_a_claim_that_is_given_back(api, &proxy);
    in_a_claim_that_another_scheduler_allocated(api, &proxy);
}

/// Adds metadata that is none of Berth's business.
fn decorate(api: &Api, object: &Value) -> Value {
    let owner =
        json!({"apiVersion": "example.com/v1", "kind": "Team", "name": "a", "uid": "1", "blockOwnerDeletion": true});
    let annotations = json!({"example.com/note": "{\"z\": 1,  \"a\": \"<é&>\"}\n"});
    let metadata = json!({"labels": {"team": "a"}, "annotations": annotations, "ownerReferences": [owner]});
    api.patch(object, "", &json!({"metadata": metadata}))
}

/// `changed` are JSON pointers, at each of which the object must differ.
#[track_caller]
fn assert_only_changed(api: &Api, before: &Value, changed: &[&str]) {
    let mut versions = [before.clone(), api.get(before)];
    for pointer in changed.iter().chain(&["/metadata/resourceVersion", "/metadata/managedFields"]) {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        let key = key.replace("~1", "/");
        let take = |version: &mut Value| version.pointer_mut(parent)?.as_object_mut()?.remove(&key);
        let [old, new] = versions.each_mut().map(take);
        assert!(old != new || !changed.contains(pointer), "{pointer} is still {old:?}");
    }
    assert_eq!(versions[0], versions[1]);
}

fn in_volumes_and_a_pod(api: &Api) {
    api.patch(&node("one", 8), "", &json!({"spec": {"unschedulable": true}}));
    api.wait_unschedulable(&api.create(&pod("probe", 10)), "unschedulable");
    api.create_all(&[
        storage_class("local", "kubernetes.io/no-provisioner"),
        storage_class("made", "example.com/disks"),
    ]);
    let volume = decorate(api, &create_volume(api, "disk", "local", "one"));
    create_user(api, "local", "local");
    let (claim, _) = create_user(api, "made", "made");
    let claim = decorate(api, &claim);

    let gated = api.create(&set(pod("gated", 10), "spec.schedulingGates", json!([{"name": "example.com/wait"}])));
    let mut conditions = gated["status"]["conditions"].as_array().unwrap().clone();
    let theirs = json!({"type": "example.com/Ready", "status": "False", "lastProbeTime": "2020-01-01T00:00:00Z", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    conditions.push(theirs.clone());
    api.patch(&gated, "/status", &json!({"status": {"conditions": conditions, "message": "a & b"}}));
    decorate(api, &gated);
    let ungated = api.patch(&gated, "", &json!({"spec": {"schedulingGates": null}}));
    api.wait_unschedulable(&ungated, "unschedulable");
    assert_only_changed(api, &ungated, &["/status/conditions"]);
    assert!(api.get(&ungated)["status"]["conditions"].as_array().unwrap().contains(&theirs));

    api.patch(&node("one", 8), "", &json!({"spec": {"unschedulable": false}}));
    for object in [&volume, &claim] {
        wait_until("a write", || api.get(object)["metadata"]["annotations"] != object["metadata"]["annotations"]);
    }
    assert_only_changed(
        api,
        &volume,
        &["/spec/claimRef", "/metadata/annotations/pv.kubernetes.io~1bound-by-controller"],
    );
    assert_only_changed(api, &claim, &["/metadata/annotations/volume.kubernetes.io~1selected-node"]);
    api.wait_bound(&ungated);
    api.wait_bound(&pod("probe", 10));
}

/// Lets Berth reserve the claim for a pod, and then has the binding fail for good.
fn reserve_and_undo(api: &Api, proxy: &Proxy, before: &Value) {
    let name = before["metadata"]["name"].as_str().unwrap();
    proxy.inject(BINDS, Fault::Hold, ALWAYS);
    let pod = api.create(&pod_with(name, &[name]));
    wait_until("the claim to be reserved", || stored_copies(api, before, uid(&pod)) > 0);
    api.delete(&pod);
    proxy.lift(BINDS);
    wait_until("the claim to be as it was", || {
        let claim = api.get(before);
        claim["status"] == before["status"] && claim["metadata"]["finalizers"] == before["metadata"]["finalizers"]
    });
    assert_only_changed(api, before, &[]);
}

fn in_a_claim_that_is_given_back(api: &Api, proxy: &Proxy) {
    let owner =
        json!({"apiVersion": "example.com/v1", "kind": "Team", "name": "a", "uid": "1", "blockOwnerDeletion": true});
    let claim = set(
        set(marked_claim("undone"), "metadata.finalizers", json!(["example.com/keep"])),
        "metadata.ownerReferences",
        json!([owner]),
    );
    create_with(api, &claim, PARAMETERS);
    reserve_and_undo(api, proxy, &api.get(&claim));
    assert_eq!(stored_copies(api, &claim, PARAMETERS), 1);
}

/// Here only a driver's data is opaque.
fn in_a_claim_that_another_scheduler_allocated(api: &Api, proxy: &Proxy) {
    let mut claim = api.create(&claim("theirs", 1));
    claim["status"] = allocated("one", "gpu-3");
    claim["status"]["reservedFor"] = json!([{"apiGroup": "example.com", "resource": "teams", "name": "a", "uid": "1"}]);
    let network = json!({"interfaceName": "eth1", "ips": ["192.0.2.1/24"]});
    claim["status"]["devices"] =
        json!([{"driver": DRIVER, "pool": "one", "device": "gpu-3", "data": marker(), "networkData": network}]);
    send(api, "PUT", &(Api::path(&claim) + "/status"), "application/json", &filled(&claim, PARAMETERS));
    reserve_and_undo(api, proxy, &api.get(&claim));
    assert_eq!(stored_copies(api, &claim, PARAMETERS), 1);
}

/// No API server of today would store these.
#[test]
fn fields_of_a_later_kubernetes_are_written_back() {
    const LATER: &str = r#""later":{"z":1.0, "a":1e999}"#;
    let json = format!(
        r#"{{{LATER},"metadata":{{{LATER}}},"spec":{{{LATER}}},"status":{{{LATER},"reservedFor":[{{"uid":"a",{LATER}}},{{"uid":"b"}}]}}}}"#
    );
    let claim = Claim::parse(&json).unwrap();
    for edit in [
        Edit::SetFinalizers(Vec::new()),
        Edit::Allocate(Default::default(), Consumer::default()),
        Edit::AddConsumer(Consumer::default()),
        Edit::RemoveConsumer { uid: "b".into() },
    ] {
        assert_eq!(edit.apply_to(&claim).unwrap().matches(LATER).count(), 5);
    }
}
