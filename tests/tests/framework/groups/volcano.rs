//! The PodGroups of Volcano and Koordinator.

use berth_tests::objects::{pod, priority_class, queue};
use berth_tests::{Value, json};

use super::objects::*;
use crate::support::*;

fn simulate(nodes: u32, objects: Vec<Value>) -> Simulation {
    Simulation::new(&quota_config(), &cluster(nodes, 4, objects))
}

/// A PodGroup, and a pod that fills a node for each of these tasks.
fn volcano_gang(spec: Value, tasks: &[&str]) -> Vec<Value> {
    let member = |(at, task)| {
        let marks = json!({"scheduling.k8s.io/group-name": "g", "volcano.sh/task-spec": task});
        set(pod(&format!("{task}-{at}"), 4000), "metadata.annotations", marks)
    };
    let group = set(set(group("g", 0), "apiVersion", "scheduling.volcano.sh/v1beta1"), "spec", spec);
    [group].into_iter().chain(tasks.iter().enumerate().map(member)).collect()
}

#[test]
fn each_api_makes_a_gang() {
    let marked = |path: &str, marks: Value| {
        each_pod(members("w", &[4; 3]), |pod| set(set(pod, "metadata.labels", json!({})), path, marks.clone()))
    };
    let older = set(group("g", 3), "apiVersion", "scheduling.sigs.k8s.io/v1alpha1");
    let inline =
        json!({"gang.scheduling.koordinator.sh/name": "g", "gang.scheduling.koordinator.sh/min-available": "3"});
    for gang in [
        volcano_gang(json!({"minMember": 3, "queue": "default"}), &["w"; 3]),
        [vec![older], marked("metadata.labels", json!({"pod-group.scheduling.sigs.k8s.io": "g"}))].concat(),
        marked("metadata.annotations", inline),
    ] {
        assert_eq!([2, 3].map(|nodes| simulate(nodes, gang.clone()).placed("w")), [0, 3]);
    }
}

#[test]
fn each_task_gets_its_minimum() {
    let spec = json!({"minMember": 2, "minTaskMember": {"ps": 1, "w": 1}});
    let run = simulate(2, volcano_gang(spec.clone(), &["w", "w", "w", "ps"]));
    assert_eq!([run.placed("ps"), run.placed("w")], [1, 1]);
    simulate(2, volcano_gang(spec, &["w", "w"])).assert_refused("w-0", "minTaskMember (1) pods of the task ps");
}

#[test]
fn a_pod_group_picks_its_queue() {
    let mut objects = volcano_gang(json!({"minMember": 2, "queue": "small"}), &["w"; 2]);
    objects.push(queue("small", json!({"capability": {"cpu": 4}})));
    simulate(2, objects).assert_refused("w-0", "Queue small has no room for 8 more cpu");
}

#[test]
fn a_field_that_berth_does_not_follow_holds_the_gang() {
    for (spec, reason) in [
        (json!({"networkTopology": {"mode": "hard", "highestTierAllowed": 1}}), "has spec.networkTopology"),
        (json!({"subGroupPolicy": [{"name": "pairs", "subGroupSize": 2}]}), "has spec.subGroupPolicy"),
        (json!({"priorityClassName": "high"}), "spec.priorityClassName high, which its pods lack"),
    ] {
        simulate(1, [volcano_gang(spec, &["w"]), vec![priority_class("high", 10)]].concat())
            .assert_refused("w-0", reason);
    }
}
