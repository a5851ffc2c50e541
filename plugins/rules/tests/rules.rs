//! The plugin in the SDK's harness.

use berth_sdk::testing::Harness;
use berth_sdk::{Events, Interests, Kind, Plugin};
use rules::Rules;
use serde_json::{Value, json};

fn node(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})
}

fn pod(name: &str, labels: Value) -> Value {
    let container = json!({"name": "app", "image": "app:1", "resources": {"requests": {"cpu": 2, "memory": "1Gi"}}});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": labels},
        "spec": {"containers": [container]},
    })
}

/// The nodes `red` and `blue`, and `bare`, which has no labels.
fn cluster(config: Value) -> Harness<Rules> {
    let mut harness = Harness::new(&config).unwrap();
    harness.apply(&node("red", json!({"team": "red", "price": "20"})));
    harness.apply(&node("blue", json!({"team": "blue", "price": "140"})));
    harness.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "bare"}}));
    harness
}

fn filter(expression: &str) -> Value {
    json!({"filter": [{"expression": expression}]})
}

fn feasible(harness: &mut Harness<Rules>, labels: Value) -> String {
    harness.attempt(&pod("web", labels)).feasible().join(" ")
}

fn refusal(config: Value) -> String {
    Harness::<Rules>::new(&config).err().unwrap()
}

#[test]
fn a_fault_in_the_config_names_the_rule_and_the_position() {
    let cases = [
        ("node.metadata.name ==", "1:22: "),
        ("nod.metadata.name == 'a'", "1:1: undeclared reference to 'nod'"),
        ("true &&\n node.metadata.lables['a'] == 'b'", "2:15: undefined field 'lables'"),
        ("has(pod.spec.nodeSelectr)", "undefined field 'nodeSelectr'"),
        ("pod.?spek.hasValue()", "undefined field 'spek'"),
        ("pod.spec.containers[0].imag == 'a'", "undefined field 'imag'"),
        ("node.spec.?taints.orValue([]).all(t, t.kye == 'a')", "undefined field 'kye'"),
        ("cel.bind(s, node.status, s.alocatable.cpu == '1')", "undefined field 'alocatable'"),
        ("node.metadata.labels[?'team'] != 'a'", "cannot compare optional with string; take"),
        ("nodePods.all(p, true == p.metadata.labels.quiet)", "cannot compare bool with string"),
        ("node.metadata.name.startWith('a')", "undeclared reference to 'startWith'"),
    ];
    for (expression, fault) in cases {
        let error = refusal(json!({"filter": [{"expression": "true"}, {"expression": expression}]}));
        assert!(error.starts_with("filter[1].expression: ") && error.contains(fault), "{error}");
    }
    assert!(refusal(json!({"score": [{"expression": "1 +"}]})).starts_with("score[0].expression: 1:"));
    assert!(refusal(json!({"filters": []})).contains("unknown field `filters`"));
}

#[test]
fn expressions_see_objects_as_in_json() {
    let cases = [
        ("node.metadata.labels.team == 'red'", "red"),
        ("node.metadata.labels[?'team'].orValue('') != 'red'", "bare blue"),
        ("!('team' in node.metadata.labels) && size(node.metadata.annotations) == 0", "bare"),
        ("node.metadata.labels.exists(key, key.startsWith('pri'))", "blue red"),
        ("node.metadata.labels[pod.metadata.labels.key] == 'blue'", "blue"),
        ("!has(node.spec.taints) && !has(dyn(node.spec).newField)", "bare blue red"),
        ("pod.spec.?volumes.orValue([]).all(v, has(v.emptyDir))", "bare blue red"),
        ("pod.spec.containers.exists(c, c.name + node.metadata.name == 'appred')", "red"),
        ("pod.spec.containers.map(c, c.name + node.metadata.name) == ['appblue']", "blue"),
        ("quantity(pod.spec.containers[0].resources.requests.cpu) == quantity('2000m')", "bare blue red"),
        ("quantity(node.metadata.labels.price).isLessThan(quantity('0.1k'))", "red"),
        ("pod.metadata.labels.missing == 'a' || node.metadata.name == 'red'", "red"),
    ];
    for (expression, nodes) in cases {
        assert_eq!(feasible(&mut cluster(filter(expression)), json!({"key": "team"})), nodes, "{expression}");
    }
}

#[test]
fn an_error_rejects_only_its_node() {
    let rule = json!({"expression": "node.metadata.labels.team == 'red'", "message": "not red"});
    let attempt = cluster(json!({"filter": [rule]})).attempt(&pod("web", json!({})));
    assert_eq!(attempt.feasible(), ["red"]);
    assert_eq!(attempt.status("blue").reason(), "not red");
    assert_eq!(attempt.status("bare").reason(), "not red (filter[0]: no such key: team)");

    let attempt = cluster(filter("node.metadata.name")).attempt(&pod("web", json!({})));
    assert!(attempt.status("red").reason().ends_with("must evaluate to bool, not string)"));
}

