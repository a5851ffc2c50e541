//! Writing allocations to claims, whatever goes wrong meanwhile.

use std::process::Command;

use berth_tests::devices::*;
use berth_tests::objects::{bound, node, pod};
use berth_tests::{Api, ControlPlane, Shim, Value, dist, json, run, wait_for, wait_until};
use rustix::process::Signal;

use crate::proxy::{ALWAYS, BINDS, Fault, Proxy};
use crate::{config, leads, short_lease};

const CLAIM_EVENTS: &str = "EVENT /apis/resource.k8s.io/v1/resourceclaims?";
const FINALIZER: &str = "resource.kubernetes.io/delete-protection";

fn wait_allocated(api: &Api, claim: &Value) -> Value {
    wait_for("the claim to be allocated", || Some(api.get(claim)).filter(|it| !devices_of(it).is_empty()))
}

#[test]
fn pods_that_contend_for_devices_each_get_their_own_while_the_leader_is_killed_twice() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let names = Vec::from_iter((0..500).map(|number| format!("job-{number}")));
    api.create(&gpu_class());
    for name in (0..25).map(|number| format!("node-{number}")) {
        api.create_all(&[node(&name, 64), slice(&name, gpus(8))]);
    }
    api.create_all(&Vec::from_iter(names.iter().map(|name| claim(name, 1))));
    api.create_all(&Vec::from_iter(names.iter().map(|name| pod_with(name, &[name]))));

    let mut config = config();
    config["leaderElection"] = short_lease();
    // Each dies with claims written for pods that it has not bound, and the second with writes in flight.
    for held in [BINDS, "PUT /resourceclaims/"] {
        let proxy = Proxy::start(&plane);
        proxy.inject(held, Fault::Hold, 40..usize::MAX);
        let leader = Shim::start("run", &proxy.kubeconfig, &config);
        proxy.wait_held(20);
        leader.signal(Signal::KILL);
        proxy.lift(held);
        wait_until("its requests to land", || proxy.answers(held).len() == proxy.seen(held).len());
        assert!(bound(api) < 200);
    }
    let last = Shim::start("run", &plane.file("kubeconfig"), &config);
    wait_until("200 pods to be bound", || leads(&last) && bound(api) >= 200);
    wait_until("the others to be refused", || last.metric("scheduler_pending_pods", &["unschedulable"]) == 300.0);

    assert_eq!((bound(api), assert_no_device_given_twice(api)), (200, 200));
    let claims = api.list(CLAIMS);
    for pod in api.pods().iter().filter(|pod| pod["spec"]["nodeName"].is_string()) {
        let claim = claims.iter().find(|claim| claim["metadata"]["name"] == pod["metadata"]["name"]).unwrap();
        assert_eq!(claim["status"]["allocation"]["devices"]["results"][0]["pool"], pod["spec"]["nodeName"]);
        assert_eq!(claim["status"]["reservedFor"][0]["uid"], pod["metadata"]["uid"]);
        assert_eq!(claim["metadata"]["finalizers"], json!([FINALIZER]));
    }
}

#[test]
fn claims_are_written_before_the_binding_and_undone_without_it() {
    let gates = "--feature-gates=DRADeviceBindingConditions=true,DRAExtendedResource=true";
    let plane = ControlPlane::start_with(&[gates]);
    let proxy = Proxy::start(&plane);
    let mut class = gpu_class();
    let opaque = json!({"driver": DRIVER, "parameters": {"mode": "exclusive"}});
    class["spec"]["config"] = json!([{"opaque": opaque}]);
    class["spec"]["extendedResourceName"] = "example.com/gpu".into();
    plane.api.create(&class);
    // Before the start, so that they are listed and do not depend on the watch that is held back.
    plane.api.create_all(&[claim("early", 1), claim("late", 1)]);
    let shim = Shim::start("run", &proxy.kubeconfig, &config());

    a_refused_binding_gives_its_device_back(&plane.api, &proxy, &opaque);
    a_lagging_watch_frees_no_device(&plane, &proxy);
    a_pod_waits_until_its_device_is_ready(&plane.api);
    an_extended_resource_gets_a_claim(&plane.api);
    assert_no_device_given_twice(&plane.api);
    assert_eq!(shim.get("/readyz").0, 200);
}

