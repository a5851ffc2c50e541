//! Who is evicted, in `simulate`.

use berth_tests::objects::{pod, priority_class};
use berth_tests::{Value, config, json};

use crate::support::*;

fn running(node: &str, name: &str, priority: i32, millicores: u32) -> Value {
    set(on(node, ranked(priority, pod(name, millicores))), "metadata.labels.app", name)
}

fn budget(app: &str, allowed: u32) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": app, "namespace": "default"},
        "spec": {"selector": {"matchLabels": {"app": app}}}, "status": {"disruptionsAllowed": allowed},
    })
}

/// Where `vip` went and whom it evicted, such as `n1 a b`.
#[track_caller]
fn result(run: &Simulation) -> String {
    let victims = run.pod("vip")["victims"].as_array().unwrap().iter();
    let names = victims.map(|victim| victim.as_str().unwrap().strip_prefix("default/").unwrap());
    Vec::from_iter([run.node("vip")].into_iter().chain(names)).join(" ")
}

#[test]
fn victims_are_chosen_as_kube_scheduler_chooses_them() {
    let started = |pod, day| set(pod, "status.startTime", format!("2026-01-0{day}T00:00:00Z"));
    let halves = |node, [a, b]: [&str; 2], [p, q]: [i32; 2]| vec![running(node, a, p, 1000), running(node, b, q, 1000)];
    let whole = |node, name, priority| vec![running(node, name, priority, 2000)];
    for (why, millicores, objects, expected) in [
        ("no more than needed", 1000, [halves("n1", ["a", "b"], [2, 1]), whole("n2", "c", 100)].concat(), "n1 b"),
        (
            "the lowest highest priority",
            2000,
            [whole("n1", "a", 9), halves("n2", ["b", "c"], [7, 8])].concat(),
            "n2 c b",
        ),
        (
            "the lowest sum",
            2000,
            [halves("n1", ["a", "b"], [5, 4]), halves("n2", ["c", "d"], [5, 1])].concat(),
            "n2 c d",
        ),
        ("the fewest", 2000, [halves("n1", ["a", "b"], [-5, -9]), whole("n2", "c", -5)].concat(), "n2 c"),
        (
            "the latest start",
            2000,
            vec![started(running("n1", "a", 1, 2000), 1), started(running("n2", "b", 1, 2000), 2)],
            "n2 b",
        ),
        (
            "a budget spares a node",
            2000,
            [whole("n1", "a", 1), whole("n2", "b", 9), vec![budget("a", 0)]].concat(),
            "n2 b",
        ),
        ("a budget with room", 2000, [whole("n1", "a", 1), whole("n2", "b", 9), vec![budget("a", 1)]].concat(), "n1 a"),
        (
            "a budget spares a pod",
            1000,
            [halves("n1", ["a", "b"], [2, 1]), whole("n2", "c", 100), vec![budget("b", 0)]].concat(),
            "n1 a",
        ),
        (
            "a budget gives way",
            2000,
            [whole("n1", "a", 1), whole("n2", "b", 100), vec![budget("a", 0)]].concat(),
            "n1 a",
        ),
    ] {
        let objects = cluster(2, 2, objects.into_iter().chain([ranked(100, pod("vip", millicores))]));
        assert_eq!(result(&Simulation::new(&config(&[]), &objects)), expected, "{why}");
    }
}

#[test]
fn a_priority_class_gives_its_value_and_its_policy() {
    let run = |class: Value| {
        let vip = set(pod("vip", 1000), "spec.priorityClassName", "high");
        Simulation::new(&config(&[]), &cluster(1, 1, [class, running("n1", "low", 5, 1000), vip]))
    };
    assert_eq!(result(&run(priority_class("high", 6))), "n1 low");
    run(priority_class("high", 5)).assert_refused("vip", "No preemption victims found");
    run(set(priority_class("high", 6), "preemptionPolicy", "Never")).assert_refused("vip", "preemptionPolicy=Never");
}

#[test]
fn a_pod_preempts_for_a_plugins_own_constraint_and_the_cycles_state_is_untouched() {
    let counted = |node, name, priority| set(running(node, name, priority, 0), "metadata.labels.counted", "yes");
    let pods =
        [counted("n1", "a", 5), counted("n2", "b", 3), running("n2", "bystander", 1, 0), ranked(9, pod("vip", 0))];
    for tier in [Tier::Interpreted, Tier::Compiled] {
        let run =
            Simulation::in_tier(tier, &probe("Filter: counted 2, unschedulable quota"), &cluster(2, 4, pods.clone()));
        assert_eq!(result(&run), "n2 b");
    }
    // The dry runs find nothing, so the probe's PostFilter runs after them.
    let script = "Filter: counted 1, unschedulable quota; PostFilter: say-counted, say-trail; RemovePod: store dry yes; \
                  PostFilter: say-stored dry";
    let run = Simulation::new(&probe(script), &cluster(2, 4, pods.clone()));
    assert_eq!(run.log.calls("vip", "RemovePod"), ["a RemovePod n1", "a RemovePod n2", "a RemovePod n2"]);
    assert_eq!(run.log.said("vip"), ["a b", "PreFilter PostFilter", "nothing"]);

    let run = Simulation::new(&probe("Filter: counted 2, unresolvable quota"), &cluster(2, 4, pods));
    run.assert_refused("vip", "2 Preemption is not helpful");
}

#[test]
fn a_plugins_post_filter_may_evict_only_lesser_pods_on_its_node_and_only_if_it_succeeds() {
    let run = |steps: &str| {
        let script = format!("Filter: not stored done, unresolvable no; PostFilter: store done yes, {steps}");
        let pods = [running("n1", "peer", 9, 0), running("n2", "low", 1, 1000), ranked(9, scripted("vip", 0, &script))];
        Simulation::new(&probe(""), &cluster(2, 1, pods))
    };
    let evicts = run("nominate n2 low, success");
    assert_eq!(result(&evicts), "n2 low");
    let verdicts = "a PostFilter n1=UnschedulableAndUnresolvable n2=UnschedulableAndUnresolvable";
    assert_eq!(evicts.log.calls("vip", "PostFilter"), [verdicts]);
    for (steps, message) in [
        ("nominate n1 peer, success", "may not preempt"),
        ("nominate n1 low, success", "may not preempt"),
        ("nominate n9, success", "does not exist"),
        ("nominate n2 low, unschedulable changed my mind", "changed my mind"),
        ("nominate n2 low, error broken", "broken"),
    ] {
        let run = run(steps);
        run.assert_refused("vip", message);
        assert_eq!(run.pod("vip")["victims"], json!([]), "{steps}");
    }
}

#[test]
fn a_nomination_holds_room_unless_its_plugin_failed() {
    let run = |end: &str| {
        let script = format!("Filter: unresolvable not yet; PostFilter: nominate n1, {end}");
        Simulation::new(&probe(""), &cluster(1, 1, [ranked(9, scripted("vip", 1000, &script)), pod("low", 1000)]))
    };
    run("success").assert_refused("low", "Insufficient cpu");
    assert_eq!(run("error broken").node("low"), "n1");
}

#[test]
fn a_waiting_victim_is_unreserved_rather_than_evicted() {
    let pods = [
        scripted("low", 1000, "QueueSort: value -1; Permit: wait 60000; Unreserve: say-waiting"),
        ranked(9, pod("vip", 1000)),
    ];
    let run = Simulation::new(&probe(""), &cluster(1, 1, pods));
    assert_eq!(result(&run), "n1");
    assert_eq!(run.log.calls("low", "Reserve Unreserve"), ["a Reserve n1", "a Unreserve n1"]);
}
