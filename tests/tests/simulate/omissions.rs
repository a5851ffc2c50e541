//! What an answer must not keep quiet about.

use berth_tests::objects::{node, pod, set};

use crate::*;

#[test]
fn a_workload_that_makes_no_pods_is_named_and_fails_the_run() {
    let spec = json!({"workers": {"count": 3, "template": {"spec": pod("any", 100)["spec"]}}});
    let unknown = json!({"apiVersion": "example.com/v1", "kind": "Farm", "metadata": {"name": "render"}, "spec": spec});
    let desk = Desk::new().with_objects("in.json", &[node("only", 4), unknown]);
    let ran = desk.run("--fail-on-unplaced in.json");
    assert!(ran.status == Some(3) && ran.out.contains("Farm") && ran.out.contains("render"), "{ran:?}");
    assert_eq!(items(&desk.json("in.json")["summary"]["workloadsWithoutPods"]).len(), 1);
}

#[test]
fn the_summary_counts_evicted_pods() {
    let running = |name| set(pod(name, 2000), "spec.nodeName", "only");
    let objects = [node("only", 4), running("a"), running("b"), set(pod("urgent", 4000), "spec.priority", 9)];
    let desk = Desk::new().with_objects("in.json", &objects);
    assert_eq!(desk.json("in.json")["summary"]["evicted"], 2);
    assert!(desk.out("in.json").contains("2 evicted"), "{}", desk.out("in.json"));
}

#[test]
fn a_reason_with_a_comma_stays_whole() {
    let message = "too old, or too slow";
    let args = json!({"guestConfig": {"filter": [{"expression": "false", "message": message}]}});
    let config = berth_tests::config(&[("rules", &dist("plugins/rules.wasm"), args)]);
    let desk = Desk::new().with_objects("in.json", &[node("only", 4), pod("web", 100)]);
    let answer = desk.with("config.json", config.to_string()).json("--config config.json in.json");
    assert_eq!(answer["summary"]["reasons"], json!([{"reason": message, "pods": 1}]));
}
