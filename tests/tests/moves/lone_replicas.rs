//! A Deployment's only replica.

use std::thread::sleep;

use berth_tests::objects::{node, set, workload};
use berth_tests::{Value, json, wait_until};

use crate::site::{QUIET, SLOW, Site, make_ready, name};

/// Gives the pod, which runs on `old`, and has room on a node where pods are slow to start.
fn arrange(site: &Site, deployment: &Value) -> Value {
    site.add_anchored_node(SLOW, 1000);
    site.api.create(&node("old", 4));
    site.run_on("old", deployment).remove(0)
}

fn web() -> Value {
    workload("Deployment", "web", 1000, json!({"replicas": 1}))
}

#[test]
fn it_is_evicted_only_once_its_replacement_is_ready_even_by_another_leader() {
    let site = Site::start();
    let old = arrange(&site, &web());
    let args = json!({"consolidate": true});
    let first = site.berth(&args);
    let new = site.wait_pod_on("web", SLOW);
    assert_eq!(site.api.wait_event(&old, "Moving")["message"], "Moving from old to slow, to empty old");
    assert_eq!(new["metadata"]["annotations"]["berth/moved-from"], "old");
    drop(first);

    let _second = site.berth(&args);
    sleep(QUIET);
    assert_eq!(site.nodes_of("web"), ["old", SLOW]);
    make_ready(&site.api, &new);
    site.wait_nodes("web", &[SLOW]);
    site.api.wait_event(&new, "Moved");
    assert_eq!(site.evictions(), 1);
}

#[test]
fn it_goes_back_to_its_replica_set_if_its_replacement_is_never_ready() {
    let site = Site::start();
    let old = arrange(&site, &web());
    let berth = site.berth(&json!({"consolidate": true, "readyTimeoutSeconds": 5}));
    wait_until("the move to fail", || berth.metric("berth_moves_total", &["failed"]) == 1.0);
    site.wait_nodes("web", &["old"]);
    let kept = site.api.get(&old);
    for field in ["labels", "ownerReferences", "annotations"] {
        assert_eq!(kept["metadata"][field], old["metadata"][field]);
    }
    sleep(QUIET);
    assert_eq!(site.evictions(), 0);
    assert_eq!(berth.metric("berth_moves_total", &["started"]), 1.0);
}

#[test]
fn it_is_evicted_first_where_a_rollout_would_not_run_two() {
    let site = Site::start();
    let old = arrange(&site, &set(web(), "spec.strategy.type", "Recreate"));
    let _berth = site.berth(&json!({"consolidate": true}));
    site.wait_pod_on("web", SLOW);
    assert!(site.pods_of("web").iter().all(|pod| name(pod) != name(&old)));
}
