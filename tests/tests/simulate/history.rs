//! `--replay` of pods that have finished.

use berth_tests::objects::{node, pod, set};

use crate::*;

/// It was created at midnight, and ran for so many minutes on a node that has since gone.
pub fn finished(name: &str, millicores: u32, minutes: u32) -> Value {
    let [start, end] = [0, minutes].map(|minute| format!("2026-01-01T00:{minute:02}:00Z"));
    let container = json!({"name": "app", "state": {"terminated": {"startedAt": start, "finishedAt": end}}});
    let pod = set(set(pod(name, millicores), "metadata.uid", name), "spec.nodeName", "gone");
    let pod = set(pod, "metadata.creationTimestamp", start.clone());
    set(pod, "status", json!({"phase": "Succeeded", "startTime": start, "containerStatuses": [container]}))
}

#[test]
fn a_finished_pod_runs_for_as_long_as_it_did_and_one_that_never_starts_has_no_wait() {
    let other_team = set(finished("b", 1000, 5), "metadata.namespace", "other");
    let objects = [node("only", 1), finished("a", 1000, 10), other_team, finished("huge", 9000, 1)];
    let answer = Desk::new().with_objects("in.json", &objects).json("--replay in.json");
    let waits = Vec::from_iter(items(&answer["pods"]).iter().map(|pod| pod["waitSeconds"].as_f64()));
    assert_eq!(waits, [Some(0.0), Some(600.0), None]);
    let replay = &answer["summary"]["replay"];
    assert_eq!(
        replay["waits"],
        json!({"started": 2, "neverStarted": 1, "median": 600.0, "p95": null, "longest": 600.0})
    );
    let teams = Vec::from_iter(items(&replay["teams"]).iter().map(|team| (&team["name"], &team["waits"]["longest"])));
    assert_eq!(teams, [(&json!("default"), &json!(0.0)), (&json!("other"), &json!(600.0))]);
}

#[test]
fn no_plugin_learns_how_a_replayed_pod_fared() {
    let expression =
        "size(pod.metadata.annotations) == 0 && !has(pod.status.startTime) && !has(pod.status.containerStatuses)";
    let args = json!({"guestConfig": {"filter": [{"expression": expression}]}});
    let config = berth_tests::config(&[("rules", &dist("plugins/rules.wasm"), args)]);
    let desk = Desk::new().with_objects("in.json", &[node("only", 1), finished("a", 1000, 10)]);
    assert_eq!(desk.with("config.json", config.to_string()).placed("--replay --config config.json in.json"), "a=only");
}

#[test]
fn a_pod_that_is_retried_in_vain_keeps_its_place_before_its_equals() {
    let pods = ["a", "b", "c", "d"].map(|name| finished(name, 1000, 1));
    let answer =
        Desk::new().with_objects("in.json", &[&[node("only", 1)][..], &pods].concat()).json("--replay in.json");
    let waits = Vec::from_iter(items(&answer["pods"]).iter().map(|pod| &pod["waitSeconds"]));
    assert_eq!(waits, [0.0, 60.0, 120.0, 180.0]);
}
