//! A plugin that tests steer through labels, ConfigMaps and its config.

use std::cell::Cell;
use std::time::Duration;

use berth_sdk::{Cycle, Kind, Level, Node, Plugin, Status, plugin};
use serde::Deserialize;

const CONFIG_MAPS: Kind = Kind::new("v1", "ConfigMap", "configmaps");

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Written on each pod that the plugin binds, as the annotation `gatekeeper/version`.
    version: String,
    /// Rejects every node, with this reason.
    refuse: Option<String>,
}

pub struct Gatekeeper {
    config: Config,
    rejections: Cell<u64>,
}

#[plugin]
impl Plugin for Gatekeeper {
    type Config = Config;
    const READS: &'static [Kind<'static>] = &[CONFIG_MAPS];

    fn new(config: Config) -> Result<Self, String> {
        Ok(Self { config, rejections: Cell::new(0) })
    }

    /// A pod labelled `spin` hangs the plugin, and a pod labelled `fail` gets an error. A node labelled
    /// `solo` takes one pod. A node labelled `gate=NAME` is shut while the ConfigMap NAME has a
    /// `reason`, in which `#` stands for a counter.
    fn filter(&self, cycle: &Cycle, _: &(), node: Node) -> Status {
        while std::hint::black_box(cycle.pod().label("spin").is_some()) {}
        if cycle.pod().label("fail").is_some() {
            cycle.log(Level::Warn, "about to\n\"fail\"");
            return Status::error("100% broken");
        }
        if node.label("solo").is_some() && node.pods().len() > 0 {
            return Status::unschedulable("node(s) had a pod already");
        }
        let gate = node.label("gate").and_then(|name| cycle.cluster().objects(CONFIG_MAPS).get("default", name));
        let reason = gate.and_then(|gate| gate.document().get("data").get("reason").as_str());
        self.config.refuse.as_deref().or(reason).map_or(Status::SUCCESS, |reason| {
            self.rejections.update(|count| count + 1);
            Status::unschedulable(reason.replace('#', &self.rejections.get().to_string()))
        })
    }

    /// The node's label `score`.
    fn score(&self, _: &Cycle, _: &(), node: Node) -> Result<i64, Status> {
        Ok(node.label("score").and_then(|score| score.parse().ok()).unwrap_or(0))
    }

    /// A pod labelled `hold` waits until one labelled `release` comes.
    fn permit(&self, cycle: &Cycle, _: &mut (), _: &str) -> Status {
        if cycle.pod().label("release").is_some() {
            cycle.cluster().waiting_pods().for_each(|pod| cycle.allow(pod));
        }
        cycle.pod().label("hold").map_or(Status::SUCCESS, |_| Status::wait(Duration::from_secs(900)))
    }

    fn pre_bind(&self, cycle: &Cycle, _: &mut (), _: &str) -> Status {
        cycle.annotate_pod("gatekeeper/version", &self.config.version);
        Status::SUCCESS
    }
}
