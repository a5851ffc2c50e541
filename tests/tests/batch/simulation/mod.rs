//! The live scheduler with every shipped plugin, in a seeded cluster where things go wrong.
//!
//! ```text
//! storm: workloads come, pods fail, nodes go, writes are refused, leaders change ─▶ calm: it must settle
//! ```
//!
//! | File | Its part |
//! | --- | --- |
//! | `store` | The API server's objects, and a watch that lags |
//! | `world` | The truth, and what controllers, kubelets and provisioners do to it |
//! | `services` | Readiness and disruption budgets, in the runs that move pods |
//! | `leader` | The scheduler, and the answers to its requests |
//! | `referee`, `move_referee` | The rules that hold at each step, and in the end |
//! | `run` | The faults, and the passing of time |
//!
//! `BERTH_SEED=N BERTH_SEEDS=1` replays one seed. What happened in a run that fails is left in `dist/batch-traces`.

mod leader;
mod move_referee;
mod referee;
mod run;
mod services;
mod store;
mod world;

use std::fs;

use berth_tests::{Value, json, repository, with_rebalancing};
use scheduler_shim::config::Config;
use scheduler_shim::plugins::Loader;
use tempfile::TempDir;

use self::referee::Counts;
use self::run::Run;
use crate::model::generate;

/// Each of these seeds has found a fault.
const FAULT_FINDERS: &[u64] = &[
    601_227, 800_416, 800_825, 801_449, 807_799, 808_077, 820_974, 821_810, 822_047, 822_083, 822_744, 837_770,
    846_312, 848_244,
];
/// Only this many failures are listed.
const ENOUGH_FAULTS: usize = 20;

/// Fails if any run breaks a rule.
fn play(name: &str, config: &Value, empty: generate::Start, seeds: Vec<u64>) -> Counts {
    let directory = TempDir::new().unwrap();
    let file = directory.path().join("config.json");
    fs::write(&file, config.to_string()).unwrap();
    let mut loader = Loader::new(Some(&repository("dist/test-cache")));
    let loaded = loader.load(Config::load(Some(&file), &[]).unwrap()).unwrap();

    let mut counts = Counts::default();
    let mut faults = Vec::new();
    for seed in seeds {
        if let Err(fault) = Run::new(seed, empty, &loaded, &mut counts).play() {
            faults.push(crate::report(&format!("{name}-{seed}"), &fault));
        }
        if faults.len() == ENOUGH_FAULTS {
            break;
        }
    }
    println!("{counts:?}");
    assert!(faults.is_empty(), "{faults:#?}");
    counts
}

#[test]
fn the_rules_hold_at_each_step_and_the_cluster_settles() {
    let seeds = crate::seeds("BERTH_SEEDS", 100, FAULT_FINDERS);
    let counts = play("simulation", &crate::all_plugins(), generate::empty_cluster, seeds);
    assert!(counts.has_some_of_each(), "the runs are too easy: {counts:?}");
}

#[test]
fn a_tree_with_protected_pods_and_a_least_running_time_settles_too() {
    let counts =
        play("trees", &crate::all_plugins_for_trees(), generate::empty_tree, crate::seeds("BERTH_SEEDS", 60, &[]));
    assert!(counts.has_some_of_each(), "the runs are too easy: {counts:?}");
}

#[test]
fn moves_keep_budgets_leave_no_pod_pending_and_end() {
    let args =
        json!({"consolidate": true, "makeRoom": true, "moveJobs": true, "settleSeconds": 5, "intervalSeconds": 30});
    let config = with_rebalancing(crate::all_plugins(), args);
    let counts = play("moves", &config, generate::empty_cluster, crate::seeds("BERTH_SEEDS", 40, &[]));
    assert!(counts.moves().has_some_of_each(), "the runs are too easy: {counts:?}");
}
