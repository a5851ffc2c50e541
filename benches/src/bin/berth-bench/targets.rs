//! The ratios that Berth aims for, on realistic objects.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use berth_abi::Kind;
use berth_abi::host::{NodeRecord, PodRecord, Snapshot};
use berth_benches::objects::{self, Size::Realistic};
use berth_benches::{Form, Pass, Strategy, Version, World};
use berth_engine::Tier;
use berth_scheduler::ingest::Change;
use berth_scheduler::{Action, Mode, Scheduler};
use scheduler_shim::config::Config;
use scheduler_shim::plugins::{Loaded, Loader};
use serde_json::json;

use crate::Bench;
use crate::report::Target::{AtLeast, AtMost};
use crate::strategies::NODES;
use crate::timer::{median, nanos, timed};

/// A cluster that has been parsed.
struct Records(Vec<(NodeRecord, PodRecord)>);

impl Records {
    fn new(nodes: usize) -> Result<Self> {
        let parse = |index| {
            let node = NodeRecord::parse(&objects::node(Realistic, index, false).to_string())?;
            Ok((node, PodRecord::parse(&objects::resident(index).0.to_string())?))
        };
        (0..nodes).map(parse).collect::<Result<_>>().map(Self)
    }

    fn snapshot(&self) -> Result<Snapshot> {
        let mut snapshot = Snapshot::new()?;
        for (node, pod) in &self.0 {
            snapshot.set_node(node)?;
            snapshot.add_pod(pod)?;
        }
        Ok(snapshot)
    }

    /// Times assuming a pod on a random node and confirming its binding.
    fn binder(&self) -> Result<impl FnMut() -> Result<Duration> + use<>> {
        let (mut snapshot, mut random, nodes) = (self.snapshot()?, fastrand::Rng::with_seed(1), self.0.len());
        let pending = PodRecord::parse(&objects::pod(Realistic, None).to_string())?;
        let template = objects::pod(Realistic, Some("NODE")).to_string();
        Ok(move || {
            let node = objects::node_name(random.usize(..nodes));
            let (pod, bound) = (snapshot.add_pod(&pending)?, PodRecord::parse(&template.replace("NODE", &node))?);
            let started = Instant::now();
            snapshot.assume(pod, &node, 0);
            snapshot.update_pod(pod, &bound)?;
            let elapsed = started.elapsed();
            snapshot.release_pod(pod);
            Ok(elapsed)
        })
    }

    fn scheduler(self, loaded: &Loaded) -> Result<Scheduler> {
        let mut scheduler = loaded.scheduler(Mode::Run, Arc::default())?;
        for (node, pod) in self.0 {
            scheduler.apply(Change::Node(node.into()))?;
            scheduler.apply(Change::Pod(pod.into(), None))?;
        }
        Ok(scheduler)
    }
}

/// Times a pod from its JSON to the scheduler's request to bind it, and then deletes it.
fn decide(scheduler: &mut Scheduler, pod: &str) -> Result<Duration> {
    let (kind, started) = (Arc::new(Kind::POD.into()), Instant::now());
    scheduler.apply(Change::parse(&kind, Default::default(), pod)?)?;
    while scheduler.step(usize::MAX) {}
    let (elapsed, actions) = (started.elapsed(), scheduler.take_actions());
    let Some(Action::Bind { ticket, pod, .. }) = actions.iter().find(|action| matches!(action, Action::Bind { .. }))
    else {
        bail!("the pod was not placed: {actions:?}");
    };
    scheduler.finish_binding(*ticket, Ok(()));
    scheduler.apply(Change::Deleted { kind, key: pod.uid.clone() })?;
    scheduler.take_actions();
    Ok(elapsed)
}

fn is_all(loaded: &Loaded, tier: Tier) -> bool {
    loaded.guests().all(|guest| guest.plugin.tier() == tier)
}

impl Bench {
    pub fn pass(&mut self) -> Result<()> {
        let mut world = World::new(Realistic, NODES, &[Form::Protobuf])?;
        let strategies = [Strategy::Native, Strategy::Mapped, Strategy::Protobuf, Strategy::ProtobufLazy];
        let [native, mapped, whole, lazy] =
            strategies.map(|strategy| Pass::new(&self.products, strategy, Tier::Compiled));
        let (mut native, mut mapped, mut whole, mut lazy) = (native?, mapped?, whole?, lazy?);
        let [floor, filter] = self.timer.compare([
            ("filter/native", &mut || timed(|| native.cycle(&world, false))),
            ("filter/mapped", &mut || timed(|| mapped.cycle(&world, false))),
        ])?;
        self.report.ratio("Compiled Filter pass / native, 5,000 nodes", filter, floor, Some(AtMost(1.25)));
        for (name, title, other, target) in [
            ("native", "Compiled Filter and Score pass / native", &mut native, Some(AtMost(1.1))),
            ("protobuf", "Protobuf per call / mapped rkyv", &mut whole, Some(AtLeast(100.0))),
            ("needed fields", "The same, reading only the needed fields", &mut lazy, None),
        ] {
            let [ours, theirs] = self.timer.compare([
                (&format!("against {name}/mapped"), &mut || timed(|| mapped.cycle(&world, true))),
                (&format!("against {name}/{name}"), &mut || timed(|| other.cycle(&world, true))),
            ])?;
            ensure!(mapped.outcome() == other.outcome(), "mapped rkyv and {name} disagree");
            let (over, under) = if name == "native" { (ours, theirs) } else { (theirs, ours) };
            self.report.ratio(title, over, under, target);
        }

        world.receive_pod(Form::Snapshot, &Version::pod(&objects::pod(Realistic, Some(&objects::node_name(0)))))?;
        let mut pass = Pass::of(&self.products, "test-plugins/bench-node-name.wasm")?;
        let (total, _) = self.timer.time("filter/node name", &mut || timed(|| pass.cycle(&world, false)))?;
        ensure!(pass.outcome().verdicts.iter().filter(|(code, _)| *code == 0).count() == 1, "one node has that name");
        self.report.node_name_filter_nanos_per_node = Some(total / NODES as f64);
        Ok(())
    }

