mod scheduler;

use std::time::Duration;

use berth_sdk::testing::{Attempt, Harness, Json, json};
use berth_sdk::{Code, Hook, Status};
use gang::Gang;
use scheduler::Scheduler;

const LABEL: &str = "scheduling.x-k8s.io/pod-group";

fn node(cpus: i64) -> Json {
    json!({"kind": "Node", "metadata": {"name": "node"}, "status": {"allocatable": {"cpu": cpus, "pods": 2000}}})
}

fn group(name: &str, spec: Json) -> Json {
    json!({"kind": "PodGroup", "metadata": {"namespace": "default", "name": name}, "spec": spec})
}

/// Names start with the index, so that the test scheduler interleaves gangs.
fn member(group: &str, index: usize, cpu: i64) -> Json {
    json!({
        "kind": "Pod",
        "metadata": {"namespace": "default", "name": format!("{index:04}-{group}"), "labels": {LABEL: group}},
        "spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]}
    })
}

fn add_gang(scheduler: &mut Scheduler, name: &str, size: usize) {
    scheduler.harness.apply(&group(name, json!({"minMember": size})));
    (0..size).for_each(|index| scheduler.add(member(name, index, 1)));
}

/// A node of 4 CPUs, and the gang `a` with three members.
fn cluster(config: Json, spec: Json) -> Harness<Gang> {
    let mut harness = Harness::new(&config).unwrap();
    harness.apply(&node(4));
    harness.apply(&group("a", spec));
    (0..3).for_each(|index| harness.apply(&member("a", index, 1)));
    harness
}

fn permit(harness: &mut Harness<Gang>, index: usize) -> (Attempt, Status) {
    let attempt = harness.attempt(&member("a", index, 1));
    assert_eq!(attempt.feasible(), ["node"]);
    assert!(harness.run(&attempt, Hook::Reserve, "node").is_success());
    let status = harness.run(&attempt, Hook::Permit, "node");
    (attempt, status)
}

fn refusal(harness: &mut Harness<Gang>) -> String {
    harness.attempt(&member("a", 0, 1)).status("node").reason().into()
}

fn count(harness: &mut Harness<Gang>, tag: &str) -> usize {
    harness.take_requests().iter().filter(|request| request[0] == tag).count()
}

#[test]
fn a_gang_that_does_not_fit_binds_nothing_backs_off_and_binds_whole_once_it_can() {
    let mut scheduler = Scheduler::new(3);
    add_gang(&mut scheduler, "a", 4);
    scheduler.run_for(300);
    assert!(scheduler.bound.is_empty());
    assert!((15..=25).contains(&(scheduler.reserves / 3)), "{} reserves", scheduler.reserves);
    scheduler.resize(4);
    scheduler.run_for(4);
    assert_eq!(scheduler.bound, ["a"; 4]);
}

#[test]
fn of_two_gangs_that_each_half_fit_one_wins_at_once() {
    let mut scheduler = Scheduler::new(4);
    ["a", "b"].into_iter().for_each(|name| add_gang(&mut scheduler, name, 4));
    scheduler.run_for(0);
    assert_eq!(scheduler.bound, ["b"; 4]);
}

#[test]
fn gangs_that_never_fit_neither_starve_one_that_does_nor_keep_waking_each_other() {
    let mut scheduler = Scheduler::new(6);
    [("a", 4), ("b", 7), ("c", 8)].into_iter().for_each(|(name, size)| add_gang(&mut scheduler, name, size));
    scheduler.run_for(5);
    assert_eq!(scheduler.bound, ["a"; 4]);
    scheduler.run_for(60);
    scheduler.reserves = 0;
    scheduler.run_for(300);
    assert!(scheduler.reserves < 150, "{} reserves", scheduler.reserves);
}

#[test]
fn spare_members_stand_in_for_those_that_fit_nowhere() {
    let mut scheduler = Scheduler::new(4);
    scheduler.harness.apply(&group("a", json!({"minMember": 2})));
    [9, 1, 9, 1].into_iter().enumerate().for_each(|(index, cpu)| scheduler.add(member("a", index, cpu)));
    scheduler.run_for(0);
    assert_eq!(scheduler.bound.len(), 2);
}

