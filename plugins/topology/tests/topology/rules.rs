//! Filter and Score, on a node with no other pods.

use berth_sdk::{Code, Hook};

use super::*;

fn verdict(report: &Json, pod: &Json) -> String {
    cluster(json!({}), report).attempt(pod).status("worker").reason().into()
}

fn score(strategy: &str, report: &Json, pod: &Json) -> i64 {
    cluster(json!({"strategy": strategy}), report).attempt(pod).score("worker").unwrap()
}

/// A report that Filter ignores, with costs between its zones.
fn spread(scope: &str, cpus: &[i64], cost: impl Fn(usize, usize) -> usize) -> Json {
    let mut report = with(report(scope, cpus), "topologyManagerPolicy", "best-effort");
    for from in 0..cpus.len() {
        let costs = (0..cpus.len()).map(|to| json!({"name": format!("node-{to}"), "value": cost(from, to)}));
        report["zones"][from]["costs"] = costs.collect();
    }
    report
}

#[test]
fn every_reference_case_passes() {
    let file: Json = serde_json::from_str(include_str!("../../../../tests/cases/topology.json")).unwrap();
    let cases = file["cases"].as_array().unwrap();
    assert!(!cases.is_empty());
    for (case, already_bound) in cases.iter().flat_map(|case| [(case, false), (case, true)]) {
        let (name, expected) = (&case["name"], &case["expected"]);
        let config = ["strategy", "weights"].into_iter().filter_map(|key| Some((key, case.get(key)?.clone())));
        let mut harness = Harness::<Topology>::new(&config.collect()).unwrap();
        harness.apply(&case["node"]);
        harness.apply(&case["topology"]);
        for mut pod in case["reservedPods"].as_array().cloned().unwrap_or_default() {
            if already_bound {
                pod["spec"]["nodeName"] = "worker".into();
                harness.apply(&pod);
            } else {
                let attempt = harness.attempt(&pod);
                assert!(harness.run(&attempt, Hook::Reserve, "worker").is_success());
            }
        }
        let attempt = harness.attempt(&case["pod"]);
        let status = attempt.status("worker");
        if case["kind"] == "score" {
            assert_eq!(attempt.score("worker"), expected["score"].as_i64(), "{name}");
        } else if expected["verdict"] == "pass" {
            assert!(status.is_success(), "{name}: {status:?}");
        } else {
            let reason = format!("cannot align {}", expected["unaligned"].as_str().unwrap().replace('-', " "));
            assert_eq!((status.code(), status.reason()), (Code::Unschedulable, &*reason), "{name}");
        }
    }
}

#[test]
fn a_bad_config_is_refused_by_name() {
    let error = |config| Harness::<Topology>::new(&config).err().unwrap();
    assert!(error(json!({"stratgy": "MostAllocated"})).contains("stratgy"));
    assert!(error(json!({"strategy": "Fewest"})).contains("LeastNUMANodes"));
    assert!(error(json!({"weights": {"cpu": "high"}})).contains("weights.cpu"));
}

#[test]
fn containers_take_the_lowest_zone_and_only_init_containers_give_it_back() {
    let report = report("container", &[4, 2]);
    let mut sidecar = container(3);
    sidecar["restartPolicy"] = "Always".into();
    for (init, app, reason) in [
        (json!([]), json!([container(4), container(2)]), ""),
        (json!([]), json!([container(2), container(4)]), "cannot align container"),
        (json!([container(3)]), json!([container(4)]), ""),
        (json!([sidecar]), json!([container(4)]), "cannot align container"),
        (json!([sidecar, container(3)]), json!([container(1)]), "cannot align init container"),
        (json!([sidecar, sidecar]), json!([container(1)]), "cannot align sidecar container"),
    ] {
        let mut pod = pod("web", 0);
        pod["spec"] = json!({"initContainers": init, "containers": app});
        assert_eq!(verdict(&report, &pod), reason, "{pod}");
    }
}

#[test]
fn overhead_counts_in_pod_scope_only() {
    let mut pod = pod("web", 4);
    pod["spec"]["overhead"] = json!({"cpu": "1m"});
    assert_eq!(verdict(&report("pod", &[4]), &pod), "cannot align pod");
    assert_eq!(verdict(&report("container", &[4]), &pod), "");
}

#[test]
fn a_best_effort_pod_is_aligned_for_its_devices() {
    let mut report = report("pod", &[4]);
    report["zones"][0]["resources"][0] = json!({"name": "example.com/nic", "available": 1});
    for (name, count, reason) in [
        ("example.com/nic", 1, ""),
        ("example.com/nic", 2, "cannot align pod"),
        ("example.com/gpu", 1, "cannot align pod"),
    ] {
        let mut pod = pod("web", 0);
        pod["spec"]["containers"][0]["resources"] = json!({"limits": {name: count}});
        assert_eq!(verdict(&report, &pod), reason, "{count} {name}");
    }
}

