//! The compiled `gang` plugin.

use berth_tests::objects::{assert_no_node_overfilled, bound, node, pod};
use berth_tests::{Api, Shim, Value, config, json, wait_until};

use crate::support::*;

fn gang_config() -> Value {
    let settings = json!({"maxBackoffSeconds": 1, "permitWaitingTimeSeconds": 900});
    config(&[("gang", &GANG, json!({"guestConfig": settings, "timeout": "60s"}))])
}

fn group(name: &str, least: usize) -> Value {
    json!({
        "apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup",
        "metadata": {"name": name, "namespace": "default"}, "spec": {"minMember": least},
    })
}

fn members(name: &str, count: usize, millicores: u32) -> Vec<Value> {
    let labels = json!({"scheduling.x-k8s.io/pod-group": name});
    Vec::from_iter(
        (0..count).map(|at| set(pod(&format!("{name}-{at}"), millicores), "metadata.labels", labels.clone())),
    )
}

fn gang(name: &str, count: usize) -> Vec<Value> {
    [vec![group(name, count)], members(name, count, 1000)].concat()
}

fn simulate(nodes: u32, objects: &[Vec<Value>]) -> Simulation {
    Simulation::new(&gang_config(), &cluster(nodes, 2, objects.concat()))
}

#[test]
fn a_gang_is_placed_whole_or_not_at_all_and_leaves_its_room_to_others() {
    assert_eq!(simulate(2, &[gang("job", 4)]).placed("job"), 4);
    assert_eq!(simulate(2, &[vec![group("job", 3)], members("job", 6, 1000)]).placed("job"), 4);
    let run = simulate(2, &[gang("job", 5), vec![pod("single", 2000)]]);
    assert_eq!([run.placed("job"), run.placed("single")], [0, 1]);
    (0..5).for_each(|at| run.assert_refused(&format!("job-{at}"), "PodGroup"));
    simulate(2, &[members("job", 2, 0)]).assert_refused("job-0", "PodGroup default/job not found");
    simulate(2, &[vec![group("job", 3)], members("job", 2, 0)]).assert_refused("job-0", "fewer than minMember (3)");
}

#[test]
fn of_two_gangs_that_compete_one_is_placed() {
    let mixed = Vec::from_iter(gang("a", 3).into_iter().zip(gang("b", 3)).flat_map(<[_; 2]>::from));
    let run = simulate(2, &[mixed]);
    assert_eq!([run.placed("a"), run.placed("b")], [3, 0]);
    let run = simulate(2, &[gang("a", 5), gang("b", 4)]);
    assert_eq!([run.placed("a"), run.placed("b")], [0, 4]);
    let run = simulate(2, &[gang("a", 5), gang("b", 6), gang("c", 7), gang("d", 5), gang("e", 5), gang("f", 4)]);
    assert_eq!([run.placed(""), run.placed("f")], [4, 4]);
}

#[test]
fn a_gang_preempts_its_way_in() {
    let lows = Vec::from_iter((0..8).map(|at| on(&format!("n{}", at / 2 + 1), pod(&format!("low-{at}"), 1000))));
    let vips = Vec::from_iter(members("job", 8, 1000).into_iter().map(|pod| ranked(9, pod)));
    assert_eq!(simulate(4, &[lows, vec![group("job", 8)], vips]).placed("job"), 8);
}

#[test]
fn a_gang_that_could_never_fit_evicts_nobody() {
    let vips = Vec::from_iter(members("job", 5, 1000).into_iter().map(|pod| ranked(9, pod)));
    for low in [on("n1", pod("low", 1000)), pod("low", 1000)] {
        let run = simulate(2, &[vec![group("job", 5), low], vips.clone()]);
        assert_eq!(run.placed("job"), 0);
        assert!(run.pods.iter().all(|pod| pod["victims"] == json!([])), "{:?}", run.pods);
    }
}

