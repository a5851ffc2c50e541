//! Device selectors that are long or costly, on many devices.

use berth_tests::devices::{DRIVER, claim, devices_of, gpu_class, pod_with, request_of, selectors, slice};
use berth_tests::objects::node;
use berth_tests::{Api, ControlPlane, Shim, Value, json};

use crate::config;

fn uuid(number: usize) -> String {
    format!("GPU-{number:08x}-e0bb-f37a-9459-4d8b75673fca")
}

/// Nodes `n0` and so on, whose GPUs are numbered through.
fn start(nodes: usize, per_node: usize) -> (ControlPlane, Shim) {
    let plane = ControlPlane::start();
    let mut objects = vec![gpu_class()];
    for position in 0..nodes {
        let gpu = |number| json!({"name": format!("gpu-{number}"), "attributes": {"uuid": {"string": uuid(number)}}});
        let gpus = (position * per_node..).take(per_node).map(gpu).collect();
        objects.extend([node(&format!("n{position}"), 8), slice(&format!("n{position}"), gpus)]);
    }
    plane.api.create_all(&objects);
    let shim = Shim::start("run", &plane.file("kubeconfig"), &config());
    (plane, shim)
}

/// Creates a claim and a pod of this name, and gives the pod. `UUID` in the expression is the device's.
fn ask_for(api: &Api, name: &str, expression: &str) -> Value {
    let mut claim = claim(name, 1);
    let expression = expression.replace("UUID", &format!("device.attributes['{DRIVER}'].uuid"));
    request_of(&mut claim)["selectors"] = selectors(&expression);
    api.create(&claim);
    api.create(&pod_with(name, &[name]))
}

/// True, after ten steps for each level of nested loops.
fn loops(levels: usize) -> String {
    format!("{}true{}", "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(n, ".repeat(levels), ")".repeat(levels))
}

#[test]
fn a_list_of_uuids_and_a_costly_selector_each_find_their_device_among_hundreds() {
    let (plane, _shim) = start(40, 8);
    let api = &plane.api;
    let listed = ask_for(api, "listed", &format!("UUID in {:?}", Vec::from_iter((319..419).map(uuid))));
    let costly = ask_for(api, "costly", &format!("{} && UUID == '{}'", loops(3), uuid(300)));

    assert_eq!([api.wait_bound(&listed), api.wait_bound(&costly)], ["n39", "n37"]);
    assert_eq!(devices_of(&api.get(&claim("listed", 1))), ["n39/gpu-319"]);
    assert_eq!(devices_of(&api.get(&claim("costly", 1))), ["n37/gpu-300"]);
}

#[test]
fn other_pods_are_bound_while_a_selector_near_the_cost_limit_works_through_thousands_of_devices() {
    let (plane, _shim) = start(32, 128);
    let api = &plane.api;
    let slow = ask_for(api, "slow", &format!("{} && UUID != ''", loops(5)));
    let event = api.wait_event(&slow, "SchedulingGated");
    assert!(event["message"].as_str().unwrap().contains("device selectors to be evaluated"), "{event}");

    // The second is as costly for one device, but all the devices look alike to it.
    let others = [ask_for(api, "cheap", &format!("UUID == '{}'", uuid(0))), ask_for(api, "alike", &loops(5))];
    assert_eq!(api.wait_bound(&others[0]), "n0");
    api.wait_bound(&others[1]);
    assert_eq!(api.get(&slow)["spec"]["nodeName"], Value::Null);
}
