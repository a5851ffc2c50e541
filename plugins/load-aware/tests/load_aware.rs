//! The plugin in the SDK's harness.

use berth_sdk::Hook;
use berth_sdk::testing::Harness;
use load_aware::LoadAware;
use serde_json::{Value, json};

/// When every sample was taken: 1970-01-01T01:00:00Z.
const SAMPLED_AT: i64 = 3_600_000;

/// The nodes `a` and `b`, each with 100 CPUs and 100Gi, so that an amount is also a percentage.
fn cluster(config: Value) -> Harness<LoadAware> {
    let mut harness = Harness::new(&config).unwrap();
    for name in ["a", "b"] {
        let status = json!({"allocatable": {"cpu": "100", "memory": "100Gi", "pods": "110"}});
        harness.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status}));
    }
    harness.set_time(SAMPLED_AT);
    harness
}

fn sample(node: &str, cpus: u64, gibibytes: u64) -> Value {
    json!({
        "apiVersion": "metrics.k8s.io/v1beta1",
        "kind": "NodeMetrics",
        "metadata": {"name": node},
        "timestamp": "1970-01-01T01:00:00Z",
        "window": "1m0.5s",
        "usage": {"cpu": format!("{}n", cpus * 1_000_000_000), "memory": format!("{}Ki", gibibytes << 20)},
    })
}

fn pod(name: &str, percent: u32) -> Value {
    let requests = json!({"cpu": percent.to_string(), "memory": format!("{percent}Gi")});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"containers": [{"name": "app", "resources": {"requests": requests}}]},
    })
}

fn started_on_a(time: &str, mut pod: Value) -> Value {
    pod["spec"]["nodeName"] = "a".into();
    pod["status"] = json!({"startTime": format!("1970-01-01T{time}Z")});
    pod
}

/// Of `a` and `b`, for a pod that takes 10%.
fn scores(harness: &mut Harness<LoadAware>) -> [Option<i64>; 2] {
    let attempt = harness.attempt(&pod("web", 10));
    [attempt.score("a"), attempt.score("b")]
}

#[test]
fn the_fuller_resource_counts_most() {
    let mut harness = cluster(json!({}));
    harness.apply(&sample("a", 60, 20));
    harness.apply(&sample("b", 0, 40));
    assert_eq!(scores(&mut harness), [Some(40), Some(60)]);
    harness.apply(&sample("a", 0, 0));
    assert_eq!(scores(&mut harness), [Some(90), Some(60)]);
}

#[test]
fn pods_that_the_sample_missed_count_by_their_requests() {
    let mut harness = cluster(json!({}));
    harness.apply(&sample("a", 20, 20));
    harness.apply(&started_on_a("00:58:00", pod("old", 40)));
    assert_eq!(scores(&mut harness)[0], Some(70));
    harness.apply(&started_on_a("00:59:00", pod("within-the-window", 5)));
    assert_eq!(scores(&mut harness)[0], Some(65));
    let attempt = harness.attempt(&pod("assumed", 15));
    assert!(harness.run(&attempt, Hook::Reserve, "a").is_success());
    assert_eq!(scores(&mut harness)[0], Some(50));
}

#[test]
fn requests_stand_in_for_a_stale_broken_or_absent_sample() {
    let mut harness = cluster(json!({}));
    harness.apply(&started_on_a("00:10:00", pod("old", 40)));
    assert_eq!(scores(&mut harness), [Some(50), Some(90)]);
    let mut broken = sample("b", 99, 99);
    broken["usage"]["cpu"] = "plenty".into();
    harness.apply(&broken);
    harness.apply(&sample("a", 99, 0));
    harness.set_time(SAMPLED_AT + 180_000);
    assert_eq!(scores(&mut harness), [None, Some(90)]);
    harness.set_time(SAMPLED_AT + 180_001);
    assert_eq!(scores(&mut harness), [Some(50), Some(90)]);
}

#[test]
fn a_node_over_a_limit_takes_only_daemons() {
    let mut harness = cluster(json!({"maxCpuPercent": 50}));
    harness.apply(&sample("a", 51, 0));
    harness.apply(&sample("b", 49, 96));
    let attempt = harness.attempt(&pod("web", 1));
    assert_eq!(attempt.status("a").reason(), "node(s) would use too much CPU");
    assert_eq!(attempt.status("b").reason(), "node(s) would use too much memory");

    let mut daemon = pod("agent", 1);
    daemon["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": true}]);
    assert_eq!(harness.attempt(&daemon).feasible(), ["a", "b"]);
}

#[test]
fn the_pod_itself_counts_towards_the_limits() {
    let mut harness = cluster(json!({}));
    harness.apply(&sample("a", 80, 0));
    harness.apply(&sample("b", 0, 80));
    assert_eq!(harness.attempt(&pod("fits", 10)).feasible(), ["a", "b"]);
    assert_eq!(harness.attempt(&pod("large", 11)).feasible(), ["b"]);
    assert!(harness.attempt(&pod("larger", 16)).feasible().is_empty());
}

#[test]
fn replicas_share_answers_until_a_sample_changes_or_goes_stale() {
    let mut harness = cluster(json!({}));
    harness.apply(&sample("a", 10, 10));
    let first = harness.signature(&pod("one", 1)).unwrap();
    assert_eq!(harness.signature(&pod("two", 1)).unwrap(), first);
    assert_ne!(harness.signature(&pod("large", 2)).unwrap(), first);
    harness.apply(&sample("a", 11, 10));
    let second = harness.signature(&pod("one", 1)).unwrap();
    assert_ne!(second, first);
    harness.set_time(SAMPLED_AT + 180_001);
    assert_ne!(harness.signature(&pod("one", 1)).unwrap(), second);
}

#[test]
fn a_limit_of_zero_is_refused() {
    let error = Harness::<LoadAware>::new(&json!({"maxSampleAgeSeconds": 0})).err();
    assert_eq!(error.as_deref(), Some("maxSampleAgeSeconds: must be at least 1"));
}
