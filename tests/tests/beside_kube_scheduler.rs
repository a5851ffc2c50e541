//! The main job: `run` beside a real kube-scheduler.

use berth_tests::objects::{assert_no_node_overfilled, bound, node, pod};
use berth_tests::{ControlPlane, Shim, config, dist, json, precompile, wait_for, wait_until};

#[test]
fn both_schedulers_bind_their_pods_and_a_burst_overfills_no_node() {
    let (plane, plugin) = (ControlPlane::start(), dist("plugins/node-number.wasm"));
    let api = &plane.api;
    plane.start_scheduler("", &[]);
    api.create_all(&Vec::from_iter((0..10).map(|number| node(&format!("node-{number}"), 4))));
    precompile(&plugin);
    let mut shim = Shim::start("run", &plane.file("kubeconfig"), &config(&[("node-number", &plugin, json!({}))]));
    assert_eq!(shim.metric("berth_plugin_info", &[r#"tier="compiled""#]), 1.0);

    let mut theirs = pod("theirs", 0);
    theirs["spec"]["schedulerName"] = "default-scheduler".into();
    api.create(&theirs);
    for number in [7, 3, 9] {
        let ours = api.create(&pod(&format!("ours-{number}"), 0));
        assert_eq!(api.wait_bound(&ours), format!("node-{number}"));
        let event = wait_for("an event", || api.events(&ours).pop());
        assert_eq!([&event["reason"], &event["reportingComponent"]], ["Scheduled", "berth"]);
        assert_eq!(event["message"], format!("Successfully assigned default/ours-{number} to node-{number}"));
    }
    api.wait_bound(&theirs);
    assert_eq!(wait_for("an event", || api.events(&theirs).pop())["reportingComponent"], "default-scheduler");

    // 400 fit, and the plugin sends them all to one node first.
    api.create_all(&Vec::from_iter((0..450).map(|number| pod(&format!("burst-{number}-0"), 100))));
    wait_until("the burst to end", || {
        bound(api) == 404 && shim.metric("scheduler_pending_pods", &["unschedulable"]) == 50.0
    });
    assert_no_node_overfilled(api);

    let late = api.create(&pod("late", 100));
    let condition = api.wait_unschedulable(&late, "Insufficient");
    let message = "0/10 nodes are available: 10 Insufficient cpu. \
                   preemption: 0/10 nodes are available: 10 No preemption victims found for incoming pod.";
    assert_eq!([&condition["reason"], &condition["message"]], ["Unschedulable", message]);
    let event = wait_for("an event", || api.events(&late).pop());
    assert_eq!([&event["type"], &event["reason"], &event["message"]], ["Warning", "FailedScheduling", message]);

    api.create(&node("spare", 8));
    wait_until("the rest to be retried", || bound(api) == 455);
    wait_until("nothing to be assumed", || shim.metric("scheduler_cache_size", &["assumed_pods"]) == 0.0);
    assert_no_node_overfilled(api);
    assert!(shim.stop().success());
}

#[test]
fn a_gated_or_edited_pod_is_tried_when_that_changes() {
    let plane = ControlPlane::start();
    let (api, mut tainted) = (&plane.api, node("tainted", 4));
    tainted["spec"]["taints"] = json!([{"key": "special", "effect": "NoSchedule"}]);
    api.create(&tainted);
    let shim = Shim::start("run", &plane.file("kubeconfig"), &config(&[]));
    assert_eq!(shim.get("/livez").0, 200);

    let mut gated = pod("gated", 100);
    gated["spec"]["schedulingGates"] = json!([{"name": "example.com/quota"}]);
    api.create(&gated);
    wait_until("the pod to be gated", || shim.metric("scheduler_pending_pods", &["gated"]) == 1.0);
    assert_eq!(api.get(&gated)["status"]["conditions"][0]["reason"], "SchedulingGated");

    api.patch(&gated, "", &json!({"spec": {"schedulingGates": null}}));
    api.wait_unschedulable(&gated, "untolerated taint");
    let mut tolerations = api.get(&gated)["spec"]["tolerations"].take();
    tolerations.as_array_mut().unwrap().push(json!({"key": "special", "operator": "Exists"}));
    api.patch(&gated, "", &json!({"spec": {"tolerations": tolerations}}));
    assert_eq!(api.wait_bound(&gated), "tainted");
}
