//! Whole scheduling cycles: as the cluster grows, and for a plugin that is not compiled yet.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use berth_benches::load::GO_FILTER;
use berth_benches::objects::{self, Size::Realistic};
use berth_engine::Tier;
use scheduler_shim::config::Config;
use scheduler_shim::plugins::Loader;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::driver::{Driver, is_all};
use crate::report::Target::{AtLeast, AtMost};
use crate::sizes::NODES;
use crate::timer::{median, nanos};

const LARGE_PLUGIN: &str = "test-plugins/bench-large.wasm";

/// Of a pod that is like no earlier one, so that every node is asked.
pub fn measure_growth(bench: &mut Bench) -> Result<()> {
    let mut few = Driver::with_plugins(&bench.products)?.with_cluster(NODES)?;
    let mut many = Driver::with_plugins(&bench.products)?.with_cluster(50_000)?;
    few.scheduler.set_reuse(false);
    many.scheduler.set_reuse(false);
    let pod = objects::pod(Realistic, None).to_string();
    let [few, many] = bench.timer.compare([
        ("cycle/5000", &mut || few.time_decision(&pod)),
        ("cycle/50000", &mut || many.time_decision(&pod)),
    ])?;
    bench.report.ratio("Whole cycle, 50,000 nodes / 5,000", many, few, Some(AtMost(12.0)));
    Ok(())
}

pub fn measure_cold_start(bench: &mut Bench) -> Result<()> {
    measure_cold_plugin(bench, LARGE_PLUGIN, r#"["^node-[0-9]*[02468]$"]"#, 100.0)?;
    measure_cold_plugin(bench, GO_FILTER, "", 50.0)
}

fn measure_cold_plugin(bench: &mut Bench, file: &str, guest_config: &str, target: f64) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let config = directory.path().join("config.json");
    let cache = directory.path().join("cache");
    let plugin = bench.products.path(file)?;
    fs::write(&config, config_with(&plugin, guest_config).to_string())?;
    let first_decision = time_first_decision(&config, &cache)?;

    println!("cold/compiling {}", plugin.display());
    let started = Instant::now();
    bench.products.compile(file, &cache)?;
    let compilation = nanos(started.elapsed());

    let megabytes = plugin.metadata().context("the plugin is gone")?.len() as f64 / 1e6;
    let language = if file == GO_FILTER { "Go" } else { "Rust" };
    let name = format!("Compile time / first decision, {megabytes:.1} MB of {language}");
    bench.report.ratio(&name, compilation, first_decision, Some(AtLeast(target)));
    Ok(())
}

fn config_with(plugin: &Path, guest_config: &str) -> Value {
    let args = json!({"guestURL": format!("file://{}", plugin.display()), "guestConfig": guest_config});
    let profile = json!({
        "schedulerName": "berth",
        "plugins": {"multiPoint": {"enabled": [{"name": "large"}]}},
        "pluginConfig": [{"name": "large", "args": args}],
    });
    json!({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "profiles": [profile]})
}

/// From reading the config to the first pod's node, on 5,000 nodes that are already loaded.
fn time_first_decision(config: &Path, cache: &Path) -> Result<f64> {
    let load = |config: Option<&Path>| Loader::new(Some(cache)).load(Config::load(config, &[])?);
    let defaults = load(None)?;
    let mut driver = Driver::new(&defaults)?.with_cluster(NODES)?;
    let pod = objects::pod(Realistic, None).to_string();
    let mut times = Vec::new();
    for _ in 0..5 {
        let started = Instant::now();
        let loaded = load(Some(config))?;
        driver.scheduler.configure(&loaded.configuration)?;
        times.push(nanos(started.elapsed() + driver.time_decision(&pod)?));
        ensure!(is_all(&loaded, Tier::Interpreted), "the cache was not cold");
        // This drops the plugin, which stops its `aot`.
        driver.scheduler.configure(&defaults.configuration)?;
    }
    Ok(median(times))
}
