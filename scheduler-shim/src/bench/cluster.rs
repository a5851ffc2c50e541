//! The user's cluster, and the pods that the plugins are timed on.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use berth_abi::{Kind, NodeId, PodId};
use berth_objects::{Document, PodRecord};
use berth_scheduler::{Millis, Mode, ingest};
use berth_simulator::input::Manifest;
use berth_snapshot::Snapshot;
use serde_json::Value;

use crate::bad_input::BadInput;
use crate::plugins::Loaded;
use crate::simulate::exit_error;

const MAX_PODS: usize = 20;

pub struct Cluster {
    pub snapshot: Snapshot,
    pub now: Millis,
    pub nodes: Vec<NodeId>,
    pub pods: Vec<PendingPod>,
}

pub struct PendingPod {
    pub id: PodId,
    pub document: Document,
}

impl Cluster {
    pub fn load(loaded: &Loaded, mut manifests: Vec<Manifest>) -> anyhow::Result<Self> {
        if !manifests.iter().any(|manifest| manifest.is_core("Pod") && is_pending(&manifest.json)) {
            unbind_sample(&mut manifests);
        }
        let mut scheduler = loaded.scheduler(Mode::Simulate { explain: false }, Arc::default())?;
        let pending = berth_simulator::load(&mut scheduler, &manifests).map_err(exit_error)?;

        let mut pods = Vec::new();
        for uid in sample(pending) {
            if let Some(id) = scheduler.pod_by_uid(&uid)
                && let Some(json) = scheduler.pending_json(&uid)
            {
                pods.push(PendingPod { id, document: ingest::document(&Kind::POD.into(), &json)? });
            }
        }
        let nodes = Vec::from_iter(scheduler.cluster().nodes().map(|node| node.id()));
        if nodes.is_empty() || pods.is_empty() {
            return Err(anyhow!("the files must hold at least one node and one unfinished pod")).context(BadInput);
        }
        Ok(Self { now: scheduler.now(), snapshot: scheduler.into_snapshot(), nodes, pods })
    }
}

/// Takes evenly spaced items, because a dump lists similar pods together.
fn sample<T>(all: Vec<T>) -> impl Iterator<Item = T> {
    let step = all.len().div_ceil(MAX_PODS).max(1);
    all.into_iter().step_by(step)
}

fn is_pending(json: &str) -> bool {
    PodRecord::parse(json).is_ok_and(|pod| pod.is_pending())
}

/// Takes some running pods off their nodes.
fn unbind_sample(manifests: &mut [Manifest]) {
    let running = manifests.iter_mut().filter(|manifest| manifest.is_core("Pod") && unbound(&manifest.json).is_some());
    for manifest in sample(running.collect()) {
        if let Some(json) = unbound(&manifest.json) {
            manifest.json = json;
        }
    }
}

/// The pod without its node and status, unless it has finished.
fn unbound(json: &str) -> Option<String> {
    let mut pod: Value = serde_json::from_str(json).ok()?;
    pod.get_mut("spec")?.as_object_mut()?.remove("nodeName");
    if !is_pending(&pod.to_string()) {
        return None;
    }
    pod.as_object_mut()?.remove("status");
    Some(pod.to_string())
}