#[test]
fn filter_is_skipped_when_no_node_could_reject() {
    let strict = report("pod", &[4]);
    let lenient = with(strict.clone(), "topologyManagerPolicy", "restricted");
    for (report, pod, code) in [
        (&strict, pod("web", 1), Code::Success),
        (&strict, burstable("web", 9), Code::Skip),
        (&lenient, pod("web", 9), Code::Skip),
    ] {
        let mut harness = cluster(json!({}), report);
        let attempt = harness.attempt(&pod);
        assert_eq!(harness.run(&attempt, Hook::PreFilter, "").code(), code);
    }
}

#[test]
fn reports_and_nodes_count_from_when_they_appear_until_they_go() {
    let mut harness = cluster(json!({}), &Json::Null);
    let (web, mut other) = (pod("web", 6), report("pod", &[4]));
    other["metadata"]["name"] = "other".into();
    assert_eq!(harness.attempt(&web).feasible(), ["worker"]);
    harness.apply(&report("pod", &[4]));
    harness.apply(&other);
    assert!(harness.attempt(&web).feasible().is_empty());
    harness.apply(&report("pod", &[6]));
    assert_eq!(harness.attempt(&web).feasible(), ["worker"]);
    harness.delete(&node("worker"));
    harness.apply(&node("other"));
    assert!(harness.attempt(&web).feasible().is_empty());
    harness.delete(&other);
    assert_eq!(harness.attempt(&web).feasible(), ["other"]);
}

#[test]
fn weights_shift_the_mean_and_the_worst_zone_that_scores_decides() {
    let report = report("pod", &[1, 4, 8]);
    // CPU scores 50 or 75 and memory 98; in the first zone, CPU scores 0.
    let weighted = json!({"weights": {"cpu": 3, "memory": -1}});
    assert_eq!(cluster(weighted, &report).attempt(&pod("web", 2)).score("worker"), Some(98 / 4));
    // The first zone's mean is 0, which does not count.
    assert_eq!(score("MostAllocated", &report, &pod("web", 2)), (25 + 1) / 2);
}

#[test]
fn the_nearest_zones_earn_a_bonus() {
    let pairs = |from: usize, to: usize| if from / 2 == to / 2 { 10 } else { 20 };
    for (cpus, expected) in [([8, 0, 0, 0], 94), ([0, 0, 4, 4], 82), ([4, 0, 4, 0], 76), ([1, 1, 1, 1], 0)] {
        assert_eq!(score("LeastNUMANodes", &spread("pod", &cpus, pairs), &pod("web", 8)), expected, "{cpus:?}");
    }
    let mut two = pod("web", 0);
    two["spec"]["containers"] = json!([container(6), container(6)]);
    assert_eq!(score("LeastNUMANodes", &spread("container", &[8, 4, 0, 0], pairs), &two), 82);
}

#[test]
fn sixty_four_zones_are_scored_without_trying_every_set() {
    let halves = |from: usize, to: usize| if from / 32 == to / 32 { 10 } else { 20 };
    let score = |cpus: Vec<i64>, cpu| {
        let report = with(spread("pod", &cpus, halves), "topologyManagerMaxNUMANodes", "50");
        score("LeastNUMANodes", &report, &pod("web", cpu))
    };
    assert_eq!(score(vec![2; 64], 60), 100 - 30 * 2 + 1);
    assert_eq!(score((0..64).map(|zone| zone % 2 * 2).collect(), 60), 100 - 30 * 2);
    assert_eq!(score(vec![2; 64], 128), 0);
}

#[test]
fn odd_reports_and_requests_get_a_score() {
    let zone = |name: &str, available: Json| {
        let resources = ["cpu", "memory"].map(|name| json!({"name": name, "available": available}));
        json!({"name": name, "type": "Node", "resources": resources, "costs": [{"name": name, "value": -5}, 7]})
    };
    let zones = [
        json!("none"),
        json!([null, {"name": "node-0", "type": "Node"}]),
        json!([zone("node-64", json!("8Ei")), zone("node-7", json!("8Ei")), zone("node-7", json!(-1))]),
        (0..70).map(|id| zone(&format!("node-{id}"), json!("much"))).collect(),
    ];
    let requests = [json!({}), json!({"cpu": "1"}), json!({"cpu": "8E", "memory": "8Ei"})];
    for strategy in ["LeastAllocated", "MostAllocated", "BalancedAllocation", "LeastNUMANodes"] {
        for (zones, scope) in zones.iter().flat_map(|zones| [(zones, "pod"), (zones, "container")]) {
            let mut report = report(scope, &[]);
            report["zones"] = zones.clone();
            let mut harness = cluster(json!({"strategy": strategy}), &report);
            for requests in &requests {
                let mut pod = pod("web", 0);
                pod["spec"]["containers"][0]["resources"] = json!({"requests": requests});
                pod["status"] = json!({"qosClass": "Guaranteed"});
                let attempt = harness.attempt(&pod);
                assert_eq!(attempt.score("worker").is_some(), attempt.status("worker").is_success());
            }
        }
    }
}
