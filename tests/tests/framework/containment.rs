//! A plugin that misbehaves fails alone, in both tiers.

use berth_tests::objects::pod;
use berth_tests::{Value, json};

use crate::support::*;

const TIERS: [Tier; 2] = [Tier::Interpreted, Tier::Compiled];

/// A hook, what the probe does there, and what the pod's message then says.
const FAULTS: [(&str, &str, &str); 17] = [
    ("PreEnqueue", "panic at-the-gate", "at-the-gate"),
    ("QueueSort", "panic in-the-queue", "in-the-queue"),
    ("Filter", "panic on-a-node", "on-a-node"),
    ("Filter", "error gave up", "gave up"),
    ("Filter", "recurse", "it trapped"),
    ("Score", "grow", "memoryLimit of 8 MiB"),
    ("PreFilter", "wait 5", "the status Wait"),
    ("Filter", "skip", "the status Skip"),
    ("PreScore", "unschedulable no", "the status Unschedulable"),
    ("Reserve", "skip", "the status Skip"),
    ("PreBind", "wait 5", "the status Wait"),
    ("Score", "value 101", "the score 101"),
    ("Score", "value -1", "the score -1"),
    ("Score", "value 4294967297", "outside 0 to 100"),
    ("PreFilter", "flood-notes", "256 KiB"),
    ("Reserve", "fill-store 1 70000", "64 KiB"),
    ("Reserve", "fill-store 30 60000", "1024 KiB of records"),
];

#[test]
fn each_fault_fails_its_own_pod_by_name_or_is_ignored() {
    let name = |at| format!("bad-{at}");
    let bad = FAULTS.iter().enumerate().map(|(at, (hook, step, _))| scripted(&name(at), 0, &format!("{hook}: {step}")));
    let objects = cluster(2, 4, bad.chain([pod("good", 0)]));
    for tier in TIERS {
        let run = Simulation::in_tier(tier, &probe(""), &objects);
        for (at, (hook, _, message)) in FAULTS.iter().enumerate() {
            run.assert_refused(&name(at), &format!("running {hook} plugin \"a\": "));
            run.assert_refused(&name(at), message);
        }
        assert_eq!(run.placed("good"), 1);
        let run = Simulation::in_tier(tier, &with_arg(probe(""), "onFailure", "ignore"), &objects);
        assert_eq!(run.placed(""), FAULTS.len() + 1, "{tier:?}: {:?}", run.pods);
    }
}

#[test]
fn an_ignored_plugin_sits_out_the_cycle_but_is_still_unreserved() {
    let config = with_arg(probes(&[("a", "Filter: error broken"), ("b", "Permit: wait 5")]), "onFailure", "ignore");
    let run = Simulation::new(&config, &cluster(1, 1, [pod("web", 0)]));
    assert_eq!(run.log.calls("web", "Reserve Unreserve"), ["b Reserve n1", "b Unreserve n1", "a Unreserve n1"]);
}

#[test]
fn a_loop_costs_one_timeout_for_all_nodes_and_then_the_plugin_is_backed_off() {
    let config = with_plain_profile(with_arg(probe("Filter: loop"), "timeout", "1s"), "plain");
    let pods =
        (0..50).map(|at| pod(&format!("ours-{at}"), 0)).chain([set(pod("theirs", 0), "spec.schedulerName", "plain")]);
    let objects = cluster(500, 4, pods);
    for tier in TIERS {
        let run = Simulation::in_tier(tier, &config, &objects);
        run.assert_refused("ours-0", "running Filter plugin \"a\": it ran past its timeout of 1s");
        run.assert_refused("ours-49", "plugin \"a\": it is backed off");
        assert_eq!((run.log.count("ran past its timeout"), run.placed("theirs")), (3, 1));
    }
}

#[test]
fn the_dry_runs_of_one_phase_share_one_timeout() {
    // No call comes near the timeout, and all of them together are far beyond it.
    let lows = (0..100).map(|at| on("n1", pod(&format!("low-{at}"), 10)));
    let objects = cluster(1, 1, lows.chain([ranked(9, pod("vip", 1000))]));
    for (tier, turns) in [(Tier::Interpreted, 10_000_000), (Tier::Compiled, 100_000_000)] {
        let config = with_arg(probe(&format!("RemovePod: spin {turns}; AddPod: spin {turns}")), "timeout", "1s");
        let run = Simulation::in_tier(tier, &config, &objects);
        run.assert_refused("vip", "plugin \"a\": it");
        run.assert_refused("vip", "ran past its timeout of 1s");
        assert_eq!(run.pod("vip")["victims"], json!([]));
    }
}

#[test]
fn floods_of_logs_and_events_are_cut_and_the_pod_is_placed() {
    for tier in TIERS {
        let config = probe("PreFilter: flood-logs; Reserve: flood-events; Permit: flood-events");
        let run = Simulation::in_tier(tier, &config, &cluster(1, 1, [pod("web", 0)]));
        assert_eq!((run.placed("web"), run.log.lines().count(), run.log.count("event Flood")), (1, 200, 16));
    }
}

#[test]
fn a_full_store_fails_the_writer_and_not_those_that_read_or_remove() {
    let writers = (0..20).map(|at| scripted(&format!("writer-{at}"), 0, "Reserve: fill-store 16 60000"));
    let others = [
        scripted("remover", 0, "Reserve: unstore writer-0-0, unstore writer-0-1"),
        scripted("last", 0, "Reserve: stored writer-0-2, fill-store 1 60000"),
    ];
    let objects = cluster(1, 1, writers.chain(others));
    for tier in TIERS {
        let run = Simulation::in_tier(tier, &probe(""), &objects);
        assert_eq!([run.placed("writer"), run.placed("remover"), run.placed("last")], [17, 1, 1]);
        run.assert_refused("writer-17", "running Reserve plugin \"a\": ");
        run.assert_refused("writer-17", "16 MiB");
    }
}

#[test]
fn a_plugins_text_cannot_drive_a_terminal() {
    let steps = [
        "PreEnqueue: unresolvable",
        "Filter: unschedulable",
        "Filter: error",
        "Filter: panic",
        "Permit: unschedulable",
        "Filter: unresolvable no; PostFilter: unschedulable",
        "Reserve: event Odd",
    ];
    let pods = steps
        .iter()
        .enumerate()
        .map(|(at, step)| scripted(&format!("p{at}"), 0, &format!("{step} x\x1b[2J\ry\u{202e}z")));
    let objects = cluster(1, 1, pods);
    for tier in TIERS {
        let run = Simulation::in_tier(tier, &probe(""), &objects);
        (0..steps.len() - 1).for_each(|at| run.assert_refused(&format!("p{at}"), r"x\u{1b}[2J\ry\u{202e}z"));
        assert_eq!(run.log.count(r"event Odd: x\u{1b}"), 1);
        let is_clean = |line: &Value| !line["message"].as_str().unwrap().contains(['\x1b', '\r', '\n', '\u{202e}']);
        assert!(run.log.0.iter().all(is_clean));
    }
}

#[test]
fn a_plugin_that_is_too_slow_only_until_it_is_compiled_fails_no_pod() {
    // Interpreted, the one call takes some seconds.
    let config = with_arg(probe("PreFilter: spin 500000000"), "timeout", "1s");
    let run = Simulation::with_cold_cache(&config, &cluster(1, 1, [pod("patient", 0)]));
    assert_eq!((run.log.count("while aot compiles it"), run.placed("patient")), (1, 1));
}
