//! The virtual API server. It accepts every write, and reports the result at once, as a watch would.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_abi::{Cluster, Kind, Pod};
use berth_scheduler::ingest::Change;
use berth_scheduler::{PodRef, Scheduler};
use serde_json::{Value, json};

use super::{claims, clock, storage};
use crate::error::Error;

/// The labels that a binding copies from the node to the pod, and the Kubernetes version that begins to.
const TOPOLOGY_LABELS: [&str; 2] = ["topology.kubernetes.io/zone", "topology.kubernetes.io/region"];
const COPIES_TOPOLOGY_FROM: u32 = 35;

/// Where a pod goes, and what plugins write on it.
pub struct Binding {
    pub node: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

pub fn bind(scheduler: &mut Scheduler, pod: &PodRef, binding: Binding) -> Result<(), Error> {
    let mut manifest: Value = serde_json::from_str(&scheduler.pending_json(&pod.uid).unwrap_or_default())?;
    let topology = topology_labels(scheduler.cluster(), &binding.node);
    manifest["spec"]["nodeName"] = binding.node.into();
    manifest["status"]["conditions"] =
        json!([{"type": "PodScheduled", "status": "True", "lastTransitionTime": clock::timestamp(scheduler)}]);
    for (key, value) in binding.labels.into_iter().chain(topology) {
        manifest["metadata"]["labels"][key] = value.into();
    }
    for (key, value) in binding.annotations {
        manifest["metadata"]["annotations"][key] = value.into();
    }
    store(scheduler, &manifest)
}

/// Sets these fields in the status of a pod that has no node.
pub fn update_status(scheduler: &mut Scheduler, pod: &PodRef, fields: &Value) -> Result<(), Error> {
    let Some(json) = scheduler.pending_json(&pod.uid) else { return Ok(()) };
    let mut manifest: Value = serde_json::from_str(&json)?;
    for (name, value) in fields.as_object().into_iter().flatten() {
        manifest["status"][name] = value.clone();
    }
    store(scheduler, &manifest)
}

fn store(scheduler: &mut Scheduler, manifest: &Value) -> Result<(), Error> {
    let form = scheduler.watched_kinds().form(Kind::POD);
    let change = Change::parse(&Arc::new(Kind::POD.into()), form, &manifest.to_string())?;
    Ok(scheduler.apply(change)?)
}

fn topology_labels(cluster: Cluster, node: &str) -> BTreeMap<String, String> {
    let is_copied = cluster.kubernetes_minor().is_none_or(|minor| minor >= COPIES_TOPOLOGY_FROM);
    let Some(node) = cluster.node(node).filter(|_| is_copied) else { return BTreeMap::new() };
    TOPOLOGY_LABELS.into_iter().filter_map(|key| Some((key.into(), node.label(key)?.into()))).collect()
}

pub fn delete(scheduler: &mut Scheduler, uid: &str) -> Result<(), Error> {
    claims::release_all(scheduler, uid)?;
    storage::release_ephemeral(scheduler, uid)?;
    Ok(scheduler.apply(Change::Deleted { kind: Arc::new(Kind::POD.into()), key: uid.into() })?)
}

pub fn pod<'a>(scheduler: &'a Scheduler, uid: &str) -> Option<Pod<'a>> {
    Some(scheduler.cluster().pod_at(scheduler.pod_by_uid(uid)?))
}