#[test]
fn members_that_wait_in_vain_time_out_together() {
    let mut config = config(&[("gang", &GANG, json!({})), ("a", &PROBE, json!({"guestConfig": {"name": "a"}}))]);
    config["profiles"][0]["plugins"]["queueSort"]["disabled"] = json!([{"name": "a"}]);
    let script = |pod, script: &str| set(pod, "metadata.annotations.probe/a", script);
    let mut pods = members("job", 3, 1000);
    let held_back = script(pods.remove(2), "PreEnqueue: unresolvable held back");
    let pods = pods.into_iter().map(|pod| script(pod, "Reserve: say-time; Unreserve: say-time"));
    let group = set(group("job", 3), "spec.scheduleTimeoutSeconds", 45);
    let run = Simulation::new(&config, &cluster(2, 2, pods.chain([held_back, group])));
    assert_eq!(run.placed("job"), 0);
    for pod in ["job-0", "job-1"] {
        let times = Vec::from_iter(run.log.said(pod).iter().map(|time| time.parse::<i64>().unwrap()));
        assert_eq!(times[1] - times[0], 45_000);
    }
}

fn bound_members(api: &Api, name: &str) -> usize {
    api.list(&format!(
        "/api/v1/pods?fieldSelector=spec.nodeName!%3D&labelSelector=scheduling.x-k8s.io/pod-group%3D{name}"
    ))
    .len()
}

#[test]
fn on_a_cluster_a_gang_binds_only_when_all_fit_and_rivals_do_not_deadlock() {
    let plane = plane_with_crds();
    let api = &plane.api;
    api.create_all(&cluster(2, 2, []));
    // With arrival order in the queue, the members of two gangs take turns.
    let mut config = gang_config();
    config["profiles"][0]["plugins"]["queueSort"]["disabled"] = json!([{"name": "gang"}]);
    let shim = start(&plane, &config);

    api.create_all(&gang("job", 5));
    let rejected = |shim: &Shim| shim.metric("scheduler_permit_wait_duration_seconds_count", &["Unschedulable"]);
    wait_until("five rounds to fail", || rejected(&shim) >= 20.0);
    assert_eq!(bound(api), 0);
    api.create(&node("n3", 1));
    wait_until("the gang to bind", || bound(api) == 5);

    drop(shim);
    let rivals = members("a", 4, 1000).into_iter().zip(members("b", 4, 1000)).flat_map(<[_; 2]>::from);
    for (turn, pod) in rivals.enumerate() {
        api.create(&set(pod, "metadata.name", format!("rival-{turn}")));
    }
    api.create_all(&[group("a", 4), group("b", 4), node("n4", 4)]);
    let shim = start(&plane, &config);
    wait_until("one rival to bind", || bound(api) == 9);
    assert!(rejected(&shim) >= 2.0, "each gang should have held half the room");
    let counts = ["a", "b"].map(|name| bound_members(api, name));
    assert!(counts == [4, 0] || counts == [0, 4], "{counts:?}");
    (0..5).for_each(|at| remove(&plane, &format!("job-{at}")));
    wait_until("the other to bind", || bound(api) == 8);
    wait_idle(&shim);
    assert_no_node_overfilled(api);
}

#[test]
fn a_gang_of_a_thousand_binds_with_no_more_instances_than_cores() {
    let plane = plane_with_crds();
    let api = &plane.api;
    api.create_all(&cluster(10, 10, members("big", 1000, 100)));
    let shim = start(&plane, &gang_config());
    api.create(&group("big", 1000));
    let cores = std::thread::available_parallelism().unwrap().get() as f64;
    wait_until("the gang to bind", || {
        assert!((1.0..=cores).contains(&shim.metric("berth_plugin_instances", &[])));
        shim.metric("scheduler_schedule_attempts_total", &[r#"result="scheduled""#]) == 1000.0
    });
    assert_eq!(shim.metric("scheduler_permit_wait_duration_seconds_count", &["Success"]), 999.0);
    assert_eq!(bound(api), 1000);
    wait_idle(&shim);
}
