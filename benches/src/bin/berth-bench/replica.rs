//! A further replica of a ReplicaSet, whose pods are spread by default.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Result, ensure};
use berth_benches::objects::{self, Size::Realistic};
use berth_scheduler::PodRef;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::driver::{Decision, Driver};
use crate::report::Target::{AtLeast, AtMost};
use crate::sizes::NODES;

const MANY_NODES: usize = 100_000;
/// Past so many, the oldest replica leaves as a new one comes.
const REPLICAS: usize = 100;
const COMPARED_PLACEMENTS: usize = 1000;

struct Rollout {
    driver: Driver,
    template: Value,
    running: VecDeque<PodRef>,
    created: usize,
}

impl Rollout {
    fn new(bench: &Bench, nodes: usize) -> Result<Self> {
        let labels = json!({"app": "web"});
        let mut template = objects::pod(Realistic, None);
        template["metadata"]["labels"] = labels.clone();
        let mut driver = Driver::with_plugins(&bench.products)?.with_cluster(nodes)?;
        driver.put(&json!({
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "metadata": {"name": "web", "namespace": template["metadata"]["namespace"]},
            "spec": {"selector": {"matchLabels": labels}},
        }))?;
        Ok(Self { driver, template, running: VecDeque::new(), created: 0 })
    }

    fn add_replica(&mut self) -> Result<Decision> {
        if self.running.len() == REPLICAS
            && let Some(oldest) = self.running.pop_front()
        {
            self.driver.delete(&oldest)?;
        }
        self.created += 1;
        self.template["metadata"]["name"] = format!("web-{}", self.created).into();
        self.template["metadata"]["uid"] = format!("uid-{}", self.created).into();
        let decision = self.driver.decide(&self.template.to_string())?;
        self.running.push_back(decision.pod.clone());
        Ok(decision)
    }

    fn time_replica(&mut self) -> Result<Duration> {
        Ok(self.add_replica()?.time)
    }
}

pub fn measure(bench: &mut Bench) -> Result<()> {
    let mut few = Rollout::new(bench, NODES)?;
    let mut afresh = Rollout::new(bench, NODES)?;
    afresh.driver.scheduler.set_reuse(false);
    let mut many = Rollout::new(bench, MANY_NODES)?;
    for _ in 0..COMPARED_PLACEMENTS {
        ensure!(few.add_replica()?.node == afresh.add_replica()?.node, "reuse has changed a placement");
        many.add_replica()?;
    }

    let [reusing, asking] = bench.timer.compare([
        ("replica/5000", &mut || few.time_replica()),
        ("replica/5000, every node asked", &mut || afresh.time_replica()),
    ])?;
    bench.report.ratio("Every node asked / a further replica, 5,000", asking, reusing, Some(AtLeast(10.0)));
    let [few, many] = bench.timer.compare([
        ("replica/5000 again", &mut || few.time_replica()),
        ("replica/100000", &mut || many.time_replica()),
    ])?;
    bench.report.ratio("A further replica, 100,000 nodes / 5,000", many, few, Some(AtMost(2.0)));
    Ok(())
}
