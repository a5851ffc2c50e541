//! The real scheduler, with the benchmark in the API server's place.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use berth_abi::Kind;
use berth_benches::Products;
use berth_benches::objects::{self, Size::Realistic};
use berth_engine::Tier;
use berth_scheduler::ingest::Change;
use berth_scheduler::{Action, Mode, PodRef, Scheduler};
use scheduler_shim::config::Config;
use scheduler_shim::plugins::{Loaded, Loader};
use serde_json::Value;

pub struct Driver {
    pub scheduler: Scheduler,
}

/// What the scheduler did about a new pod, and the time from the pod's JSON to that.
pub struct Reaction {
    pub actions: Vec<Action>,
    pub time: Duration,
}

pub struct Decision {
    pub pod: PodRef,
    pub node: String,
    pub time: Duration,
}

pub fn is_all(loaded: &Loaded, tier: Tier) -> bool {
    loaded.guests().all(|guest| guest.plugin.tier() == tier)
}

impl Driver {
    pub fn new(loaded: &Loaded) -> Result<Self> {
        Ok(Self { scheduler: loaded.scheduler(Mode::Run, Arc::default())? })
    }

    /// The default profile, and two compiled plugins.
    pub fn with_plugins(products: &Products) -> Result<Self> {
        let cache = products.cache.directory();
        let plugins = [
            products.compile("plugins/node-number.wasm", cache)?,
            products.compile("plugins/image-locality.wasm", cache)?,
        ];
        // Instances map one snapshot at a time, so each scheduler loads its own.
        let loaded = Loader::new(Some(cache)).load(Config::load(None, &plugins)?)?;
        ensure!(is_all(&loaded, Tier::Compiled), "a plugin is not compiled");
        Self::new(&loaded)
    }

    /// Adds realistic nodes, each with one pod.
    pub fn with_cluster(mut self, nodes: usize) -> Result<Self> {
        for index in 0..nodes {
            self.put(&objects::node(Realistic, index, false))?;
            let (resident, _) = objects::resident(index);
            self.put_json(Kind::POD, &resident.to_string())?;
        }
        Ok(self)
    }

    pub fn put(&mut self, manifest: &Value) -> Result<()> {
        let text = |field: &str| manifest[field].as_str().unwrap_or_default();
        let watched = self.scheduler.watched_kinds().find(text("apiVersion"), text("kind"));
        let kind = watched.context("no plugin reads the kind")?.0.clone();
        self.put_json(kind.as_kind(), &manifest.to_string())
    }

    fn put_json(&mut self, kind: Kind, json: &str) -> Result<()> {
        let form = self.scheduler.watched_kinds().form(kind);
        Ok(self.scheduler.apply(Change::parse(&Arc::new(kind.into()), form, json)?)?)
    }

    pub fn offer(&mut self, pod: &str) -> Result<Reaction> {
        let started = Instant::now();
        self.put_json(Kind::POD, pod)?;
        while self.scheduler.step(usize::MAX) {}
        let time = started.elapsed();
        Ok(Reaction { actions: self.scheduler.take_actions(), time })
    }

    /// Offers a pod that fits, and accepts its binding.
    pub fn decide(&mut self, pod: &str) -> Result<Decision> {
        let Reaction { actions, time } = self.offer(pod)?;
        let binding = actions.iter().find(|action| matches!(action, Action::Bind { .. }));
        let Some(Action::Bind { ticket, pod, node, .. }) = binding else {
            bail!("the pod was not placed: {actions:?}");
        };
        self.scheduler.finish_binding(*ticket, Ok(()));
        Ok(Decision { pod: pod.clone(), node: node.clone(), time })
    }

    /// Times a pod that fits, and then deletes it.
    pub fn time_decision(&mut self, pod: &str) -> Result<Duration> {
        let decision = self.decide(pod)?;
        self.delete(&decision.pod)?;
        Ok(decision.time)
    }

    pub fn delete(&mut self, pod: &PodRef) -> Result<()> {
        self.scheduler.apply(Change::Deleted { kind: Arc::new(Kind::POD.into()), key: pod.uid.clone() })?;
        self.scheduler.take_actions();
        Ok(())
    }
}