#[test]
fn the_last_member_to_arrive_brings_in_the_others() {
    let mut scheduler = Scheduler::new(4);
    scheduler.harness.apply(&group("a", json!({"minMember": 3})));
    for index in 0..3 {
        assert_eq!(scheduler.reserves, 0);
        scheduler.add(member("a", index, 1));
        scheduler.run_for(0);
    }
    assert_eq!(scheduler.bound.len(), 3);
}

#[test]
fn a_gang_of_a_thousand_fails_and_binds_with_a_few_requests_a_member() {
    let mut scheduler = Scheduler::new(999);
    add_gang(&mut scheduler, "a", 1000);
    scheduler.run_for(0);
    assert_eq!((scheduler.reserves, scheduler.bound.len()), (999, 0));
    scheduler.resize(1000);
    scheduler.run_for(0);
    assert_eq!(scheduler.bound.len(), 1000);
    assert!(scheduler.requests < 8000, "{} requests", scheduler.requests);
}

#[test]
fn deleting_a_waiting_member_releases_the_rest_until_it_is_replaced() {
    let mut scheduler = Scheduler::new(4);
    add_gang(&mut scheduler, "a", 4);
    assert!((0..3).all(|_| scheduler.step()));
    assert_eq!(scheduler.waiting(), 3);
    scheduler.delete_waiting("default/0001-a");
    assert_eq!(scheduler.waiting(), 0);
    scheduler.run_for(30);
    scheduler.add(member("a", 9, 1));
    scheduler.run_for(0);
    assert_eq!(scheduler.bound.len(), 4);
}

#[test]
fn the_group_timeout_overrides_the_configured_one() {
    for (config, timeout, seconds) in
        [(json!({}), 0, 60), (json!({"permitWaitingTimeSeconds": 5}), 0, 5), (json!({}), 9, 9)]
    {
        let mut harness = cluster(config, json!({"minMember": 3, "scheduleTimeoutSeconds": timeout}));
        assert_eq!(permit(&mut harness, 0).1, Status::wait(Duration::from_secs(seconds)));
    }
}

#[test]
fn members_on_their_way_out_after_a_timeout_complete_no_gang() {
    let mut harness = cluster(json!({}), json!({"minMember": 3}));
    let [first, second] = [0, 1].map(|index| permit(&mut harness, index).0);
    let third = harness.attempt(&member("a", 2, 1));
    assert!(harness.run(&first, Hook::Unreserve, "node").is_success());
    assert_eq!(count(&mut harness, "Reject"), 1);
    // The second is rejected but not yet unreserved, and would now be enough.
    harness.apply(&group("a", json!({"minMember": 2})));
    harness.set_time(60_000);
    assert!(harness.run(&third, Hook::Reserve, "node").is_success());
    assert!(harness.run(&third, Hook::Permit, "node").code().is_rejection());
    assert!(refusal(&mut harness).contains("backing off"));
    [second, third].iter().for_each(|attempt| assert!(harness.run(attempt, Hook::Unreserve, "node").is_success()));
    assert_eq!(refusal(&mut harness), "");
}

#[test]
fn deleting_the_group_releases_its_waiting_members() {
    let mut harness = cluster(json!({}), json!({"minMember": 3}));
    assert_eq!(permit(&mut harness, 1).1.code(), Code::Wait);
    harness.delete(&group("a", Json::Null));
    assert_eq!(refusal(&mut harness), "PodGroup default/a not found");
    assert_eq!(count(&mut harness, "Reject"), 1);
}

