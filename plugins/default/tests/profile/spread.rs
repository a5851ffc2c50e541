use berth_default_plugins::PodTopologySpread;
use berth_sdk::Code::{Unschedulable, UnschedulableAndUnresolvable as Unresolvable};

use crate::*;

fn cluster(args: Json, objects: impl IntoIterator<Item = Json>) -> Harness<PodTopologySpread> {
    harness(args, zoned_nodes().into_iter().chain(objects))
}

/// A `web` pod that must spread over zones, with some fields of the constraint changed.
fn spreading(changes: Json) -> Json {
    let mut constraint = json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}}});
    constraint.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    pod("web", "web", json!({"topologySpreadConstraints": [constraint]}))
}

fn selecting(api_version: &str, kind: &str, selector: Json) -> Json {
    let metadata = json!({"name": "web", "namespace": "default"});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": {"selector": selector}})
}

#[test]
fn a_full_domain_is_resolvable_and_a_missing_label_is_not() {
    let attempt = cluster(json!({}), [bound("x", "web", "a1")]).attempt(&spreading(json!({})));
    let reason = "node(s) didn't match pod topology spread constraints";
    assert_eq!(attempt.feasible(), ["b1"]);
    assert_eq!(verdict(attempt.status("a2")), (Unschedulable, reason));
    assert_eq!(verdict(attempt.status("bare")), (Unresolvable, &*format!("{reason} (missing required label)")));
}

#[test]
fn with_too_few_domains_the_emptiest_counts_as_empty() {
    let mut harness = cluster(json!({}), [bound("x", "web", "a1"), bound("y", "web", "b1")]);
    assert_eq!(harness.attempt(&spreading(json!({"minDomains": 2}))).feasible(), ["a1", "a2", "b1"]);
    assert!(harness.attempt(&spreading(json!({"minDomains": 3}))).feasible().is_empty());
}

#[test]
fn terminating_finished_foreign_and_stranded_pods_do_not_count() {
    let pods = [
        with(bound("leaving", "web", "a1"), &["metadata", "deletionTimestamp"], "2025-01-01T00:00:00Z"),
        with(bound("done", "web", "a1"), &["status", "phase"], "Succeeded"),
        with(bound("foreign", "web", "a1"), &["metadata", "namespace"], "other"),
        bound("stranded", "web", "gone"),
    ];
    assert_eq!(cluster(json!({}), pods).attempt(&spreading(json!({}))).feasible(), ["a1", "a2", "b1"]);
}

#[test]
fn selectors_of_every_form_find_their_pods() {
    let old = with(bound("old", "web", "a1"), &["metadata", "labels", "version"], "1");
    let mut harness = cluster(json!({}), [old]);
    let expression = |requirement| json!({"labelSelector": {"matchExpressions": [requirement]}});
    for (changes, counts) in [
        (json!({"matchLabelKeys": ["version"]}), false),
        (json!({"matchLabelKeys": ["absent"]}), true),
        (json!({"labelSelector": {}}), true),
        (json!({"labelSelector": null}), false),
        (expression(json!({"key": "version", "operator": "Exists"})), true),
        (expression(json!({"key": "version", "operator": "In", "values": ["2", "1"]})), true),
    ] {
        let pod = with(spreading(changes.clone()), &["metadata", "labels", "version"], "2");
        assert_eq!(!harness.attempt(&pod).status("a1").is_success(), counts, "{changes}");
    }
}

#[test]
fn inclusion_policies_decide_which_domains_take_part() {
    let tainted =
        with(node("b1", json!({ZONE: "b"})), &["spec", "taints"], json!([{"key": "k", "effect": "NoSchedule"}]));
    let mut harness = cluster(json!({}), [tainted, bound("x", "web", "a1")]);
    for (policies, selector, fits) in [
        (json!({}), json!({ZONE: "a"}), true),
        (json!({"nodeAffinityPolicy": "Ignore"}), json!({ZONE: "a"}), false),
        (json!({}), json!({}), false),
        (json!({"nodeTaintsPolicy": "Honor"}), json!({}), true),
        // The pod on `a1` does not count either, so zone `a` stays within the skew.
        (json!({"minDomains": 2}), json!({HOST: "a2"}), true),
    ] {
        let pod = with(spreading(policies), &["spec", "nodeSelector"], selector);
        assert_eq!(harness.attempt(&pod).status("a2").is_success(), fits, "{pod}");
    }
}

