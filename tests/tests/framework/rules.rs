//! The `rules` plugin as a module.

use std::fs;

use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, Value, config, dist, json, precompile, wait_until};

use crate::support::{Simulation, Tier, set, start, wait_metric};

fn rules(guest_config: Value) -> Value {
    let plugin = dist("plugins/rules.wasm");
    precompile(&plugin);
    config(&[("rules", &plugin, json!({"guestConfig": guest_config, "timeout": "60s"}))])
}

pub fn only(expression: &str) -> Value {
    rules(json!({"filter": [{"expression": expression, "message": "node(s) broke the rule"}]}))
}

fn of_team(team: &str, object: Value) -> Value {
    set(object, "metadata.labels.team", team)
}

#[test]
fn rules_filter_and_score_in_both_tiers() {
    let config = rules(json!({
        "filter": [{"expression": "node.metadata.labels.team == pod.metadata.labels.team", "message": "other team"}],
        "score": [{"expression": "quantity(node.status.allocatable.cpu).isLessThan(quantity('10')) ? 100 : 0"}],
    }));
    let objects = [
        node("bare", 8),
        of_team("red", node("red-large", 64)),
        of_team("red", node("red-small", 8)),
        of_team("blue", node("blue-large", 64)),
        of_team("red", pod("red", 100)),
        of_team("blue", pod("blue", 100)),
        of_team("green", pod("green", 100)),
    ];
    for tier in [Tier::Interpreted, Tier::Compiled] {
        let simulation = Simulation::in_tier(tier, &config, &objects);
        assert_eq!([simulation.node("red"), simulation.node("blue")], ["red-small", "blue-large"]);
        simulation.assert_refused("green", "3 other team");
        simulation.assert_refused("green", "1 other team (filter[0]: no such key: team)");
    }
}

#[test]
fn a_reload_that_fails_keeps_the_old_rules() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    api.create_all(&[node("a", 4), node("b", 4)]);
    let shim = start(&plane, &only("node.metadata.name == 'b'"));
    let replace_rule = |expression| {
        let file = |name| shim.directory.path().join(name);
        fs::write(file("new"), set(only(expression), "podMaxBackoffSeconds", 1).to_string()).unwrap();
        fs::rename(file("new"), file("config.json")).unwrap();
    };
    assert_eq!(api.wait_bound(&api.create(&pod("first", 1000))), "b");

    replace_rule("node.metadata.nmae == 'a'");
    wait_until("the cause", || shim.log().contains("filter[0].expression: 1:14: undefined field 'nmae'"));
    assert_eq!(api.wait_bound(&api.create(&pod("second", 1000))), "b");

    replace_rule("'open' in node.metadata.annotations");
    wait_metric(&shim, "berth_reloads_total", "applied", 1);
    let third = api.create(&pod("third", 1000));
    api.wait_unschedulable(&third, "2 node(s) broke the rule");
    api.patch(&node("a", 4), "", &json!({"metadata": {"annotations": {"open": ""}}}));
    assert_eq!(api.wait_bound(&third), "a");
}