    /// Neither side includes parsing.
    pub fn bind(&mut self) -> Result<()> {
        let records = Records::new(NODES)?;
        let (rebuild, _) = self.timer.time("bind/rebuild", &mut || timed(|| records.snapshot().map(drop)))?;
        let (bind, _) = self.timer.time("bind/5000", &mut records.binder()?)?;
        self.report.ratio("Snapshot rebuild / one bind, 5,000 nodes", rebuild, bind, Some(AtLeast(100.0)));
        let (mut few, mut many) = (Records::new(500)?.binder()?, Records::new(50_000)?.binder()?);
        let [few, many] = self.timer.compare([("bind/500", &mut few), ("bind/50000", &mut many)])?;
        self.report.ratio("One bind, 50,000 nodes / 500", many, few, Some(AtMost(2.0)));
        Ok(())
    }

    pub fn cycle(&mut self) -> Result<()> {
        let (cache, pod) = (self.products.cache.directory(), objects::pod(Realistic, None).to_string());
        let [first, second] =
            ["node-number", "image-locality"].map(|name| self.products.compile(&format!("plugins/{name}.wasm"), cache));
        // Instances map one snapshot at a time, so each scheduler has its own.
        let (plugins, load) =
            ([first?, second?], |plugins| Loader::new(Some(cache)).load(Config::load(None, plugins)?));
        let configs = [load(&plugins)?, load(&plugins)?];
        ensure!(configs.iter().all(|loaded| is_all(loaded, Tier::Compiled)), "a plugin is not compiled");
        let (mut few, mut many) =
            (Records::new(NODES)?.scheduler(&configs[0])?, Records::new(50_000)?.scheduler(&configs[1])?);
        let [few, many] = self.timer.compare([
            ("cycle/5000", &mut || decide(&mut few, &pod)),
            ("cycle/50000", &mut || decide(&mut many, &pod)),
        ])?;
        self.report.ratio("Whole cycle, 50,000 nodes / 5,000", many, few, Some(AtMost(12.0)));
        Ok(())
    }

    /// From reading the config to the first pod's node, on 5,000 nodes that are already loaded.
    pub fn cold(&mut self) -> Result<()> {
        let (file, directory) = ("test-plugins/bench-large.wasm", tempfile::tempdir()?);
        let (plugin, config) = (self.products.path(file)?, directory.path().join("config.json"));
        let args =
            json!({"guestURL": format!("file://{}", plugin.display()), "guestConfig": r#"["^node-[0-9]*[02468]$"]"#});
        let profile = json!({
            "schedulerName": "berth",
            "plugins": {"multiPoint": {"enabled": [{"name": "large"}]}},
            "pluginConfig": [{"name": "large", "args": args}],
        });
        let text = json!({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "profiles": [profile]});
        std::fs::write(&config, text.to_string())?;

        let (cache, pod) = (directory.path().join("cache"), objects::pod(Realistic, None).to_string());
        let load = |config: Option<&Path>| Loader::new(Some(&cache)).load(Config::load(config, &[])?);
        let (defaults, mut times) = (load(None)?, Vec::new());
        let mut scheduler = Records::new(NODES)?.scheduler(&defaults)?;
        for _ in 0..5 {
            let started = Instant::now();
            let loaded = load(Some(&config))?;
            scheduler.configure(&loaded.configuration)?;
            times.push(nanos(started.elapsed() + decide(&mut scheduler, &pod)?));
            ensure!(is_all(&loaded, Tier::Interpreted), "the cache was not cold");
            // This drops the plugin, which stops its `aot`.
            scheduler.configure(&defaults.configuration)?;
        }
        drop(scheduler);
        println!("cold/compiling {}", plugin.display());
        let compile = timed(|| self.products.compile(file, &cache).map(drop))?;
        let megabytes = plugin.metadata().context("the plugin is gone")?.len() as f64 / 1e6;
        let name = format!("Compile time / first decision, {megabytes:.1} MB plugin");
        self.report.ratio(&name, nanos(compile), median(times), Some(AtLeast(100.0)));
        Ok(())
    }
}
