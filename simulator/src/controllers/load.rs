//! Filling a scheduler's cache from manifests.

use std::sync::Arc;

use anyhow::Context;
use berth_abi::Kind;
use berth_objects::PodRecord;
use berth_scheduler::Scheduler;
use berth_scheduler::ingest::{Change, Keep};

use super::{clock, pod_document, storage};
use crate::error::Error;
use crate::read::{Manifest, Turn, json};

/// A pod that has no node, and that the scheduler has yet to be given.
#[derive(Clone)]
pub struct NewPod {
    pub record: Box<PodRecord>,
    pub json: Arc<str>,
    pub turn: Turn,
}

impl NewPod {
    /// A running pod as it was before it had a node.
    pub fn unbound(mut tree: serde_json::Value, scheduler: &Scheduler) -> Result<Option<Self>, Error> {
        json::remove(&mut tree, "/spec", "nodeName");
        let claims = tree["status"].get("resourceClaimStatuses").cloned();
        json::remove(&mut tree, "", "status");
        if let Some(claims) = claims {
            json::set(&mut tree, &["status"], "resourceClaimStatuses", claims);
        }
        let form = scheduler.watched_kinds().form(Kind::POD);
        match Change::parse(&Arc::new(Kind::POD.into()), form, &json::compact(&tree))? {
            Change::Pod(record, Some(json)) => Ok(Some(Self { record, json, turn: Turn::default() })),
            _ => Ok(None),
        }
    }

    pub fn create(self, scheduler: &mut Scheduler) -> Result<(), Error> {
        if scheduler.reads_pod_documents() {
            return add_with_whole_document(scheduler, self.record, &self.json);
        }
        Ok(scheduler.apply(Change::Pod(self.record, Some(self.json)))?)
    }
}

/// The record stays as the file has it, so that no answer depends on whether a plugin reads documents.
fn add_with_whole_document(scheduler: &mut Scheduler, mut record: Box<PodRecord>, written: &str) -> Result<(), Error> {
    let mut tree = serde_json::from_str(written).map_err(|error| Error::BadInput(error.into()))?;
    pod_document::complete(&mut tree, &record, scheduler.now());
    let form = scheduler.watched_kinds().form(Kind::POD);
    let whole = Change::parse(&Arc::new(Kind::POD.into()), form, &json::compact(&tree)).map_err(Error::BadInput)?;
    let Change::Pod(whole, json) = whole else { return Ok(()) };
    record.document = whole.document;
    record.protobuf = whole.protobuf;
    Ok(scheduler.apply(Change::Pod(record, json))?)
}

/// Gives the scheduler these objects, at the latest time that they mention. Returns the UIDs of the pending pods, in
/// the order that they were given.
pub fn load(scheduler: &mut Scheduler, manifests: &[Manifest]) -> Result<Vec<String>, Error> {
    let pods = load_all_but_pending(scheduler, manifests)?;
    advance_past(scheduler, &pods);
    let uids = pods.iter().map(|pod| pod.record.uid().into()).collect();
    for pod in pods {
        pod.create(scheduler)?;
    }
    Ok(uids)
}

pub fn advance_past(scheduler: &mut Scheduler, pods: &[NewPod]) {
    for pod in pods {
        clock::advance_to(scheduler, pod.record.latest_time() + 1);
    }
}

pub fn load_all_but_pending(scheduler: &mut Scheduler, manifests: &[Manifest]) -> Result<Vec<NewPod>, Error> {
    // Nodes go first, so that they are in input order even if a pod names one earlier.
    let nodes = manifests.iter().filter(|manifest| manifest.is_core("Node"));
    let others = manifests.iter().filter(|manifest| !manifest.is_core("Node"));
    let mut pending = Vec::new();
    for manifest in nodes.chain(others) {
        let Some(change) = parse(scheduler, manifest).map_err(Error::BadInput)? else { continue };
        let turn = manifest.turn.as_deref().cloned().unwrap_or_default();
        match change {
            Change::Pod(record, Some(json)) => pending.push(NewPod { record, json, turn }),
            Change::Pod(pod, None) => {
                clock::advance_to(scheduler, pod.latest_time() + 1);
                match scheduler.watched_kinds().form(Kind::POD).document {
                    Keep::Whole => add_with_whole_document(scheduler, pod, &manifest.json)?,
                    _ => scheduler.apply(Change::Pod(pod, None))?,
                }
            }
            Change::Node(node) => {
                // A kubelet may be older than the control plane, but never newer.
                if let Some(minor) = node.kubelet_minor().filter(|minor| !scheduler.cluster().is_at_least(*minor)) {
                    scheduler.apply(Change::Version { minor })?;
                }
                scheduler.apply(Change::Node(node))?;
            }
            change => {
                clock::advance_to(scheduler, clock::sample_time(manifest));
                scheduler.apply(change)?;
            }
        }
    }
    for claim in manifests.iter().filter(|manifest| manifest.awaits_volume) {
        storage::provision_at_once(scheduler, &claim.namespace, &claim.name)?;
    }
    Ok(pending)
}

/// `None` if no plugin of this scheduler reads the kind.
fn parse(scheduler: &Scheduler, manifest: &Manifest) -> anyhow::Result<Option<Change>> {
    let Some((kind, form)) = scheduler.watched_kinds().find(&manifest.api_version, &manifest.kind) else {
        return Ok(None);
    };
    let change =
        Change::parse(&Arc::new(kind.clone()), form, &manifest.json).with_context(|| manifest.origin.clone())?;
    Ok(Some(change))
}
