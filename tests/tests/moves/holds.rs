//! The room that a move needs, and the room that it makes.

use berth_tests::objects::{node, pod, set, workload};
use berth_tests::{Guard, Shim, json, wait_for};

use crate::site::{Site, name, rebalancing};

/// ```text
/// a: db-0 (2), and 2 free       train needs 4
/// b: an anchor (2), and 2 free
/// ```
#[test]
fn both_stand_against_new_pods_and_other_schedulers() {
    let site = Site::start();
    let api = &site.api;
    api.create(&node("a", 4));
    site.add_anchored_node("b", 2000);
    // A StatefulSet's replacement comes only when the pod has gone, and this pod waits for its kubelet.
    let db = workload("StatefulSet", "db", 2000, json!({"replicas": 1}));
    let old = site.run_on("a", &set(db, "spec.template.spec.terminationGracePeriodSeconds", 100)).remove(0);

    let guard = Guard::new(&site.plane);
    let config = rebalancing(&json!({"makeRoom": true}));
    let berth = Shim::start_with("run", &site.plane.file("kubeconfig"), &config, &guard.flags());
    guard.install(&site.plane);
    berth.wait_guarding();
    let train = api.create(&pod("train", 4000));
    wait_for("the eviction", || api.get(&old)["metadata"]["deletionTimestamp"].as_str().map(drop));

    let ours = api.create(&pod("ours", 1000));
    api.wait_unschedulable(&ours, "Insufficient cpu");
    let theirs = api.create(&set(pod("theirs", 1000), "spec.schedulerName", "rival"));
    for node in ["a", "b"] {
        assert!(!site.bind(&theirs, node), "{node}");
    }

    api.call("DELETE", &format!("/api/v1/namespaces/default/pods/{}?gracePeriodSeconds=0", name(&old)), None);
    site.wait_nodes("db", &["b"]);
    assert_eq!(api.wait_bound(&train), "a");
    assert_eq!(site.evictions(), 1);
}
