//! The built plugins, configs and command lines of c1ef727 give the answers that they gave then.

use std::collections::BTreeSet;
use std::fs;

use crate::release::{C1EF727, LoneShim, Simulation};

/// Compares the distinct lines that a plugin began with `=`. How often a pod is tried may change.
#[track_caller]
fn assert_says(simulation: &Simulation, name: &str) {
    let released = fs::read_to_string(C1EF727.file(&format!("outputs/{name}.txt"))).unwrap();
    let mut seen = BTreeSet::new();
    let said =
        simulation.log.iter().map(|line| &line.message).filter(|line| line.starts_with('=') && seen.insert(*line));
    let today = Vec::from_iter(said.map(|line| line.trim_end()));
    for (today, released) in today.iter().zip(released.lines()) {
        assert_eq!(*today, released);
    }
    assert_eq!(today.len(), released.lines().count(), "{today:#?}");
}

#[test]
fn a_config_with_every_setting_gives_the_same_verdicts_and_scores() {
    let args = "--explain --config inputs/shipped.config.yaml inputs/nodes.yaml inputs/shipped.yaml";
    LoneShim::new(C1EF727).simulate(args).assert_prints("shipped");
}

#[test]
fn a_comparison_lists_the_same_moves() {
    let args = "--compare inputs/shipped.config.yaml inputs/nodes.yaml inputs/shipped.yaml";
    LoneShim::new(C1EF727).simulate(args).assert_prints("compare");
}

#[test]
fn gang_places_the_same_groups() {
    let args = "--config inputs/gang.config.yaml inputs/nodes.yaml inputs/gang.yaml";
    LoneShim::new(C1EF727).simulate(args).assert_prints("gang");
}

#[test]
fn every_hook_is_called_and_its_requests_are_honoured() {
    let simulation =
        LoneShim::new(C1EF727).simulate("--config inputs/probe.config.yaml inputs/nodes.yaml inputs/probe.yaml");
    simulation.assert_prints("probe");
    assert_says(&simulation, "probe");
}

#[test]
fn a_plugin_reads_the_same_values_from_the_snapshot() {
    let simulation = LoneShim::new(C1EF727).simulate("--config inputs/reader.config.yaml inputs/reader.yaml");
    assert_says(&simulation, "reader");
}