fn a_refused_binding_gives_its_device_back(api: &Api, proxy: &Proxy, opaque: &Value) {
    api.create_all(&[node("one", 4), slice("one", gpus(1))]);
    proxy.inject(BINDS, Fault::Hold, ALWAYS);
    let claim = api.create(&claim("refused", 1));
    let pod = api.create(&pod_with("refused", &["refused"]));
    proxy.wait_held(1);
    let written = api.get(&claim);
    assert_eq!(devices_of(&written), ["one/gpu-0"]);
    assert_eq!(written["status"]["allocation"]["devices"]["config"][0]["opaque"], *opaque);

    // The next attempt finds no node, so what the claim shows is the first one's undoing.
    api.patch(&node("one", 4), "", &json!({"spec": {"unschedulable": true}}));
    proxy.inject(BINDS, Fault::Refuse(403), ALWAYS);
    wait_until("the claim to be as it was", || {
        let claim = api.get(&claim);
        claim["status"] == json!({}) && claim["metadata"]["finalizers"].is_null()
    });
    proxy.lift(BINDS);
    api.patch(&node("one", 4), "", &json!({"spec": {"unschedulable": false}}));
    assert_eq!(api.wait_bound(&pod), "one");
}

fn a_lagging_watch_frees_no_device(plane: &ControlPlane, proxy: &Proxy) {
    let api = &plane.api;
    api.create_all(&[node("two", 4), slice("two", gpus(1))]);
    proxy.inject(CLAIM_EVENTS, Fault::Hold, ALWAYS);
    assert_eq!(api.wait_bound(&api.create(&pod_with("early", &["early"]))), "two");
    let late = api.create(&pod_with("late", &["late"]));
    api.wait_unschedulable(&late, "cannot allocate all claims");
    proxy.lift(CLAIM_EVENTS);

    let mut explain = Command::new(dist("bin/scheduler-shim"));
    let explained = run(explain.args(["explain", "late", "--kubeconfig"]).arg(plane.file("kubeconfig")));
    assert!(explained.contains("DynamicResources: cannot allocate all claims"), "{explained}");
    api.delete(&late);
}

fn a_pod_waits_until_its_device_is_ready(api: &Api) {
    let mut devices = gpus(1);
    devices[0]["bindingConditions"] = json!(["Attached"]);
    devices[0]["bindingFailureConditions"] = json!(["AttachFailed"]);
    api.create_all(&[node("fabric", 4), slice("fabric", devices)]);
    let claim = api.create(&claim("attached", 1));
    let pod = api.create(&pod_with("attached", &["attached"]));
    wait_allocated(api, &claim);
    // A later pod's binding shows that this one is held back, and not just slow.
    api.wait_bound(&api.create(&self::pod("bystander", 10)));
    assert!(api.get(&pod)["spec"]["nodeName"].is_null());

    let condition = json!({"type": "Attached", "status": "True", "reason": "Done", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let device = json!({"driver": DRIVER, "pool": "fabric", "device": "gpu-0", "conditions": [condition]});
    api.patch(&claim, "/status", &json!({"status": {"devices": [device]}}));
    assert_eq!(api.wait_bound(&pod), "fabric");
}

fn an_extended_resource_gets_a_claim(api: &Api) {
    api.create_all(&[node("plain", 4), slice("plain", gpus(2))]);
    let mut pod = pod("extended", 10);
    pod["spec"]["containers"][0]["resources"]["limits"] = json!({"example.com/gpu": "2"});
    assert_eq!(api.wait_bound(&api.create(&pod)), "plain");
    let status = api.get(&pod)["status"]["extendedResourceClaimStatus"].take();
    assert_eq!(status["requestMappings"][0]["resourceName"], "example.com/gpu");
    let claim = api.get(&claim(status["resourceClaimName"].as_str().unwrap(), 2));
    assert_eq!(devices_of(&claim), ["plain/gpu-0", "plain/gpu-1"]);
}

#[test]
fn without_the_right_to_read_devices_only_pods_with_claims_wait() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:kube-scheduler";
    let mut rules: Vec<Value> = serde_json::from_value(api.call("GET", role, None)["rules"].take()).unwrap();
    rules.retain(|rule| rule["apiGroups"] != json!(["resource.k8s.io"]));
    api.call("PATCH", role, Some(&json!({"rules": rules})));
    wait_until("the right to be withdrawn", || {
        !api.may_list("system:kube-scheduler", "resource.k8s.io", "resourceclaims")
    });
    api.create_all(&[node("one", 4), slice("one", gpus(1)), gpu_class(), claim("gpu", 1)]);

    let _shim = Shim::start("run", &plane.file("scheduler.kubeconfig"), &config());
    api.wait_bound(&api.create(&pod("plain", 10)));
    api.wait_unschedulable(&api.create(&pod_with("gpu", &["gpu"])), "resource.k8s.io");
}