#[test]
fn domains_follow_the_nodes() {
    let mut harness = cluster(json!({}), [bound("x", "web", "a1")]);
    assert_eq!(harness.attempt(&spreading(json!({}))).feasible(), ["b1"]);
    harness.apply(&node("a2", json!({ZONE: "b"})));
    assert_eq!(harness.attempt(&spreading(json!({}))).feasible(), ["a2", "b1"]);
    harness.delete(&node("a1", json!({})));
    harness.apply(&node("c1", json!({ZONE: "a"})));
    assert_eq!(harness.attempt(&spreading(json!({}))).feasible(), ["a2", "b1", "c1"]);
}

#[test]
fn a_dry_run_moves_the_minimum_and_leaves_the_cycle_alone() {
    let (x, nominee) = (bound("x", "web", "a1"), pod("nominee", "web", json!({})));
    let second = pod("second", "web", json!({}));
    let mut harness = cluster(json!({}), [x.clone(), nominee.clone(), second.clone()]);
    let attempt = harness.attempt(&spreading(json!({})));
    assert_eq!(harness.dry_run(&attempt, "a1", &[], &[&x]), Status::SUCCESS);
    assert_eq!(harness.dry_run(&attempt, "a1", &[], &[]).code(), Unschedulable);
    assert_eq!(harness.dry_run(&attempt, "b1", &[&nominee], &[]), Status::SUCCESS);
    assert_eq!(harness.dry_run(&attempt, "b1", &[&nominee, &second], &[]).code(), Unschedulable);
}

#[test]
fn the_system_defaults_spread_the_pods_of_a_service_or_controller() {
    let labels = json!({"app": "web"});
    let expressions = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["web", "web"]}]});
    for object in [
        selecting("v1", "Service", labels.clone()),
        selecting("v1", "ReplicationController", labels.clone()),
        selecting("apps/v1", "ReplicaSet", json!({"matchLabels": labels})),
        selecting("apps/v1", "StatefulSet", expressions),
    ] {
        let owner =
            json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": "web", "controller": true});
        let pod = with(pod("web", "web", json!({})), &["metadata", "ownerReferences"], json!([owner]));
        let mut harness = cluster(json!({}), [bound("x", "web", "a1"), bound("y", "db", "b1")]);
        assert_eq!(zoned_scores(&harness.attempt(&pod)), None);
        harness.apply(&object);
        // Before normalising: 6 + ln 6 + ln 5, 6 + ln 5, 6, and 2 for the node with no zone.
        assert_eq!(zoned_scores(&harness.attempt(&pod)), Some([22, 33, 55, 100]), "{object}");
    }
}

#[test]
fn listed_defaults_filter_and_score_only_pods_without_constraints() {
    let objects = [bound("x", "web", "a1"), selecting("v1", "Service", json!({"app": "web"}))];
    let list = |when| {
        let constraints = json!([{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": when}]);
        cluster(json!({"defaultingType": "List", "defaultConstraints": constraints}), objects.clone())
    };
    let web = pod("web", "web", json!({}));
    assert_eq!(list("DoNotSchedule").attempt(&web).feasible(), ["b1"]);
    assert_eq!(list("DoNotSchedule").attempt(&pod("db", "db", json!({}))).feasible().len(), 4);
    let relaxed = spreading(json!({"whenUnsatisfiable": "ScheduleAnyway"}));
    assert_eq!(list("DoNotSchedule").attempt(&relaxed).feasible().len(), 4);
    assert_eq!(zoned_scores(&list("ScheduleAnyway").attempt(&web)), Some([0, 0, 100, 0]));
    assert_eq!(zoned_scores(&cluster(json!({"defaultingType": "List"}), objects.clone()).attempt(&web)), None);
}

#[test]
fn hostname_scores_go_by_node_even_where_the_label_repeats() {
    let twin = with(node("a2", json!({})), &["metadata", "labels", HOST], "a1");
    let pod = spreading(json!({"topologyKey": HOST, "whenUnsatisfiable": "ScheduleAnyway"}));
    let attempt = cluster(json!({}), [twin, bound("x", "web", "a1")]).attempt(&pod);
    assert_eq!(zoned_scores(&attempt), Some([0, 100, 100, 100]));
}
