//! The built plugins, configs and command lines of c29680d give the answers that they gave then.

use std::collections::BTreeSet;
use std::fs;

use crate::release::{C29680D, LoneShim};

const CASES: [&str; 8] = ["cycle", "views", "permit", "preemption", "no-victims", "group", "sharing", "devices"];

/// Compares the distinct lines that the plugin logs, because how often a pod is tried may change.
fn assert_conforms(plugin: &str) {
    let shim = LoneShim::new(C29680D);
    for case in CASES {
        let simulation = shim.simulate(&format!("--config inputs/{plugin}.config.yaml conformance/{case}.yaml"));
        simulation.assert_prints(case);
        let lines = simulation.log.iter().filter(|line| line.target == "plugin");
        let today = BTreeSet::from_iter(lines.map(|line| format!("{}: {}", line.pod, line.message.trim_end())));
        let released = fs::read_to_string(C29680D.file(&format!("outputs/{case}.txt"))).unwrap();
        assert_eq!(today, released.lines().map(String::from).collect(), "{case}");
    }
}

#[test]
fn a_rust_module_has_every_hook_called_and_reads_the_same_values() {
    assert_conforms("conformance");
}

#[test]
fn a_go_module_has_every_hook_called_and_reads_the_same_values() {
    assert_conforms("conformance-go");
}

#[test]
fn rules_gangs_quotas_and_devices_give_the_same_verdicts_and_scores() {
    let args = "--explain --config inputs/shipped.config.yaml inputs/shipped.yaml";
    LoneShim::new(C29680D).simulate(args).assert_prints("shipped");
}

#[test]
fn what_if_questions_get_the_same_answers() {
    let shim = LoneShim::new(C29680D);
    let args = "inputs/shop.yaml --remove-nodes topology.kubernetes.io/zone=a --add-nodes 1 --like b1";
    shim.simulate(args).assert_prints("what-if");
    shim.simulate("inputs/shop.yaml --fit inputs/worker.yaml").assert_prints("fit");
}
