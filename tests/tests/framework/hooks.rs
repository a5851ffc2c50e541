//! Each hook's order and contract, in `simulate`.

use berth_tests::objects::pod;
use berth_tests::{Value, json, simulate};

use crate::support::*;

fn numbers(said: Vec<&str>) -> Vec<i64> {
    said.iter().map(|text| text.parse().unwrap()).collect()
}

#[test]
fn hooks_run_in_order_and_share_one_state() {
    let script = "Filter: on n1, unschedulable no; Score: on n3, value 100; PostBind: say-trail";
    let run = Simulation::new(&probe(script), &cluster(3, 4, [pod("web", 100)]));
    assert_eq!(run.node("web"), "n3");
    let expected = "PreEnqueue, QueueSort, PreFilter, Filter n1, Filter n2, Filter n3, PreScore 2, Score n2, Score n3, \
                    Reserve n3, Permit n3, PreBind n3, Bind n3, PostBind n3, \
                    = PreFilter PreScore Reserve Permit PreBind Bind PostBind";
    assert_eq!(Vec::from_iter(run.log.lines().map(|[.., text]| text)).join(", "), expected);
}

#[test]
fn skip_and_limits_spare_the_hooks_that_follow() {
    let pods = [
        scripted("skips", 0, "PreFilter: skip; PreScore: skip"),
        scripted("limited", 0, "PreFilter: limit n3 elsewhere"),
        scripted("nowhere", 0, "PreFilter: limit elsewhere"),
        scripted("refused", 0, "PreFilter: unresolvable not today"),
        scripted("bound", 0, "Bind: success"),
    ];
    let run = Simulation::new(&probes(&[("a", ""), ("b", "PreFilter: skip")]), &cluster(3, 4, pods));
    assert_eq!(run.log.calls("skips", "Filter Score"), ["b Score n1", "b Score n2", "b Score n3"]);
    assert_eq!(run.log.calls("limited", "Filter Score PostBind"), ["a Filter n3", "a PostBind n3", "b PostBind n3"]);
    run.assert_refused("nowhere", "3 node(s) didn't satisfy plugin(s) [a]");
    run.assert_refused("refused", "0/3 nodes are available: not today.");
    assert_eq!(run.log.calls("refused", "PreFilter Filter"), ["a PreFilter"]);
    assert_eq!(run.log.calls("bound", "Bind"), [format!("a Bind {}", run.node("bound"))]);
    assert_eq!(run.log.calls("skips", "Bind").len(), 2);
}

#[test]
fn weights_multiply_scores() {
    let mut config = probes(&[("a", "Score: on n1, value 100"), ("b", "Score: on n2, value 40")]);
    let objects = cluster(2, 4, [pod("web", 0)]);
    assert_eq!(simulate(&config, &objects)[0]["node"], "n1");
    config["profiles"][0]["plugins"]["multiPoint"]["enabled"][1]["weight"] = 3.into();
    let web = &simulate(&config, &objects)[0];
    assert_eq!([&web["node"], &web["nodes"][1]["scores"]["b"]], [&json!("n2"), &json!(40)]);
}

#[test]
fn every_reserve_that_does_not_bind_is_unreserved_in_reverse_and_frees_its_room() {
    let mut cases = vec![("Permit: wait 600000".to_owned(), "timeout after waiting 10m at plugin a".to_owned())];
    for hook in ["Reserve", "Permit", "PreBind", "Bind"] {
        cases.push((format!("{hook}: unschedulable not now"), "not now".into()));
        cases.push((format!("{hook}: error broken"), format!("running {hook} plugin \"a\": broken")));
        cases.push((format!("{hook}: panic oops"), "oops".into()));
    }
    cases.push(("Permit: unschedulable not now; Unreserve: panic oops".into(), "not now".into()));
    let config = probes(&[("b", ""), ("a", ""), ("c", "")]);
    for (script, message) in cases {
        let run = Simulation::new(&config, &cluster(1, 1, [scripted("web", 1000, &script), pod("next", 1000)]));
        assert_eq!(run.node("next"), "n1", "{script}");
        assert!(run.pod("web")["node"].is_null(), "{script}");
        let calls = run.log.calls("web", "Reserve Unreserve PostBind");
        let of_b = Vec::from_iter(calls.iter().filter(|call| call.starts_with('b')));
        assert_eq!(of_b, ["b Reserve n1", "b Unreserve n1"], "{script}");
        // A call that panics logs nothing.
        let expected = if script.contains("Unreserve") { &["c", "b"][..] } else { &["c", "a", "b"] };
        let unreserved = run.log.calls("web", "Unreserve");
        assert_eq!(Vec::from_iter(unreserved.iter().map(|call| &call[..1])), expected, "{script}");

        Simulation::new(&config, &cluster(1, 1, [scripted("web", 1000, &script)])).assert_refused("web", &message);
    }
}

