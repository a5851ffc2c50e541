//! The judges of gangs and quotas. Neither needs an answer that a person has worked out.
//!
//! `model` states the rules plainly, and shares no code with Berth. `small_clusters` holds one decision of `simulate`
//! against it, and `simulation` every step of the live scheduler among faults.

mod manifests;
mod model;
mod simulation;
mod small_clusters;

use std::fs;

use berth_tests::{Value, config, dist, json, precompile, repository};

/// The simulation's limits, in seconds. They are short, so that they are often reached.
const MAX_SAVING: i64 = 600;
const RELEASE_AFTER: i64 = 120;
const MIN_RUNTIME: i64 = 90;

/// `count` seeds and those that have found a fault, unless `BERTH_SEED` gives the first and the variable a number.
fn seeds(variable: &str, count: u64, hard: &[u64]) -> Vec<u64> {
    let number = |name: &str| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let count = number(variable).unwrap_or(count);
    match number("BERTH_SEED") {
        Some(first) => (first..first + count).collect(),
        None => (0..count).chain(hard.iter().copied()).collect(),
    }
}

/// Leaves all that is known of a fault in a file, and gives its first line.
fn report(name: &str, fault: &str) -> String {
    let directory = repository("dist/batch-traces");
    fs::create_dir_all(&directory).unwrap();
    fs::write(directory.join(name), fault).unwrap();
    format!("{name}: {}", fault.lines().next().unwrap())
}

/// As [`all_plugins`], for the clusters that have a tree of teams, protected pods and a least running time.
fn all_plugins_for_trees() -> Value {
    let mut config = all_plugins();
    config["profiles"][0]["pluginConfig"][1]["args"]["guestConfig"] = json!({"minRuntimeSeconds": MIN_RUNTIME});
    config
}

/// Every shipped plugin, compiled.
fn all_plugins() -> Value {
    let gang =
        json!({"topologyLevels": ["rack"], "maxSavingSeconds": MAX_SAVING, "releaseAfterSeconds": RELEASE_AFTER});
    let rule = "!('picky' in pod.metadata.labels) || node.metadata.labels.rack != 'r0'";
    let mut plugins = [
        ("gang", json!({"guestConfig": gang})),
        ("quota", json!({"grants": ["EvictAnyPriority"]})),
        ("gpu-packing", json!({"guestConfig": {"deviceClass": "big"}})),
        ("load-aware", json!({"guestConfig": {"maxCpuPercent": 100}})),
        ("rules", json!({"guestConfig": {"filter": [{"expression": rule}]}})),
        ("topology", json!({})),
        ("image-locality", json!({})),
        ("node-number", json!({})),
    ]
    .map(|(name, args)| (name, dist(&format!("plugins/{name}.wasm")), args));
    for (_, path, args) in &mut plugins {
        precompile(path);
        args["timeout"] = "60s".into();
    }
    config(&Vec::from_iter(plugins.iter().map(|(name, path, args)| (*name, &**path, args.clone()))))
}
