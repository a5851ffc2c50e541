use berth_default_plugins::{NodeResourcesBalancedAllocation, NodeResourcesFit};
use berth_sdk::Code::{Unschedulable, UnschedulableAndUnresolvable as Unresolvable};

use crate::*;

const GPU: &str = "example.com/gpu";

fn sized(allocatable: Json) -> Json {
    with(node("a", json!({})), &["status", "allocatable"], allocatable)
}

fn worker() -> Json {
    sized(json!({"cpu": "4", "memory": "4Gi", "ephemeral-storage": "10Gi", "pods": "2", GPU: "4"}))
}

fn asking(name: &str, requests: Json) -> Json {
    pod(name, "web", json!({"containers": [{"resources": {"requests": requests}}]}))
}

fn score<P: Plugin>(args: Json, node: Json, pod: &Json) -> Option<i64> {
    harness::<P>(args, [node]).attempt(pod).score("a")
}

#[test]
fn every_shortage_is_named_and_only_what_eviction_could_free_is_resolvable() {
    let tenants = ["x", "y"].map(|name| with(asking(name, json!({"cpu": "2", GPU: "2"})), &["spec", "nodeName"], "a"));
    let mut harness = harness::<NodeResourcesFit>(json!({}), [worker()].into_iter().chain(tenants.clone()));
    for (requests, code, reason) in [
        (json!({}), Unschedulable, "Too many pods"),
        (json!({"cpu": "4"}), Unschedulable, "Too many pods\nInsufficient cpu"),
        (json!({"memory": "5Gi"}), Unresolvable, "Too many pods\nInsufficient memory"),
        (json!({"ephemeral-storage": "11Gi"}), Unresolvable, "Too many pods\nInsufficient ephemeral-storage"),
        (json!({"cpu": "1", GPU: "1"}), Unschedulable, "Too many pods\nInsufficient cpu\nInsufficient example.com/gpu"),
        (json!({GPU: "0", "hugepages-2Mi": "2Mi"}), Unresolvable, "Too many pods\nInsufficient hugepages-2Mi"),
    ] {
        assert_eq!(verdict(harness.attempt(&asking("web", requests)).status("a")), (code, reason));
    }
    let attempt = harness.attempt(&asking("web", json!({"cpu": "2", GPU: "2"})));
    assert_eq!(harness.dry_run(&attempt, "a", &[], &[&tenants[0]]), Status::SUCCESS);
}

#[test]
fn any_number_of_extended_resources_is_checked() {
    let requests = Json::Object((0..70).map(|number| (format!("example.com/r{number:02}"), json!("1"))).collect());
    let node = sized(with(with(requests.clone(), &["pods"], "1"), &["example.com/r69"], "0"));
    let attempt = harness::<NodeResourcesFit>(json!({}), [node]).attempt(&asking("web", requests));
    assert_eq!(verdict(attempt.status("a")), (Unresolvable, "Insufficient example.com/r69"));
}

#[test]
fn only_extended_resources_can_be_ignored() {
    let args = json!({"ignoredResources": [GPU, "hugepages-2Mi"], "ignoredResourceGroups": ["a.io", "kubernetes.io"]});
    let mut harness = harness::<NodeResourcesFit>(args, [worker()]);
    for (name, fits) in
        [(GPU, true), ("a.io/x", true), ("example.com/x", false), ("hugepages-2Mi", false), ("kubernetes.io/x", false)]
    {
        assert_eq!(harness.attempt(&asking("web", json!({name: "9"}))).status("a").is_success(), fits, "{name}");
    }
}

