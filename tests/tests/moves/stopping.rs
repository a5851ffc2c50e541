//! When nothing moves, or nothing more.

use std::thread::sleep;

use berth_tests::objects::{node, pod, set, workload};
use berth_tests::{Value, json, wait_until};

use crate::site::{QUIET, SLOW, Site, make_ready};

fn web() -> Value {
    workload("Deployment", "web", 500, json!({"replicas": 3}))
}

fn arrange(site: &Site, destination: &str, workload: &Value) -> Vec<Value> {
    site.add_anchored_node(destination, 1000);
    site.api.create(&node("old", 4));
    site.run_on("old", workload)
}

#[test]
fn a_dry_run_says_once_what_it_would_move_and_other_schedulers_pods_stay() {
    let site = Site::start();
    let pods = arrange(&site, "new", &web());
    site.api.create(&node("theirs", 4));
    let theirs = workload("Deployment", "api", 100, json!({"replicas": 2}));
    site.run_on("theirs", &set(theirs, "spec.template.spec.schedulerName", "default-scheduler"));
    let berth = site.berth(&json!({"consolidate": true, "dryRun": true}));
    for pod in &pods {
        let message = site.api.wait_event(pod, "WouldMove")["message"].take();
        let is_about = |node| message == format!("Would move from old to {node}, to empty old");
        assert!(is_about("new") || is_about("theirs"), "{message}");
    }
    site.api.create(&set(pod("change", 0), "spec.nodeName", "new"));
    sleep(QUIET);
    assert_eq!(berth.metric("berth_moves_total", &[]), 3.0);
    assert_eq!(site.evictions(), 0);
    assert!(site.api.list("/api/v1/nodes").iter().all(|node| node["metadata"]["annotations"].is_null()));
}

#[test]
fn a_replacement_that_is_not_ready_stops_all_moves_and_says_so() {
    let site = Site::start();
    arrange(&site, SLOW, &web());
    let berth = site.berth(&json!({"consolidate": true, "readyTimeoutSeconds": 5}));
    let new = site.wait_pod_on("web", SLOW);
    assert_eq!(site.api.wait_event(&new, "MoveFailed")["type"], "Warning");
    wait_until("the gauge", || berth.metric("berth_moves_stopped", &[]) == 1.0);
    drop(berth);

    let berth = site.berth(&json!({"consolidate": true, "readyTimeoutSeconds": 5}));
    sleep(QUIET * 2);
    assert_eq!(berth.metric("berth_moves_stopped", &[]), 1.0, "the next leader stays stopped");
    assert_eq!(site.nodes_of("web"), ["old", "old", SLOW]);
    assert_eq!(site.evictions(), 1);
}

#[test]
fn a_stateful_set_moves_one_pod_at_a_time_and_the_emptied_node_is_the_last_choice() {
    let site = Site::start();
    arrange(&site, SLOW, &workload("StatefulSet", "db", 500, json!({"replicas": 2})));
    let _berth = site.berth(&json!({"consolidate": true}));
    let first = site.wait_pod_on("db", SLOW);
    sleep(QUIET);
    assert_eq!(site.nodes_of("db"), ["old", SLOW]);
    make_ready(&site.api, &first);
    site.wait_nodes("db", &[SLOW, SLOW]);

    assert_eq!(site.api.wait_bound(&site.api.create(&pod("small", 1000))), SLOW);
    assert_eq!(site.api.wait_bound(&site.api.create(&pod("large", 3000))), "old");
}

#[test]
fn a_spent_budget_holds_a_move_back_until_it_allows_one() {
    let site = Site::start();
    site.api.create(&json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "all", "namespace": "default"},
        "spec": {"minAvailable": 3, "selector": {"matchLabels": {"app": "web"}}},
    }));
    arrange(&site, SLOW, &web());
    // The budget counts this pod too, once it is Ready.
    let spare = set(set(pod("spare", 0), "metadata.labels.app", "web"), "spec.nodeName", SLOW);
    site.api.create(&spare);
    let _berth = site.berth(&json!({"consolidate": true}));
    sleep(QUIET);
    assert_eq!(site.evictions(), 0);
    make_ready(&site.api, &spare);
    wait_until("an eviction", || site.evictions() == 1);
}
