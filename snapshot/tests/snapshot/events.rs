//! What updates report, which decides the pods that are retried.

use berth_abi::{Events, PodState};
use berth_snapshot::Snapshot;
use serde_json::{Value, json};

use crate::{node, patched, pod};

#[test]
fn a_node_update_reports_what_changed() {
    let base = json!({"metadata": {"name": "n", "labels": {"a": "b"}}, "status": {"allocatable": {"cpu": "1"}}});
    for (patch, expected) in [
        (json!({"metadata": {"resourceVersion": "2"}}), Events::empty()),
        (json!({"status": {"allocatable": {"cpu": "1000m"}}}), Events::empty()),
        (json!({"status": {"allocatable": {"cpu": "2"}}}), Events::NODE_ALLOCATABLE),
        (json!({"status": {"allocatable": {"pods": "2"}}}), Events::NODE_ALLOCATABLE),
        (json!({"status": {"allocatable": {"example.com/gpu": "2"}}}), Events::NODE_ALLOCATABLE),
        (json!({"metadata": {"labels": {"a": "c"}}}), Events::NODE_LABELS),
        (json!({"metadata": {"annotations": {"a": "c"}}}), Events::NODE_ANNOTATIONS),
        (json!({"spec": {"unschedulable": true}}), Events::NODE_TAINTS),
        (json!({"spec": {"taints": [{"key": "a", "effect": "NoExecute"}]}}), Events::NODE_TAINTS),
        (json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}), Events::NODE_STATUS),
        (json!({"status": {"images": [{"names": ["web"]}]}}), Events::NODE_STATUS),
        (
            json!({"metadata": {"labels": null}, "spec": {"unschedulable": true}}),
            Events::NODE_LABELS | Events::NODE_TAINTS,
        ),
    ] {
        let mut snapshot = Snapshot::new().unwrap();
        // A pod's host port sets a flag of its node, which is no change to the node.
        let holder =
            json!({"metadata": {"name": "p"}, "spec": {"nodeName": "n", "containers": [{"ports": [{"hostPort": 1}]}]}});
        snapshot.add_pod(&pod(&holder)).unwrap();
        let events = [&base, &patched(&base, &patch), &base].map(|it| snapshot.set_node(&node(it)).unwrap());
        assert_eq!(events, [Events::NODE_ADDED, expected, expected], "{patch}");
    }
}

#[test]
fn a_pod_update_reports_what_changed() {
    use PodState::{Assumed, Bound, Finished, Pending, Waiting};
    let cpu = |cpu: &str| json!({"spec": {"containers": [{"resources": {"requests": {"cpu": cpu}}}]}});
    let on = |node: &str| json!({"spec": {"nodeName": node}});
    let phase = |phase: &str| json!({"status": {"phase": phase}});
    let metadata = |field: &str, value: Value| json!({"metadata": {field: value}});
    let relabel = || metadata("labels", json!({"a": "b"}));
    let base = patched(&cpu("2"), &json!({"metadata": {"name": "p"}, "spec": {"schedulingGates": [{"name": "g"}]}}));
    for (from, patch, to, expected) in [
        (Pending, metadata("resourceVersion", json!("2")), Pending, Events::empty()),
        (Pending, metadata("annotations", json!({"a": "b"})), Pending, Events::empty()),
        (Pending, relabel(), Pending, Events::POD_PENDING),
        (Pending, json!({"spec": {"schedulingGates": null}}), Pending, Events::POD_PENDING),
        (Pending, on("n"), Bound, Events::POD_PLACED),
        (Pending, phase("Failed"), Finished, Events::empty()),
        (Assumed, on("n"), Bound, Events::POD_PLACED),
        (Assumed, on("elsewhere"), Bound, Events::POD_PLACED | Events::POD_REMOVED),
        (Assumed, patched(&on("n"), &relabel()), Bound, Events::POD_PLACED | Events::POD_CHANGED),
        (Assumed, relabel(), Assumed, Events::POD_CHANGED),
        (Waiting, relabel(), Waiting, Events::POD_CHANGED),
        (Waiting, phase("Failed"), Finished, Events::POD_REMOVED),
        (Bound, json!({"status": {"startTime": "2020-01-01T00:00:00Z"}}), Bound, Events::empty()),
        (Bound, relabel(), Bound, Events::POD_CHANGED),
        (Bound, metadata("annotations", json!({"a": "b"})), Bound, Events::POD_CHANGED),
        (Bound, metadata("deletionTimestamp", json!("2020-01-01T00:00:00Z")), Bound, Events::POD_CHANGED),
        (Bound, phase("Running"), Bound, Events::POD_CHANGED),
        (Bound, phase("Succeeded"), Finished, Events::POD_REMOVED),
        (Bound, cpu("1"), Bound, Events::POD_REMOVED),
        (Bound, cpu("3"), Bound, Events::empty()),
    ] {
        let base = if from == Bound { patched(&base, &on("n")) } else { base.clone() };
        let mut snapshot = Snapshot::new().unwrap();
        let id = snapshot.add_pod(&pod(&base)).unwrap();
        if from != Pending {
            snapshot.assume(id, "n", 0);
            snapshot.set_waiting(id, from == Waiting);
        }
        let events = snapshot.update_pod(id, &pod(&patched(&base, &patch))).unwrap();
        assert_eq!((snapshot.cluster().pod_at(id).state(), events), (to, expected), "{from:?}, {patch}");
    }
}

#[test]
fn a_pod_keeps_the_time_at_which_it_was_assumed() {
    let base = json!({"metadata": {"name": "p", "creationTimestamp": "1970-01-01T00:00:01Z"}});
    // A plugin's labels arrive with the binding.
    for labels in [json!({}), json!({"a": "b"})] {
        let mut snapshot = Snapshot::new().unwrap();
        let id = snapshot.add_pod(&pod(&base)).unwrap();
        snapshot.assume(id, "n", 5000);
        let bound = patched(&base, &json!({"metadata": {"labels": labels}, "spec": {"nodeName": "n"}}));
        snapshot.update_pod(id, &pod(&bound)).unwrap();
        assert_eq!(snapshot.cluster().pod_at(id).placed_at(), Some(5000), "{labels}");
    }
}