#[test]
fn each_strategy_takes_a_weighted_mean_of_the_resources_in_play() {
    let resources = json!([{"name": "cpu", "weight": 3}, {"name": "memory"}, {"name": GPU, "weight": 2}]);
    // From 0 at 30% up to 100 at 60%, then down to 30 at 90%.
    let shape = json!([{"utilization": 30}, {"utilization": 60, "score": 10}, {"utilization": 90, "score": 3}]);
    for (strategy, gpus, expected) in [
        ("LeastAllocated", "0", (75 * 3 + 50) / 4),
        ("LeastAllocated", "3", (75 * 3 + 50 + 25 * 2) / 6),
        ("MostAllocated", "3", (25 * 3 + 50 + 75 * 2) / 6),
        // CPU scores 0 and so drops out; memory scores 66.
        ("RequestedToCapacityRatio", "0", 66),
        ("RequestedToCapacityRatio", "3", (66 + 65 * 2) / 3),
        ("RequestedToCapacityRatio", "4", (66 + 30 * 2) / 3),
    ] {
        let strategy = json!({"type": strategy, "resources": resources, "requestedToCapacityRatio": {"shape": shape}});
        let pod = asking("web", json!({"cpu": "1", "memory": "2Gi", GPU: gpus}));
        let score = score::<NodeResourcesFit>(json!({"scoringStrategy": strategy}), worker(), &pod);
        assert_eq!(score, Some(expected), "{strategy} {gpus}");
    }
}

#[test]
fn the_ratio_strategy_rounds_a_half_up() {
    let shape = json!([{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]);
    let strategy = json!({"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": {"shape": shape}});
    let pod = asking("web", json!({"cpu": "1", "memory": "2Gi"}));
    assert_eq!(score::<NodeResourcesFit>(json!({"scoringStrategy": strategy}), worker(), &pod), Some(38));
}

#[test]
fn pod_level_requests_count_in_filter_and_balance_but_not_in_fits_score() {
    let pod = |cpu| with(asking("web", json!({})), &["spec", "resources", "requests"], json!({"cpu": cpu}));
    assert_eq!(score::<NodeResourcesFit>(json!({}), worker(), &pod("5")), None);
    assert_eq!(score::<NodeResourcesFit>(json!({}), worker(), &pod("2")), Some((97 + 95) / 2));
    assert_eq!(score::<NodeResourcesBalancedAllocation>(json!({}), worker(), &pod("2")), Some(75));
}

#[test]
fn fractions_of_a_byte_are_rounded_once_for_the_pod() {
    let containers =
        ["0.3Gi", "0.7Gi"].map(|memory| json!({"resources": {"requests": {"cpu": "0.5", "memory": memory}}}));
    let pod = pod("web", "web", json!({"containers": containers}));
    assert_eq!(score::<NodeResourcesFit>(json!({}), worker(), &pod), Some(75));
}

#[test]
fn huge_quantities_do_not_overflow() {
    let node = sized(json!({"cpu": "4", "memory": "4Ei", "pods": "9"}));
    let pod = asking("web", json!({"cpu": "1", "memory": "1Ei"}));
    assert_eq!(score::<NodeResourcesFit>(json!({}), node.clone(), &pod), Some(75));
    let hogs = ["x", "y"].map(|name| with(asking(name, json!({"memory": "7Ei"})), &["spec", "nodeName"], "a"));
    let objects = || [node.clone()].into_iter().chain(hogs.clone());
    assert_eq!(harness::<NodeResourcesFit>(json!({}), objects()).attempt(&pod).status("a").code(), Unschedulable);
    assert_eq!(harness::<NodeResourcesBalancedAllocation>(json!({}), objects()).attempt(&pod).score("a"), Some(62));
}

#[test]
fn balance_is_the_deviation_among_the_resources_in_play() {
    let args = json!({"resources": [{"name": GPU}, {"name": "cpu"}, {"name": "memory"}]});
    for (requests, expected) in [
        (json!({"cpu": "1", "memory": "2Gi", GPU: "3"}), Some(79)),
        (json!({"cpu": "1", "memory": "2Gi"}), Some(87)),
        (json!({"ephemeral-storage": "1Gi"}), None),
    ] {
        let pod = asking("web", requests);
        assert_eq!(score::<NodeResourcesBalancedAllocation>(args.clone(), worker(), &pod), expected, "{pod}");
    }
    let pod = asking("web", json!({"cpu": "1"}));
    assert_eq!(score::<NodeResourcesBalancedAllocation>(json!({}), sized(json!({"cpu": "2"})), &pod), Some(100));
}