#[test]
fn a_wait_lasts_its_timeout_in_virtual_time_and_at_most_fifteen_minutes() {
    for (asked, waited) in [(90_000, 90_000), (86_400_000, 900_000)] {
        let script = format!("Permit: say-time, wait {asked}; Unreserve: say-time");
        let run = Simulation::new(&probe(&script), &cluster(1, 1, [pod("web", 0)]));
        let times = numbers(run.log.said("web"));
        assert_eq!(times[1] - times[0], waited);
    }
}

#[test]
fn a_waiting_pod_binds_once_every_plugin_that_holds_it_has_allowed_it() {
    let for_b = |pod, script: &str| set(pod, "metadata.annotations.probe/b", script);
    let pods = [
        for_b(scripted("twice", 0, "Permit: wait 9000"), "Permit: wait 9000"),
        for_b(scripted("half", 0, "Permit: say-time, wait 1000; Unreserve: say-time"), "Permit: wait 9000"),
        scripted("first", 0, "Permit: say-waiting, allow twice, allow half"),
        for_b(pod("second", 0), "Permit: say-waiting, allow twice"),
    ];
    let run = Simulation::new(&probes(&[("a", ""), ("b", "")]), &cluster(1, 1, pods));
    let waiting = |pod| {
        let mut names = Vec::from_iter(run.log.said(pod)[0].split(' '));
        names.sort();
        names
    };
    assert_eq!((waiting("first"), waiting("second")), (vec!["half", "twice"], vec!["half", "twice"]));
    assert_eq!(run.node("twice"), "n1");
    let times = numbers(run.log.said("half"));
    assert_eq!((times[1] - times[0], run.placed("half")), (9000, 0));

    let pods = [scripted("doomed", 0, "Permit: wait 9000"), scripted("judge", 0, "Permit: reject doomed")];
    let run = Simulation::new(&probe(""), &cluster(1, 1, pods));
    run.assert_refused("doomed", "sent back");
    assert_eq!(run.log.calls("doomed", "Unreserve"), ["a Unreserve n1"]);
}

#[test]
fn a_trap_unreserves_the_pods_whose_state_it_took_and_they_are_retried() {
    let pods = [
        scripted("waits", 0, "Permit: not stored lost, wait 60000; Unreserve: say-trail, store lost yes"),
        scripted("traps", 0, "Filter: panic oops"),
    ];
    let run = Simulation::new(&probe(""), &cluster(1, 1, pods));
    assert_eq!((run.node("waits"), run.log.said("waits")), ("n1", vec!["Unreserve"]));
}

#[test]
fn the_sort_key_decides_who_gets_the_last_room() {
    let pods = [scripted("old", 1000, "QueueSort: value 2"), scripted("new", 1000, "QueueSort: value -1")];
    let run = Simulation::new(&probe(""), &cluster(1, 1, pods));
    assert_eq!(run.node("new"), "n1");
    run.assert_refused("old", "Insufficient cpu");
    assert_eq!(run.log.calls("new", "QueueSort").len(), 1);
}

#[test]
fn pre_enqueue_keeps_a_pod_out_until_it_is_activated() {
    let gate = "PreEnqueue: not stored open, unresolvable the gate is shut";
    let pods = [
        scripted("in", 0, gate),
        scripted("out", 0, gate),
        scripted("key", 0, "PostBind: store open yes, activate in"),
    ];
    let run = Simulation::new(&probe(""), &cluster(1, 1, pods));
    assert_eq!((run.node("in"), run.message("out")), ("n1", "the gate is shut"));
    assert_eq!(run.log.calls("out", "PreEnqueue QueueSort PreFilter"), ["a PreEnqueue"]);
}

