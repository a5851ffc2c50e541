//! Plugins' say in a plan.

use berth_tests::objects::node;
use berth_tests::{config, dist, precompile};

use super::*;

fn plan_with(plugin: &str, args: Value, objects: &[Value], flags: &str) -> Value {
    let path = dist(plugin);
    precompile(&path);
    let config = config(&[("policy", &path, args)]);
    let desk = Desk::new().with_objects("in.json", objects).with("config.json", config.to_string());
    desk.json(&format!("in.json --config config.json {flags}"))
}

#[test]
fn a_plugin_forbids_a_move_or_makes_it_dearer() {
    for plugin in ["test-plugins/conformance.wasm", "test-plugins/conformance-go.wasm"] {
        let plan_for = |role: &str| {
            let cast = |pod: Value, role: &str| set(pod, "metadata.labels.role", role);
            let pair = [running("pair-0", 1000, "b"), running("pair-1", 1000, "b")];
            let objects = [node("a", 4), node("b", 4), cast(running("single", 2000, "a"), role)];
            let args = json!({"guestConfig": {"closed": "none"}, "timeout": "60s"});
            plan_with(plugin, args, &[&objects[..], &pair].concat(), "--consolidate")
        };
        assert_eq!(moves(&plan_for("plain")), "single>b", "{plugin}");
        assert_eq!(moves(&plan_for("dear")), "pair-0>a pair-1>a", "{plugin}");
        assert_eq!(why_kept(&plan_for("rooted"), "a"), "a pod is kept by plugin policy: it is rooted", "{plugin}");
    }
}

#[test]
fn a_rule_about_a_node_s_pods_holds_at_each_step() {
    let mut objects = Vec::new();
    for name in ["a", "b", "c", "d"] {
        objects.extend([node(name, 4), running(&format!("web-{name}"), 100, name)]);
    }
    let args = json!({"guestConfig": {"filter": [{"expression": "size(nodePods) < 2"}]}});
    let report = plan_with("plugins/rules.wasm", args, &objects, "--consolidate");
    assert_eq!(items(&report["summary"]["nodesFreed"]).len(), 2);
    assert_ne!(report["moves"][0]["to"], report["moves"][1]["to"]);
}

#[test]
fn a_team_at_its_max_can_still_be_moved() {
    let quota = json!({
        "apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "ElasticQuota",
        "metadata": {"name": "share"}, "spec": {"max": {"cpu": "2"}},
    });
    let objects = [quota, node("a", 4), node("b", 4), anchor(1000, "a"), running("web", 1000, "b")];
    assert_eq!(
        moves(&plan_with("plugins/quota.wasm", json!({"grants": ["EvictAnyPriority"]}), &objects, "--consolidate")),
        "web>a"
    );
}

fn gang(size: u32) -> Value {
    json!({
        "apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup",
        "metadata": {"name": "ring"}, "spec": {"minMember": size},
    })
}

fn in_one_rack(mut pod: Value) -> Value {
    pod["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] = "ring".into();
    pod["metadata"]["annotations"]["kueue.x-k8s.io/podset-required-topology"] = "rack".into();
    pod
}

fn racks() -> Vec<Value> {
    ["a1", "a2", "b1", "b2"].map(|name| set(node(name, 4), "metadata.labels.rack", &name[..1])).into()
}

#[test]
fn room_is_made_for_a_whole_gang_in_the_cheapest_rack() {
    let mut objects = racks();
    objects.extend([running("web-0", 500, "a1"), running("web-1", 500, "a2"), running("web-2", 500, "b2")]);
    objects.extend([gang(2), in_one_rack(pod("ring-0", 4000)), in_one_rack(pod("ring-1", 4000))]);
    let report =
        plan_with("plugins/gang.wasm", json!({"guestConfig": {"topologyLevels": ["rack"]}}), &objects, "--make-room");
    assert_eq!(moves(&report), "web-2>a1");
    let mut nodes = Vec::from_iter(items(&report["pods"]).iter().map(|pod| pod["node"].as_str().unwrap()));
    nodes.sort_unstable();
    assert_eq!(nodes, ["b1", "b2"]);
}

#[test]
fn a_gang_that_must_share_a_rack_stays() {
    let mut objects = racks();
    objects.extend([gang(2), anchor(500, "b1")]);
    objects.extend([running("ring-0", 500, "a1"), running("ring-1", 500, "a2")].map(in_one_rack));
    let report =
        plan_with("plugins/gang.wasm", json!({"guestConfig": {"topologyLevels": ["rack"]}}), &objects, "--consolidate");
    assert_eq!(moves(&report), "");
    assert!(why_kept(&report, "a1").contains("close together"), "{report}");
}