#[test]
fn scores_are_clamped_and_then_averaged_by_weight() {
    let price = json!({"expression": "100 - int(node.metadata.labels.price)", "weight": 3});
    let attempt = cluster(json!({"score": [price, {"expression": "250.5"}]})).attempt(&pod("web", json!({})));
    assert_eq!([attempt.score("red"), attempt.score("blue")], [Some(85), Some(25)]);
    assert_eq!(attempt.status("bare").reason(), "node(s) could not be scored (score[0]: no such key: price)");
}

#[test]
fn kept_answers_follow_the_pod_and_the_node() {
    let mut harness = cluster(filter("node.metadata.annotations[?'team'] == pod.metadata.labels[?'team']"));
    // Enough versions for the classes and the questions to be dropped on the way.
    for version in 0..300 {
        let team = json!({"team": format!("team-{version}")});
        assert_eq!(feasible(&mut harness, team.clone()), "");
        let mut annotated = node("red", json!({}));
        annotated["metadata"]["annotations"] = team.clone();
        harness.apply(&annotated);
        assert_eq!(feasible(&mut harness, team), "red");
        assert_eq!(feasible(&mut harness, json!({})), "bare blue");
    }
}

#[test]
fn kept_answers_follow_the_time() {
    let mut harness = cluster(filter("now < timestamp('1970-01-01T00:01:00Z')"));
    harness.set_time(59_999);
    let before = harness.signature(&pod("web", json!({})));
    assert_eq!(feasible(&mut harness, json!({})), "bare blue red");
    harness.set_time(60_000);
    assert_eq!(feasible(&mut harness, json!({})), "");
    assert_ne!(harness.signature(&pod("web", json!({}))), before);
}

#[test]
fn pods_are_equal_if_they_agree_in_what_the_rules_read() {
    let mut harness = cluster(filter("node.metadata.labels.team == pod.metadata.labels.team"));
    let red = harness.signature(&pod("one", json!({"team": "red"}))).unwrap();
    assert_eq!(harness.signature(&pod("two", json!({"team": "red", "app": "web"}))).unwrap(), red);
    assert_ne!(harness.signature(&pod("one", json!({"team": "blue"}))).unwrap(), red);
}

fn neighbour(name: &str, node: &str, labels: Value) -> Value {
    let mut pod = pod(name, labels);
    pod["spec"]["nodeName"] = node.into();
    pod
}

#[test]
fn however_a_rule_goes_through_the_pods_it_sees_their_fields() {
    for expression in [
        "nodePods.exists(p, 'noisy' in p.metadata.labels)",
        "!nodePods.all(i, p, !('noisy' in p.metadata.labels))",
        "size(nodePods.filter(p, p.metadata.name != 'quiet')) == 2",
        "nodePods.filter(p, p.metadata.name != 'quiet').filter(q, q.spec.containers[0].image == 'app:1').size() == 2",
        "nodePods.filter(p, p.metadata.name == 'loud').exists(q, q.metadata.labels.noisy == 'very')",
        "'very' in nodePods.map(p, p.metadata.labels[?'noisy'].orValue(''))",
        "cel.bind(all, nodePods, all.size() > 0 && all.exists(p, has(p.metadata.labels.noisy)))",
        "cel.bind(loud, nodePods.filter(p, p.metadata.name == 'loud'), loud != [] && loud[0].metadata.labels.noisy == 'very')",
        "nodePods.map(p, p).exists(p, 'noisy' in p.metadata.labels)",
        "nodePods.exists(p, nodePods.exists(q, p.metadata.name != q.metadata.name && 'noisy' in q.metadata.labels))",
        "nodePods.size() == 3",
    ] {
        let mut harness = cluster(filter(expression));
        harness.apply(&neighbour("quiet", "red", json!({})));
        harness.apply(&neighbour("loud", "red", json!({"noisy": "very"})));
        harness.apply(&neighbour("other", "red", json!({})));
        harness.apply(&neighbour("alone", "blue", json!({})));
        assert_eq!(feasible(&mut harness, json!({})), "red", "{expression}");
    }
    assert!(refusal(filter("nodePods.exists(p, p.metadata.nmae == '')")).contains("undefined field 'nmae'"));
}

#[test]
fn a_rule_about_the_namespace_waits_until_that_is_known() {
    let mut harness = cluster(filter("node.metadata.name == namespaceObject.metadata.labels.node"));
    assert_eq!(harness.attempt(&pod("web", json!({}))).status("red").reason(), "the pod's Namespace is not known yet");
    for node in ["red", "blue"] {
        let metadata = json!({"name": "default", "labels": {"node": node}});
        harness.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        assert_eq!(feasible(&mut harness, json!({})), node);
    }
}

#[test]
fn pods_and_namespaces_are_kept_only_for_a_rule_that_mentions_them() {
    let interests = |expression| Rules::new(serde_json::from_value(filter(expression)).unwrap()).unwrap().interests();
    let placed_pods = Events::POD_PLACED | Events::POD_CHANGED | Events::POD_REMOVED;
    let without_namespaces = Interests::all().without_kind(Kind::new("v1", "Namespace", "namespaces"));
    assert_eq!(interests("has(node.spec)"), without_namespaces.without_kind(Kind::POD).without_events(placed_pods));
    assert_eq!(interests("has(namespaceObject.spec) && nodePods == []"), Interests::all().counting_pods());
}