#[test]
fn only_a_declared_event_retries_a_rejected_pod_and_with_fresh_state() {
    let picky = scripted("picky", 0, "PreFilter: say-trail; Filter: not stored open, unresolvable shut");
    let after = |script| Simulation::new(&probe(""), &cluster(1, 1, [picky.clone(), scripted("other", 0, script)]));
    // The probe asks for POD_REMOVED, and not for POD_PLACED.
    let placed = after("Reserve: store open yes");
    placed.assert_refused("picky", "shut");
    assert_eq!(placed.log.said("picky"), ["PreFilter"]);
    let removed = after("Reserve: store open yes; Permit: unschedulable no");
    assert_eq!((removed.node("picky"), removed.log.said("picky")), ("n1", vec!["PreFilter", "PreFilter"]));
}

#[test]
fn notes_reach_later_hooks_of_one_cycle_and_a_store_is_one_plugins_own() {
    let writer = "PreFilter: say-note a zone, note zone one; Reserve: note zone two, store last yes, say-stored last";
    let reader = "PreFilter: say-note a zone, say-note b zone; Permit: say-note a zone, say-stored last";
    let pods = [pod("first", 0), scripted("second", 0, "PostBind: unstore last"), pod("third", 0)];
    let run = Simulation::new(&probes(&[("a", writer), ("b", reader)]), &cluster(1, 1, pods));
    let said = |stored| ["nothing", "one", "nothing", stored, "two", "nothing"];
    assert_eq!(["first", "second", "third"].map(|pod| run.log.said(pod)), ["nothing", "yes", "nothing"].map(said));
}

#[test]
fn any_field_of_a_declared_kind_and_of_the_pod_can_be_read() {
    let metadata = json!({"name": "x", "namespace": "default"});
    let objects = [
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": {"a": {"b": "deep"}}}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": "plain"}}),
        set(pod("web", 0), "spec.subdomain", "own"),
    ];
    let script = "Permit: say-field widget x spec.a.b, say-field map x data.key, say-field map y data.key; \
                  PostBind: say-own spec.subdomain";
    assert_eq!(
        Simulation::new(&probe(script), &cluster(1, 1, objects)).log.said("web"),
        ["deep", "plain", "nothing", "own"]
    );
}

#[test]
fn a_sample_of_nodes_is_scored_only_if_asked_and_the_next_starts_where_it_ended() {
    // A line for each node would use up the log's rate limit.
    let mut config = probe("");
    for point in ["filter", "score"] {
        config["profiles"][0]["plugins"][point]["disabled"] = json!([{"name": "a"}]);
    }
    let objects = cluster(500, 4, [pod("first", 100), pod("second", 100)]);
    assert_eq!(Simulation::new(&config, &objects).log.calls("first", "PreScore"), ["a PreScore 500"]);
    let run = Simulation::new(&set(config, "percentageOfNodesToScore", 30), &objects);
    assert_eq!(run.log.calls("second", "PreScore"), ["a PreScore 150"]);
    assert_eq!([run.node("first"), run.node("second")], ["n1", "n151"]);
}

#[test]
fn each_pod_meets_its_own_profiles_plugins_on_one_cluster() {
    let config = with_plain_profile(probe("Filter: on n1, unresolvable no"), "plain");
    let of = |scheduler: &str, name| -> Value { set(pod(name, 1000), "spec.schedulerName", scheduler) };
    let pods = [of("berth", "ours"), of("unknown", "stray"), of("plain", "theirs"), of("plain", "late")];
    let run = Simulation::new(&config, &cluster(2, 1, pods));
    assert_eq!([run.node("ours"), run.node("theirs")], ["n2", "n1"]);
    run.assert_refused("stray", "1 Insufficient cpu, 1 no.");
    run.assert_refused("late", "2 Insufficient cpu");
}
