//! Whole scheduling cycles: as the cluster grows, and for a plugin that is not compiled yet.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use berth_abi::Kind;
use berth_benches::objects::{self, Size::Realistic};
use berth_engine::Tier;
use berth_scheduler::ingest::{Change, Form};
use berth_scheduler::{Action, Mode, Scheduler};
use scheduler_shim::config::Config;
use scheduler_shim::plugins::{Loaded, Loader};
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::records;
use crate::report::Target::{AtLeast, AtMost};
use crate::sizes::NODES;
use crate::timer::{median, nanos};

const LARGE_PLUGIN: &str = "test-plugins/bench-large.wasm";

pub fn measure_growth(bench: &mut Bench) -> Result<()> {
    let cache = bench.products.cache.directory();
    let plugins = [
        bench.products.compile("plugins/node-number.wasm", cache)?,
        bench.products.compile("plugins/image-locality.wasm", cache)?,
    ];
    // Instances map one snapshot at a time, so each scheduler has its own.
    let load = || Loader::new(Some(cache)).load(Config::load(None, &plugins)?);
    let configs = [load()?, load()?];
    ensure!(configs.iter().all(|loaded| is_all(loaded, Tier::Compiled)), "a plugin is not compiled");

    let mut few = scheduler(&configs[0], NODES)?;
    let mut many = scheduler(&configs[1], 50_000)?;
    let pod = objects::pod(Realistic, None).to_string();
    let [few, many] = bench
        .timer
        .compare([("cycle/5000", &mut || decide(&mut few, &pod)), ("cycle/50000", &mut || decide(&mut many, &pod))])?;
    bench.report.ratio("Whole cycle, 50,000 nodes / 5,000", many, few, Some(AtMost(12.0)));
    Ok(())
}

pub fn measure_cold_start(bench: &mut Bench) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let config = directory.path().join("config.json");
    let cache = directory.path().join("cache");
    let plugin = bench.products.path(LARGE_PLUGIN)?;
    fs::write(&config, config_with(&plugin).to_string())?;
    let first_decision = time_first_decision(&config, &cache)?;

    println!("cold/compiling {}", plugin.display());
    let started = Instant::now();
    bench.products.compile(LARGE_PLUGIN, &cache)?;
    let compilation = nanos(started.elapsed());

    let megabytes = plugin.metadata().context("the plugin is gone")?.len() as f64 / 1e6;
    let name = format!("Compile time / first decision, {megabytes:.1} MB plugin");
    bench.report.ratio(&name, compilation, first_decision, Some(AtLeast(100.0)));
    Ok(())
}

fn config_with(plugin: &Path) -> Value {
    let args =
        json!({"guestURL": format!("file://{}", plugin.display()), "guestConfig": r#"["^node-[0-9]*[02468]$"]"#});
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
    let mut scheduler = scheduler(&defaults, NODES)?;
    let pod = objects::pod(Realistic, None).to_string();
    let mut times = Vec::new();
    for _ in 0..5 {
        let started = Instant::now();
        let loaded = load(Some(config))?;
        scheduler.configure(&loaded.configuration)?;
        times.push(nanos(started.elapsed() + decide(&mut scheduler, &pod)?));
        ensure!(is_all(&loaded, Tier::Interpreted), "the cache was not cold");
        // This drops the plugin, which stops its `aot`.
        scheduler.configure(&defaults.configuration)?;
    }
    Ok(median(times))
}

fn scheduler(loaded: &Loaded, nodes: usize) -> Result<Scheduler> {
    let mut scheduler = loaded.scheduler(Mode::Run, Arc::default())?;
    for records in records::cluster(nodes)? {
        scheduler.apply(Change::Node(records.node.into()))?;
        scheduler.apply(Change::Pod(records.resident.into(), None))?;
    }
    Ok(scheduler)
}

/// Times a pod from its JSON to the scheduler's request to bind it, and then deletes it.
fn decide(scheduler: &mut Scheduler, pod: &str) -> Result<Duration> {
    let kind = Arc::new(Kind::POD.into());
    let started = Instant::now();
    scheduler.apply(Change::parse(&kind, Form::default(), pod)?)?;
    while scheduler.step(usize::MAX) {}
    let elapsed = started.elapsed();

    let actions = scheduler.take_actions();
    let binding = actions.iter().find(|action| matches!(action, Action::Bind { .. }));
    let Some(Action::Bind { ticket, pod, .. }) = binding else { bail!("the pod was not placed: {actions:?}") };
    scheduler.finish_binding(*ticket, Ok(()));
    scheduler.apply(Change::Deleted { kind, key: pod.uid.clone() })?;
    scheduler.take_actions();
    Ok(elapsed)
}

fn is_all(loaded: &Loaded, tier: Tier) -> bool {
    loaded.guests().all(|guest| guest.plugin.tier() == tier)
}