#[test]
fn bound_members_count_but_not_terminating_finished_gated_or_foreign_ones() {
    for (path, value, counts) in [
        (["status", "phase"], json!("Running"), true),
        (["status", "phase"], json!("Succeeded"), false),
        (["metadata", "deletionTimestamp"], json!("2024-01-01T00:00:00Z"), false),
        (["metadata", "namespace"], json!("other"), false),
        (["spec"; 2], json!({"schedulingGates": [{"name": "later"}]}), false),
    ] {
        let mut harness = cluster(json!({}), json!({"minMember": 4}));
        let mut other = member("a", 3, 1);
        other["spec"]["nodeName"] = "node".into();
        match path {
            ["spec", _] => other["spec"] = value,
            [outer, inner] => other[outer][inner] = value,
        }
        harness.apply(&other);
        if counts {
            let codes = [0, 1, 2].map(|index| permit(&mut harness, index).1.code());
            assert_eq!(codes, [Code::Wait, Code::Wait, Code::Success]);
            assert_eq!(count(&mut harness, "Allow"), 2);
        } else {
            assert!(refusal(&mut harness).contains("fewer than minMember (4)"), "{other}");
        }
    }
}

#[test]
fn min_resources_must_be_free_or_held_by_members() {
    for (resources, holder, problem) in [
        (json!({"cpu": "4"}), "a", None),
        (json!({"cpu": "2001m"}), "b", Some("needs more cpu")),
        (json!({"cpu": 2, "example.com/gpu": 1}), "b", Some("needs more example.com/gpu")),
        (json!({"cpu": "lots"}), "a", Some("spec.minResources.cpu is not a quantity")),
    ] {
        let mut harness = cluster(json!({}), json!({"minMember": 3, "minResources": resources}));
        let mut pod = member(holder, 9, 2);
        pod["spec"]["nodeName"] = "node".into();
        harness.apply(&pod);
        let reason = refusal(&mut harness);
        assert!(problem.map_or(reason.is_empty(), |problem| reason.contains(problem)), "{resources}: {reason}");
    }
}

#[test]
fn the_configured_backoff_holds_even_when_room_appears() {
    let mut harness = cluster(json!({"podGroupBackoffSeconds": 30}), json!({"minMember": 3}));
    let attempt = harness.attempt(&member("a", 0, 1));
    assert!(harness.run(&attempt, Hook::PostFilter, "").reason().contains("cannot reach minMember"));
    harness.apply(&node(8));
    for (time, is_paused) in [(29_999, true), (30_000, false)] {
        harness.set_time(time);
        assert_eq!(refusal(&mut harness).contains("backing off"), is_paused);
    }
}

#[test]
fn the_queue_goes_by_priority_then_by_the_age_of_the_group() {
    let mut harness = cluster(json!({}), json!({}));
    for (name, second) in [("a", 2), ("b", 1), ("c", 2), ("urgent", 3)] {
        let mut group = group(name, json!({}));
        group["metadata"]["creationTimestamp"] = format!("1970-01-01T00:00:0{second}Z").into();
        harness.apply(&group);
    }
    let mut keys = Vec::from_iter(["c", "a", "", "b", "c", "a", "urgent"].iter().enumerate().map(|(index, name)| {
        let mut pod = member(name, index, 1);
        pod["spec"]["priority"] = i32::from(*name == "urgent").into();
        harness.set_time(1500 + index as i64);
        let attempt = harness.attempt(&pod);
        (harness.sort_key(&attempt), *name)
    }));
    keys.sort_by_key(|(key, _)| *key);
    assert_eq!(Vec::from_iter(keys.iter().map(|(_, name)| *name)), ["urgent", "b", "", "a", "a", "c", "c"]);
}

#[test]
fn bad_settings_are_refused_by_name() {
    let error = |config| Harness::<Gang>::new(&config).err().unwrap();
    assert!(error(json!({"permitWaitingTimeSeconds": 0})).contains("permitWaitingTimeSeconds"));
    assert!(error(json!({"podGroupRejectPercentage": 10})).contains("podGroupRejectPercentage"));
    for least in [json!(-1), json!("two"), json!(8001)] {
        assert!(refusal(&mut cluster(json!({}), json!({"minMember": least}))).contains("spec.minMember"));
    }
}
