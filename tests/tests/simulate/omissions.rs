//! What an answer must not keep quiet about.

use berth_tests::objects::{node, pod};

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
fn an_operators_pod_group_is_missed_only_where_gangs_are_formed() {
    let spec = json!({"pytorchReplicaSpecs": {"Worker": {"template": {"spec": pod("any", 100)["spec"]}}}});
    let job =
        json!({"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "train"}, "spec": spec});
    let config = berth_tests::config(&[("gang", &dist("plugins/gang.wasm"), json!({}))]);
    let desk = Desk::new().with_objects("in.json", &[node("only", 4), job]).with("config.json", config.to_string());
    assert!(!desk.out("in.json").contains("PodGroup"));
    assert!(desk.out("--config config.json in.json").contains("any PodGroup that its operator would create"));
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
