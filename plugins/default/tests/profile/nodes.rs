//! The plugins that look at one node, or at the pod alone.

use berth_default_plugins::*;
use berth_sdk::Code::{Unschedulable, UnschedulableAndUnresolvable as Unresolvable};
use berth_sdk::Hook;

use crate::*;

fn web(spec: Json) -> Json {
    pod("web", "web", spec)
}

fn required(terms: Json) -> Json {
    web(json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}))
}

fn expression(key: &str, operator: &str, values: &[&str]) -> Json {
    json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
}

#[test]
fn gates_keep_a_pod_out_of_the_queue() {
    let mut harness = harness::<SchedulingGates>(json!({}), []);
    let gated = harness.attempt(&web(json!({"schedulingGates": [{"name": "quota"}, {"name": "review"}]})));
    let status = harness.run(&gated, Hook::PreEnqueue, "");
    assert_eq!(verdict(&status), (Unresolvable, "waiting for scheduling gates: [quota review]"));
    let free = harness.attempt(&web(json!({})));
    assert_eq!(harness.run(&free, Hook::PreEnqueue, ""), Status::SUCCESS);
}

#[test]
fn the_queue_is_ordered_by_priority_then_age() {
    let mut harness = harness::<PrioritySort>(json!({}), []);
    let keys = [(i32::MAX, 9), (0, 1), (0, 2), (i32::MIN, 0)].map(|(priority, time)| {
        harness.set_time(time);
        let attempt = harness.attempt(&web(json!({"priority": priority})));
        harness.sort_key(&attempt)
    });
    assert!(keys.is_sorted_by(|a, b| a < b));
}

#[test]
fn the_default_binder_takes_every_pod() {
    let mut harness = harness::<DefaultBinder>(json!({}), zoned_nodes());
    let attempt = harness.attempt(&web(json!({})));
    assert_eq!(harness.run(&attempt, Hook::Bind, "a1"), Status::SUCCESS);
}

#[test]
fn a_node_name_rules_the_other_nodes_out() {
    let attempt = harness::<NodeName>(json!({}), zoned_nodes()).attempt(&web(json!({"nodeName": "a2"})));
    assert_eq!(attempt.feasible(), ["a2"]);
    assert_eq!(verdict(attempt.status("a1")), (Unresolvable, "node(s) didn't match the requested node name"));
}

#[test]
fn a_new_cordon_stops_pods_that_do_not_tolerate_it() {
    let mut harness = harness::<NodeUnschedulable>(json!({}), [node("a", json!({}))]);
    assert_eq!(harness.attempt(&web(json!({}))).feasible(), ["a"]);
    harness.apply(&with(node("a", json!({})), &["spec", "unschedulable"], true));
    assert_eq!(verdict(harness.attempt(&web(json!({}))).status("a")), (Unresolvable, "node(s) were unschedulable"));
    let toleration = json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"});
    assert_eq!(harness.attempt(&web(json!({"tolerations": [toleration]}))).feasible(), ["a"]);
}

#[test]
fn a_changed_taint_takes_effect_at_once() {
    let tainted = |value| {
        with(node("a", json!({})), &["spec", "taints"], json!([{"key": "team", "value": value, "effect": "NoExecute"}]))
    };
    let pod = web(json!({"tolerations": [{"key": "team", "value": "ours"}]}));
    let mut harness = harness::<TaintToleration>(json!({}), [tainted("ours")]);
    assert_eq!(harness.attempt(&pod).score("a"), Some(100));
    harness.apply(&tainted("theirs"));
    assert_eq!(verdict(harness.attempt(&pod).status("a")), (Unresolvable, "node(s) had untolerated taint(s)"));
}

#[test]
fn ports_conflict_by_number_protocol_and_overlapping_address() {
    let spec =
        |ip, protocol| json!({"containers": [{"ports": [{"hostPort": 80, "hostIP": ip, "protocol": protocol}]}]});
    let holder = with(pod("holder", "web", spec("10.0.0.1", "TCP")), &["spec", "nodeName"], "a");
    let mut harness = harness::<NodePorts>(json!({}), [node("a", json!({})), holder.clone()]);
    for (ip, protocol, fits) in [("10.0.0.1", "", false), ("10.0.0.2", "", true), ("", "UDP", true)] {
        assert_eq!(harness.attempt(&web(spec(ip, protocol))).status("a").is_success(), fits, "{ip} {protocol}");
    }
    let attempt = harness.attempt(&web(spec("", "")));
    let reason = "node(s) didn't have free ports for the requested pod ports";
    assert_eq!(verdict(attempt.status("a")), (Unschedulable, reason));
    assert_eq!(harness.dry_run(&attempt, "a", &[], &[&holder]), Status::SUCCESS);
}

#[test]
fn terms_that_all_name_nodes_limit_the_search() {
    let named = |operator, names: &[&str]| {
        let field = |name| json!({"key": "metadata.name", "operator": operator, "values": [name]});
        json!({"matchFields": Json::from_iter(names.iter().map(field))})
    };
    let mut harness = harness::<NodeAffinity>(json!({}), zoned_nodes());
    assert_eq!(harness.attempt(&required(json!([named("In", &["a1"]), named("In", &["gone"])]))).feasible(), ["a1"]);
    assert_eq!(harness.take_requests(), [["NodeName", "a1"], ["NodeName", "gone"]]);

    let attempt = harness.attempt(&required(json!([named("In", &["a1"]), named("NotIn", &["a1", "a2"])])));
    assert_eq!(attempt.feasible(), ["a1", "b1", "bare"]);
    assert!(harness.take_requests().is_empty());

    let attempt = harness.attempt(&required(json!([named("In", &["a1", "a2"])])));
    assert_eq!(verdict(attempt.status("a1")), (Unresolvable, "pod affinity terms conflict"));
}

#[test]
fn empty_and_invalid_terms_match_no_node() {
    let mut harness = harness::<NodeAffinity>(json!({}), zoned_nodes());
    assert!(harness.attempt(&required(json!([]))).feasible().is_empty());
    let terms = json!([{}, expression(ZONE, "NotIn", &[]), expression(ZONE, "DoesNotExist", &[])]);
    assert_eq!(harness.attempt(&required(terms)).feasible(), ["bare"]);
}

#[test]
fn added_affinity_filters_and_scores_beside_the_pods_own() {
    let prefer = |weight, host| json!([{"weight": weight, "preference": expression(HOST, "In", &[host])}]);
    let added =
        json!({REQUIRED: {"nodeSelectorTerms": [expression(ZONE, "Exists", &[])]}, PREFERRED: prefer(10, "a1")});
    let mut harness = harness::<NodeAffinity>(json!({"addedAffinity": added}), zoned_nodes());
    assert_eq!(harness.attempt(&web(json!({}))).feasible(), ["a1", "a2", "b1"]);

    let affinity = json!({"nodeAffinity": {PREFERRED: prefer(30, "a2")}});
    let attempt = harness.attempt(&web(json!({"nodeSelector": {ZONE: "a"}, "affinity": affinity})));
    assert_eq!([attempt.score("a1"), attempt.score("a2")], [Some(33), Some(100)]);
    assert_eq!(verdict(attempt.status("b1")), (Unresolvable, "node(s) didn't match Pod's node affinity/selector"));
    assert_eq!(attempt.status("bare").reason(), "node(s) didn't match scheduler-enforced node affinity");
}
