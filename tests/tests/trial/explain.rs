//! `explain`, for pods that the filters alone do not account for.

use berth_tests::objects::{pod, priority_class};
use berth_tests::{config, precompile, wait_until};

use crate::*;

#[test]
fn explain_covers_preemption_reserve_and_permit_and_needs_no_right_to_write() {
    let (plane, probe) = (ControlPlane::start(), dist("test-plugins/probe.wasm"));
    precompile(&probe);
    let config = config(&[("a", &probe, json!({"guestConfig": {"name": "a"}, "timeout": "60s"}))]);
    fs::write(plane.file("config.json"), config.to_string()).unwrap();
    let [mut low, mut urgent] = ["low", "urgent"].map(|name| pod(name, 3000));
    (low["spec"]["nodeName"], urgent["spec"]["priorityClassName"]) = ("node-0".into(), "high".into());
    let scripts = [("refused", "Reserve: unschedulable no licence left"), ("held", "Permit: wait 900000")];
    let [refused, held] = scripts.map(|(name, script)| {
        let mut pod = pod(name, 100);
        pod["metadata"]["annotations"] = json!({"probe/a": script});
        pod
    });
    plane.api.create_all(&[node("node-0", 4), priority_class("high", 100)]);
    wait_until("the class to be known", || {
        let (path, headers) = ("/api/v1/namespaces/default/pods", [("Content-Type", "application/json")]);
        plane.api.raw("POST", path, &headers, urgent.to_string().as_bytes()).unwrap().0 == 201
    });
    plane.api.create_all(&[low, refused, held]);
    reader(&plane, &["get", "list", "watch"]);
    let args = |pod: &str| format!("explain {pod} --config config.json --kubeconfig reader.kubeconfig");

    let report = shim_json(&plane, &args("urgent"));
    assert_eq!([&report["nominatedNode"], &report["victims"]], [&json!("node-0"), &json!(["default/low"])], "{report}");
    assert!(shim(&plane, &args("urgent")).contains("It would preempt default/low and then go to node-0."));
    for (pod, reason) in [("refused", "no licence left"), ("held", "would wait there until a permits it")] {
        let report = shim_json(&plane, &args(pod));
        assert!(report["node"].is_null() && report["message"].as_str().unwrap().contains(reason), "{report}");
        assert_eq!(report["nodes"][0]["feasible"], true);
    }
}

#[test]
fn explain_tries_a_members_whole_gang() {
    let (plane, gang) = (ControlPlane::start(), dist("plugins/gang.wasm"));
    precompile(&gang);
    fs::write(plane.file("config.json"), config(&[("gang", &gang, json!({"timeout": "60s"}))]).to_string()).unwrap();
    plane.install_crds();
    plane.api.create(&json!({
        "apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup",
        "metadata": {"name": "pair", "namespace": "default"}, "spec": {"minMember": 2},
    }));
    for name in ["one", "two"] {
        let mut member = pod(name, 3000);
        member["metadata"]["labels"] = json!({"scheduling.x-k8s.io/pod-group": "pair"});
        plane.api.create(&member);
    }
    let explain = || shim_json(&plane, "explain one --config config.json --kubeconfig kubeconfig");

    plane.api.create(&node("first", 4));
    let report = explain();
    assert!(report["node"].is_null() && report["message"].as_str().unwrap().contains("is 1 short"), "{report}");
    plane.api.create(&node("second", 4));
    let report = explain();
    assert!(report["node"].is_string(), "{report}");
}
