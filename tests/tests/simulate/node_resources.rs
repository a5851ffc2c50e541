//! Devices that take some of their node's CPU or memory.

use berth_tests::devices::*;
use berth_tests::objects::{node, pod, set};

use crate::*;

/// A device's fields, as Kubernetes 1.36 and 1.37 write that it takes so many CPUs.
fn taking(cpus: u32) -> [Value; 2] {
    [
        json!({"nodeAllocatableResourceMappings": {"cpu": {"allocationMultiplier": cpus}}}),
        json!({"nodeAllocatableResources": {"cpu": {"mapping": {"deviceMultiplier": cpus}}}}),
    ]
}

/// Node `a` has 4 CPUs, and four devices with these fields.
fn desk(fields: &Value, others: &[Value]) -> Desk {
    let devices = (0..4).map(|at| set(fields.clone(), "name", format!("device-{at}"))).collect();
    let cluster = [node("a", 4), gpu_class(), slice("a", devices)];
    Desk::new().with_objects("in.json", &[&cluster, others].concat())
}

/// A pod whose container uses the claim, and requests nothing else.
fn user_of(claim: &str, name: &str) -> Value {
    let mut pod = pod_with(name, &[claim]);
    pod["spec"]["containers"][0]["resources"] = json!({"claims": [{"name": claim}]});
    pod
}

fn user(name: &str) -> [Value; 2] {
    [claim(name, 1), user_of(name, name)]
}

fn running(name: &str, millicores: u32) -> Value {
    set(pod(name, millicores), "spec.nodeName", "a")
}

#[track_caller]
fn assert_last_waits(desk: &Desk, reason: &str) {
    let output = desk.json("in.json");
    let last = items(&output["pods"]).last().unwrap();
    assert!(last["node"].is_null() && last["message"].as_str().unwrap().contains(reason), "{last}");
}

#[test]
fn two_shares_of_a_device_take_the_cpus_that_they_consume() {
    let key = format!("{DRIVER}/cpu");
    let old = ("nodeAllocatableResourceMappings", json!({"capacityKey": key}), 1999);
    let new =
        ("nodeAllocatableResources", json!({"mapping": {"capacityKey": key, "capacityMultiplier": "1500m"}}), 999);
    for (field, mapping, left) in [old, new] {
        let device =
            json!({"allowMultipleAllocations": true, "capacity": {&key: {"value": 8}}, field: {"cpu": mapping}});
        let share =
            |name| json!({"name": name, "exactly": {"deviceClassName": "gpu", "capacity": {"requests": {&key: "1"}}}});
        let claim = set(claim("two", 1), "spec.devices.requests", json!([share("cpu0"), share("cpu1")]));
        let entry = json!({"name": "two", "resourceClaimTemplateName": "two"});
        let user = set(user_of("two", "x"), "spec.resourceClaims", json!([entry]));
        let objects = [template(&claim), user, pod("y", left), pod("z", 2), pod("last", 1)];
        assert_eq!(desk(&device, &objects).placed("in.json"), "x=a y=a z=- last=a", "{field}");
    }
}

#[test]
fn devices_that_are_free_do_not_overfill_their_node() {
    for fields in taking(2) {
        let desk = desk(&fields, &["x", "y", "z"].map(user).concat());
        assert_eq!(desk.placed("in.json"), "x=a y=a z=-");
        assert_last_waits(&desk, "1 Insufficient cpu");
    }
}

#[test]
fn pods_with_equal_claims_and_requests_differ_by_how_many_containers_use_the_claim() {
    let fields = json!({"nodeAllocatableResources": {"cpu": {"overhead": {"perPod": 1, "perContainer": 2}}}});
    let pair = |name: &str, is_used_twice: bool| {
        let [claim, mut pod] = user(name);
        let first = pod["spec"]["containers"][0].clone();
        let second = if is_used_twice { first.clone() } else { set(first.clone(), "resources", json!({})) };
        pod["spec"]["containers"] = json!([first, set(second, "name", "second")]);
        [claim, pod]
    };
    assert_eq!(desk(&fields, &[pair("x", true), pair("y", false)].concat()).placed("in.json"), "x=- y=a");
}

#[test]
fn only_a_claim_with_nothing_but_overhead_is_shared() {
    let sharers = [claim("one", 1), user_of("one", "x"), user_of("one", "y"), user_of("one", "z")];
    for fields in taking(1) {
        assert_last_waits(&desk(&fields, &sharers), "claim one is already used by another pod");
    }
    let overhead = json!({"nodeAllocatableResources": {"memory": {"overhead": {"perPod": "100Gi"}}}});
    assert_eq!(desk(&overhead, &sharers).placed("in.json"), "x=a y=a z=-");
}

#[test]
fn pod_level_requests_must_cover_the_devices() {
    let [_, fields] = taking(2);
    let with_budget = |cpus: u32| set(user_of("x", "x"), "spec.resources.requests.cpu", cpus);
    assert_last_waits(&desk(&fields, &[claim("x", 1), with_budget(1)]), "pod level request for cpu is insufficient");
    let objects = [claim("x", 1), with_budget(3), pod("y", 1000), pod("z", 1)];
    assert_eq!(desk(&fields, &objects).placed("in.json"), "x=a y=a z=-");
}

#[test]
fn a_claim_that_no_container_names_counts_unless_1_36_would_refuse_its_status() {
    let [old, new] = taking(3);
    let mut extended = pod("x", 0);
    extended["spec"]["containers"][0]["resources"]["limits"] = json!({"deviceclass.resource.kubernetes.io/gpu": 1});
    for unnamed in [vec![claim("x", 1), pod_with("x", &["x"])], vec![extended]] {
        assert_last_waits(&desk(&old, &unnamed), "not referenced by any container");
        assert_eq!(desk(&new, &[unnamed, vec![pod("y", 1001)]].concat()).placed("in.json"), "x=a y=-");
    }
}

#[test]
fn a_pod_evicts_just_enough_for_its_devices_and_keeps_the_room() {
    for fields in taking(3) {
        let [claim, urgent] = user("x");
        let keeper = set(running("keeper", 1000), "spec.priority", 5);
        let objects = [claim, set(urgent, "spec.priority", 10), keeper, running("victim", 2500), pod("later", 500)];
        let desk = desk(&fields, &objects);
        assert_eq!(desk.placed("in.json"), "x=a later=-");
        let text = desk.out("in.json");
        assert!(text.contains("victim") && !text.contains("keeper"), "{text}");
    }
}

#[test]
fn the_room_of_a_nominated_pod_includes_what_its_devices_take() {
    let [fields, _] = taking(3);
    let [claim, nominee] = user("x");
    let nominee = set(set(nominee, "spec.priority", 10), "status.nominatedNodeName", "a");
    let condition = json!({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"});
    let leaving = set(running("leaving", 2000), "metadata.deletionTimestamp", "2100-01-01T00:00:00Z");
    let objects = [claim, nominee, set(leaving, "status.conditions", json!([condition])), pod("later", 1500)];
    assert_last_waits(&desk(&fields, &objects), "Insufficient cpu");
}
