use berth_default_plugins::InterPodAffinity;
use berth_sdk::Code::{Unschedulable, UnschedulableAndUnresolvable as Unresolvable};

use crate::*;

const AFFINITY: &str = "podAffinity";
const ANTI_AFFINITY: &str = "podAntiAffinity";

fn cluster(args: Json, objects: impl IntoIterator<Item = Json>) -> Harness<InterPodAffinity> {
    harness(args, zoned_nodes().into_iter().chain(objects))
}

fn term(app: &str) -> Json {
    json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": app}}})
}

fn web() -> Json {
    pod("web", "web", json!({}))
}

fn requiring(pod: Json, kind: &str, terms: &[Json]) -> Json {
    with(pod, &["spec", "affinity", kind, REQUIRED], terms)
}

fn preferring(pod: Json, kind: &str, weight: i32, term: Json) -> Json {
    with(pod, &["spec", "affinity", kind, PREFERRED], json!([{"weight": weight, "podAffinityTerm": term}]))
}

fn in_namespace(pod: Json, namespace: &str) -> Json {
    with(pod, &["metadata", "namespace"], namespace)
}

#[test]
fn each_kind_of_rule_has_its_own_verdict() {
    let db = requiring(bound("db", "db", "a1"), ANTI_AFFINITY, &[term("web")]);
    // A terminating pod still counts.
    let mut harness = cluster(json!({}), [with(db, &["metadata", "deletionTimestamp"], "2025-01-01T00:00:00Z")]);
    for (pod, code, reason) in [
        (requiring(web(), AFFINITY, &[term("cache")]), Unresolvable, "node(s) didn't match pod affinity rules"),
        (requiring(web(), ANTI_AFFINITY, &[term("db")]), Unschedulable, "node(s) didn't match pod anti-affinity rules"),
        (web(), Unschedulable, "node(s) didn't satisfy existing pods anti-affinity rules"),
    ] {
        assert_eq!(verdict(harness.attempt(&pod).status("a2")), (code, reason));
    }
    assert_eq!(harness.attempt(&web()).feasible(), ["b1", "bare"]);
}

#[test]
fn the_first_pod_with_affinity_to_its_like_may_go_to_any_domain() {
    let (pod, first) = (requiring(web(), AFFINITY, &[term("web")]), bound("first", "web", "b1"));
    let mut harness = cluster(json!({}), [bound("zoneless", "web", "bare")]);
    assert_eq!(harness.attempt(&pod).feasible(), ["a1", "a2", "b1"]);
    harness.apply(&first);
    let attempt = harness.attempt(&pod);
    assert_eq!(attempt.feasible(), ["b1"]);
    assert_eq!(harness.dry_run(&attempt, "b1", &[], &[&first]), Status::SUCCESS);
}

#[test]
fn one_pod_must_match_every_affinity_term() {
    let fast = json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"disk": "fast"}}});
    let label = |pod| with(pod, &["metadata", "labels", "disk"], "fast");
    let both = label(bound("both", "db", "b1"));
    let mut harness = cluster(json!({}), [bound("x", "db", "a1"), label(bound("y", "cache", "a1")), both.clone()]);
    let attempt = harness.attempt(&requiring(web(), AFFINITY, &[term("db"), fast]));
    assert_eq!(attempt.feasible(), ["b1"]);
    assert_eq!(harness.dry_run(&attempt, "b1", &[], &[&both]).code(), Unresolvable);
}

#[test]
fn terms_cover_their_own_named_and_selected_namespaces() {
    let namespaces = ["default", "data"]
        .map(|name| json!({"kind": "Namespace", "metadata": {"name": name, "labels": {"team": "ours"}}}));
    let not_ours = json!({"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["ours"]}]});
    let by_name = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["data", "default"]});
    // Whether the term counts when the pod being placed has it, and when the other pod has it.
    for (field, value, expected) in [
        ("namespaces", json!([]), [false, false]),
        ("namespaces", json!(["data"]), [true, false]),
        ("namespaceSelector", json!({}), [true, true]),
        ("namespaceSelector", json!({"matchLabels": {"team": "ours"}}), [true, true]),
        ("namespaceSelector", json!({"matchLabels": {"team": "theirs"}}), [false, false]),
        ("namespaceSelector", json!({"matchExpressions": [by_name]}), [true, true]),
        ("namespaceSelector", not_ours, [true, false]),
    ] {
        let avoiding = |pod, app| requiring(pod, ANTI_AFFINITY, &[with(term(app), &[field], value.clone())]);
        let db = in_namespace(bound("db", "db", "a1"), "data");
        let counts = [(avoiding(web(), "db"), db.clone()), (web(), avoiding(db, "web"))].map(|(pod, other)| {
            let mut harness = cluster(json!({}), namespaces.iter().cloned().chain([other]));
            !harness.attempt(&pod).status("a2").is_success()
        });
        assert_eq!(counts, expected, "{field}: {value}");
    }
}

#[test]
fn label_keys_narrow_a_term_to_the_same_or_other_versions() {
    let versioned = |pod, version| with(pod, &["metadata", "labels", "version"], version);
    let pods = [versioned(bound("old", "web", "a1"), "1"), versioned(bound("new", "web", "b1"), "2")];
    let mut harness = cluster(json!({}), pods);
    for (field, feasible) in [("matchLabelKeys", &["b1"][..]), ("mismatchLabelKeys", &["a1", "a2"])] {
        let pod = requiring(versioned(web(), "2"), AFFINITY, &[with(term("web"), &[field], json!(["version"]))]);
        assert_eq!(harness.attempt(&pod).feasible(), feasible);
    }
}

#[test]
fn a_nominated_pod_brings_its_anti_affinity_into_a_dry_run() {
    let nominee = requiring(pod("db", "db", json!({})), ANTI_AFFINITY, &[with(term("web"), &["topologyKey"], HOST)]);
    let mut harness = cluster(json!({}), [nominee.clone()]);
    let attempt = harness.attempt(&requiring(web(), ANTI_AFFINITY, &[term("web")]));
    assert_eq!(harness.dry_run(&attempt, "a1", &[&nominee], &[]).code(), Unschedulable);
    assert_eq!(harness.dry_run(&attempt, "a1", &[], &[]), Status::SUCCESS);
}

#[test]
fn args_weigh_or_ignore_the_terms_of_existing_pods() {
    let pods = [
        requiring(bound("x", "db", "a1"), AFFINITY, &[term("web")]),
        preferring(bound("y", "db", "b1"), AFFINITY, 10, term("web")),
    ];
    let ignoring = json!({"ignorePreferredTermsOfExistingPods": true});
    for (args, pod, scores) in [
        (json!({}), web(), Some([10, 10, 100, 0])),
        (json!({"hardPodAffinityWeight": 0}), web(), Some([0, 0, 100, 0])),
        (json!({"hardPodAffinityWeight": 40}), web(), Some([100, 100, 25, 0])),
        (json!({}), pod("cache", "cache", json!({})), None),
        (ignoring.clone(), web(), None),
        (ignoring, preferring(web(), ANTI_AFFINITY, 10, term("db")), Some([0, 0, 100, 100])),
    ] {
        assert_eq!(zoned_scores(&cluster(args.clone(), pods.clone()).attempt(&pod)), scores, "{args}");
    }
}
