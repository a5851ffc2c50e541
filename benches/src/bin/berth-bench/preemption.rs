//! Finding victims on full nodes of twenty pods, with a PodDisruptionBudget for each hundred pods.

use std::time::Duration;

use anyhow::{Result, bail};
use berth_benches::objects::{self, Size::Small};
use berth_scheduler::{Action, Eviction};
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::driver::{Driver, Reaction};
use crate::report::Target::AtMost;
use crate::sizes::NODES;

const PODS_PER_NODE: usize = 20;
const PODS_PER_BUDGET: usize = 100;

fn pod(name: &str, app: usize, priority: usize, cpus: usize) -> Value {
    let container = json!({"name": "main", "image": "main:1", "resources": {"requests": {"cpu": cpus.to_string()}}});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "shop", "uid": name, "labels": {"app": format!("app-{app}")}},
        "spec": {"schedulerName": "berth", "priority": priority, "containers": [container]},
    })
}

fn budget(app: usize) -> Value {
    let name = format!("app-{app}");
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"selector": {"matchLabels": {"app": name}}},
        "status": {"disruptionsAllowed": app % 3},
    })
}

fn full_cluster(bench: &Bench, nodes: usize) -> Result<Driver> {
    let mut driver = Driver::with_plugins(&bench.products)?;
    let apps = nodes * PODS_PER_NODE / PODS_PER_BUDGET;
    for index in 0..nodes {
        let mut node = objects::node(Small, index, false);
        node["spec"] = json!({});
        node["status"]["allocatable"] = json!({"cpu": PODS_PER_NODE.to_string(), "memory": "64Gi", "pods": "110"});
        driver.put(&node)?;
    }
    for number in 0..nodes * PODS_PER_NODE {
        let mut pod = pod(&format!("resident-{number}"), number % apps, number % PODS_PER_NODE, 1);
        pod["spec"]["nodeName"] = objects::node_name(number / PODS_PER_NODE).into();
        driver.put(&pod)?;
    }
    for app in 0..apps {
        driver.put(&budget(app))?;
    }
    Ok(driver)
}

/// The evictions then fail, which leaves the cluster as it was.
fn time_preemption(driver: &mut Driver, pod: &str) -> Result<Duration> {
    let Reaction { actions, time } = driver.offer(pod)?;
    let eviction = actions.iter().find(|action| matches!(action, Action::Evict { .. }));
    let Some(Action::Evict { evictions }) = eviction else {
        bail!("the pod did not preempt: {actions:?}");
    };
    for Eviction { victim, preemptor, .. } in evictions {
        driver.scheduler.eviction_failed(&victim.uid, &preemptor.uid);
    }
    driver.delete(&evictions[0].preemptor)?;
    Ok(time)
}

pub fn measure(bench: &mut Bench) -> Result<()> {
    let mut tenth = full_cluster(bench, NODES / 10)?;
    let mut whole = full_cluster(bench, NODES)?;
    let pod = pod("urgent", usize::MAX, PODS_PER_NODE, 3).to_string();
    let [tenth, whole] = bench.timer.compare([
        ("preemption/500", &mut || time_preemption(&mut tenth, &pod)),
        ("preemption/5000", &mut || time_preemption(&mut whole, &pod)),
    ])?;
    bench.report.ratio("Preemption, 5,000 full nodes / 500", whole, tenth, Some(AtMost(10.0)));
    Ok(())
}
