//! Devices that take some of their node's CPU, between Reserve and the binding.

use berth_tests::devices::*;
use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, Shim, json};

use crate::config;
use crate::proxy::{ALWAYS, Fault, Proxy};

const CLAIM_WRITES: &str = "PUT /resourceclaims/";

/// This API server has no such field, so the proxy puts it into the slice, and the pod's status cannot be stored.
#[test]
fn a_device_s_cpus_count_while_its_pod_is_assumed_and_no_longer() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let proxy = Proxy::start(&plane);
    let mapped = r#""name":"gpu-0","nodeAllocatableResourceMappings":{"cpu":{"allocationMultiplier":"3"}}"#;
    proxy.rewrite(r#""name":"gpu-0""#, mapped);
    api.create_all(&[node("one", 4), gpu_class(), slice("one", gpus(1)), claim("cpus", 1)]);
    proxy.inject(CLAIM_WRITES, Fault::Hold, ALWAYS);
    let _shim = Shim::start("run", &proxy.kubeconfig, &config());

    let mut user = pod_with("user", &["cpus"]);
    user["spec"]["containers"][0]["resources"]["claims"] = json!([{"name": "cpus"}]);
    api.create(&user);
    proxy.wait_held(1);
    // A newer version of the pod does not state the CPUs either.
    api.patch(&user, "", &json!({"metadata": {"labels": {"edited": "yes"}}}));
    let later = api.create(&pod("later", 2000));
    api.wait_unschedulable(&later, "Insufficient cpu");

    proxy.lift(CLAIM_WRITES);
    assert_eq!(api.wait_bound(&later), "one");
    api.wait_unschedulable(&user, "Insufficient cpu");
    assert!(api.get(&user)["spec"]["nodeName"].is_null());
}
