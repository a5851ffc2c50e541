//! When pods get their turn, on a real API server.

use berth_tests::objects::{node, pod, priority_class};
use berth_tests::{ControlPlane, Shim, json, wait_until};

use crate::support::*;

#[test]
fn five_pods_that_hang_a_plugin_cost_the_others_one_timeout() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    api.create(&node("n1", 4));
    let bad: Vec<_> = (0..5).map(|number| scripted(&format!("bad-{number}"), 0, "Filter: loop")).collect();
    api.create_all(&bad);
    let first = api.create(&pod("good-0", 0));
    let shim = start(&plane, &with_arg(probe(""), "timeout", "500ms"));

    api.wait_bound(&first);
    let log = shim.log();
    let (before_the_good_pod, _) = log.split_once("Bind n1").unwrap();
    assert_eq!(before_the_good_pod.matches("ran past its timeout").count(), 1, "{log}");

    api.wait_unschedulable(&bad[4], "it is backed off");
    wait_metric(&shim, "berth_plugin_backed_off", r#"plugin="a""#, 1);
    api.wait_bound(&api.create(&pod("good-1", 0)));
    assert_eq!(Log::of(&shim).calls("good-1", "PreFilter").len(), 1);
}

#[test]
fn a_change_ends_a_pods_backoff_and_an_error_ends_its_nomination() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    api.create(&node("n1", 1));
    api.create(&priority_class("high", 100));
    api.create(&set(on("n1", pod("low", 1000)), "spec.terminationGracePeriodSeconds", 600));
    let mut config = probe("");
    config["podInitialBackoffSeconds"] = 600.into();
    config["podMaxBackoffSeconds"] = 600.into();
    let _shim = Shim::start("run", &plane.file("kubeconfig"), &config);

    let web = api.create(&pod("web", 2000));
    api.wait_unschedulable(&web, "Insufficient cpu");
    api.create(&node("n2", 2));
    assert_eq!(api.wait_bound(&web), "n2");

    let vip = api.create(&set(pod("vip", 1000), "spec.priorityClassName", "high"));
    wait_until("the nomination", || api.get(&vip)["status"]["nominatedNodeName"].is_string());
    api.patch(&vip, "", &json!({"metadata": {"annotations": {"probe/a": "PreFilter: error broken"}}}));
    api.wait_unschedulable(&vip, "broken");
    assert!(api.get(&vip)["status"]["nominatedNodeName"].is_null());
}
