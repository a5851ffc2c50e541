//! On the real control plane, with leaders that are killed.

use berth_tests::objects::{assert_no_node_overfilled, bound, node, pod, priority_class};
use berth_tests::{Api, ControlPlane, Shim, Value, json, wait_for, wait_until};

use super::objects::*;
use crate::support::*;

fn start_replica(plane: &ControlPlane) -> Shim {
    let lease = json!({"leaseDuration": "4s", "renewDeadline": "3s", "retryPeriod": "500ms"});
    start(plane, &set(quota_config(), "leaderElection", lease))
}

fn nodes_of(api: &Api, prefix: &str) -> Vec<String> {
    let pods = api.pods().into_iter().filter(|pod| pod["metadata"]["name"].as_str().unwrap().starts_with(prefix));
    pods.filter_map(|pod| pod["spec"]["nodeName"].as_str().map(String::from)).collect()
}

fn terminating(api: &Api) -> Vec<Value> {
    api.pods().into_iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_string()).collect()
}

/// An evicted pod stays until the test removes it.
fn slow_to_stop(pods: Vec<Value>) -> Vec<Value> {
    each_pod(pods, |pod| set(pod, "spec.terminationGracePeriodSeconds", 600))
}

/// Deletes the pods as their kubelets would, at once.
fn remove_all(api: &Api, pods: &[Value]) {
    for pod in pods {
        api.call("DELETE", &format!("{}?gracePeriodSeconds=0", Api::path(pod)), None);
    }
}

/// Kills the leader once it has evicted so many, and lets the victims go only when another leads.
fn fail_over_during_eviction(plane: &ControlPlane, leader: Shim, victims: usize) -> Shim {
    let api = &plane.api;
    wait_until("the evictions", || terminating(api).len() == victims);
    let successor = start_replica(plane);
    drop(leader);
    wait_until("the successor's attempt", || successor.metric("scheduler_schedule_attempts_total", &[]) > 0.0);
    let evicted = terminating(api);
    assert_eq!(evicted.len(), victims);
    // The items of a list do not name their type.
    let evicted: Vec<_> = evicted.into_iter().map(|pod| set(set(pod, "apiVersion", "v1"), "kind", "Pod")).collect();
    remove_all(api, &evicted);
    successor
}

#[test]
fn a_gang_binds_only_when_all_fit_and_rivals_do_not_deadlock_across_a_failover() {
    let plane = plane_with_crds();
    let api = &plane.api;
    api.create_all(&cluster(2, 2, []));
    let leader = start_replica(&plane);
    let job = gang("job", &[1; 5]);
    api.create_all(&job);
    api.wait_unschedulable(&job[1], "is 1 short");
    assert_eq!(bound(api), 0);

    let successor = start_replica(&plane);
    drop(leader);
    api.create(&node("n3", 1));
    wait_until("the gang to bind", || bound(api) == 5);

    let rivals = gang("a", &[1; 4]).into_iter().zip(gang("b", &[1; 4])).flat_map(<[_; 2]>::from);
    api.create_all(&Vec::from_iter(rivals));
    api.create(&node("n4", 4));
    wait_until("one rival to bind", || bound(api) == 9);
    let counts = ["a-", "b-"].map(|name| nodes_of(api, name).len());
    assert!(counts == [4, 0] || counts == [0, 4], "{counts:?}");
    api.delete_all(&job[1..]);
    wait_until("the other to bind", || bound(api) == 8);
    wait_idle(&successor);
    assert_no_node_overfilled(api);
}

#[test]
fn a_gang_that_has_evicted_for_one_rack_gets_it_after_a_failover() {
    let plane = plane_with_crds();
    let api = &plane.api;
    let residents = ["aa1", "aa2", "aa3", "ab1", "ab2"].map(|node| on(node, pod(&format!("low-{node}"), 1000)));
    api.create_all(
        &[rack("aa", 3, 1), rack("ab", 3, 1), slow_to_stop(residents.to_vec()), vec![priority_class("high", 10)]]
            .concat(),
    );
    let leader = start_replica(&plane);
    let job = each_pod(gang("job", &[1; 3]), |pod| set(pod, "spec.priorityClassName", "high"));
    api.create_all(&in_one_rack(REQUIRED, job));

    let _successor = fail_over_during_eviction(&plane, leader, 2);
    wait_until("the gang to bind", || nodes_of(api, "job").len() == 3);
    assert_eq!(nodes_of(api, "low"), ["aa1", "aa2", "aa3"]);
    assert_eq!(terminating(api).len(), 0);
    assert_no_node_overfilled(api);
}

#[test]
fn a_team_takes_back_its_min_across_a_failover_and_a_pod_past_max_is_not_unschedulable() {
    let plane = plane_with_crds();
    let api = &plane.api;
    api.create_all(
        &["a", "b"].map(|name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})),
    );
    api.create_all(&cluster(2, 2, [quota("a", 2, 4), quota("b", 2, 2)]));
    let leader = start_replica(&plane);
    api.create_all(&slow_to_stop(team_pods("a", 4)));
    wait_until("a to borrow", || bound(api) == 4);

    let mut claimants = team_pods("b", 3);
    let extra = claimants.pop().unwrap();
    api.create_all(&claimants);
    let _successor = fail_over_during_eviction(&plane, leader, 2);
    wait_until("b to have its min", || nodes_of(api, "b-").len() == 2);
    assert_eq!([nodes_of(api, "a-").len(), terminating(api).len()], [2, 0]);

    api.create(&extra);
    let reason =
        wait_for("a condition", || api.get(&extra)["status"]["conditions"][0]["reason"].as_str().map(String::from));
    assert_eq!(reason, "QuotaExceeded");
}

#[test]
fn a_gang_of_a_thousand_binds_with_no_more_instances_than_cores() {
    let plane = plane_with_crds();
    let api = &plane.api;
    api.create_all(&cluster(10, 100, members("big", &[1; 1000])));
    let shim = start(&plane, &gang_config());
    wait_until("the gauges to be set", || shim.metric("berth_plugin_instances", &[]) >= 1.0);
    api.create(&group("big", 1000));
    let cores = std::thread::available_parallelism().unwrap().get() as f64;
    wait_until("the gang to bind", || {
        assert!((1.0..=cores).contains(&shim.metric("berth_plugin_instances", &[])));
        shim.metric("scheduler_schedule_attempts_total", &[r#"result="scheduled""#]) == 1000.0
    });
    assert_eq!(bound(api), 1000);
    wait_idle(&shim);
}
