//! Rules about a node's pods, and about the pod's Namespace.

use std::fs;
use std::process::Command;

use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, Value, dist, json, wait_until};
use tempfile::TempDir;

use crate::rules::only;
use crate::support::{Simulation, Tier, cluster, on, ranked, remove, set, start};

const AT_MOST_TWO_NOISY: &str =
    "!('noisy' in pod.metadata.labels) || nodePods.filter(p, 'noisy' in p.metadata.labels).size() < 2";
const SAME_TIER: &str = "node.metadata.labels.tier == namespaceObject.metadata.labels[?'tier'].orValue('none')";

fn noisy(name: &str) -> Value {
    set(pod(name, 100), "metadata.labels.noisy", "yes")
}

#[test]
fn a_burst_is_counted_pod_by_pod_in_both_tiers() {
    let pods = (0..7).map(|number| noisy(&format!("noisy-{number}"))).chain([pod("quiet", 100)]);
    let objects = cluster(3, 8, pods.chain([on("n1", noisy("old"))]));
    for tier in [Tier::Interpreted, Tier::Compiled] {
        let run = Simulation::in_tier(tier, &only(AT_MOST_TWO_NOISY), &objects);
        assert_eq!([run.placed("noisy"), run.placed("quiet")], [5, 1]);
        run.assert_refused("noisy-6", "3 node(s) broke the rule");
    }
}

#[test]
fn a_pod_that_the_rule_fails_on_is_not_evicted_for_that() {
    let rule = only("nodePods.filter(p, p.metadata.labels.noisy == 'yes').size() < 2");
    // With 8 CPUs, only the rule is in the way. With 1, a lack of room hides the rule's error at first.
    for cpus in [8, 1] {
        let residents =
            [pod("innocent", 100), set(pod("large", 900), "metadata.labels.noisy", "no")].map(|pod| on("n1", pod));
        let run = Simulation::new(&rule, &cluster(1, cpus, residents.into_iter().chain([ranked(10, noisy("urgent"))])));
        assert!(run.victims().is_empty(), "{cpus}");
    }
}

#[test]
fn preemption_takes_only_the_pod_that_the_rule_is_about() {
    let residents = [pod("quiet", 100), ranked(5, noisy("dear")), ranked(1, noisy("cheap"))].map(|pod| on("n1", pod));
    let objects = cluster(1, 8, residents.into_iter().chain([ranked(10, noisy("urgent")), noisy("late")]));
    let run = Simulation::new(&only(AT_MOST_TWO_NOISY), &objects);
    assert_eq!((run.node("urgent"), run.victims()), ("n1", vec!["cheap"]));
    run.assert_refused("late", "1 node(s) broke the rule");
}

#[test]
fn a_waiting_pod_is_bound_when_a_neighbour_leaves_or_is_relabelled() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    api.create(&node("a", 4));
    let pods = Vec::from_iter((0..4).map(|number| api.create(&noisy(&format!("noisy-{number}")))));
    let _shim = start(&plane, &only(AT_MOST_TWO_NOISY));
    let bound = || Vec::from_iter(api.pods().into_iter().filter(|pod| pod["spec"]["nodeName"].is_string()));
    let is_refused = |pod: &&Value| api.get(pod)["status"]["conditions"][0]["reason"] == "Unschedulable";
    wait_until("two pods to be refused", || pods.iter().filter(is_refused).count() == 2 && bound().len() == 2);

    let first = Vec::from_iter(bound().iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()));
    api.patch(&noisy(&first[0]), "", &json!({"metadata": {"labels": {"noisy": null}}}));
    wait_until("a third pod", || bound().len() == 3);
    remove(&plane, &first[1]);
    wait_until("the last pod", || api.pods().iter().all(|pod| pod["spec"]["nodeName"].is_string()));
}

#[test]
fn a_rule_follows_the_namespace_as_its_labels_change() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    api.create_all(&["gold", "silver"].map(|tier| set(node(tier, 4), "metadata.labels.tier", tier)));
    let _shim = start(&plane, &only(SAME_TIER));
    let first = api.create(&pod("first", 100));
    api.wait_unschedulable(&first, "2 node(s) broke the rule");

    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}});
    api.patch(&namespace, "", &json!({"metadata": {"labels": {"tier": "silver"}}}));
    assert_eq!(api.wait_bound(&first), "silver");
}

#[test]
fn an_extender_refuses_only_the_rules_that_count_pods() {
    let directory = TempDir::new().unwrap();
    let load = |expression| {
        fs::write(directory.path().join("config.json"), only(expression).to_string()).unwrap();
        let mut command = Command::new(dist("bin/scheduler-shim"));
        command.args(["extender", "--print-scheduler-config", "--config=config.json", "--cache-dir"]);
        command.arg(dist("test-cache")).current_dir(&directory).output().unwrap()
    };
    assert!(load(SAME_TIER).status.success());
    let refused = load(AT_MOST_TWO_NOISY);
    assert!(!refused.status.success());
    assert!(String::from_utf8_lossy(&refused.stderr).contains("plugin rules counts a node's pods"));
}
