//! Filling a scheduler's cache from manifests.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use berth_scheduler::Scheduler;
use berth_scheduler::ingest::Change;

use crate::clock;
use crate::error::Error;
use crate::input::Manifest;

/// Gives the scheduler these objects, at the latest time that they mention. Returns the UIDs of the pending pods, in
/// the order that they were given.
pub fn load(scheduler: &mut Scheduler, manifests: &[Manifest]) -> Result<Vec<String>, Error> {
    // Nodes go first, so that they are in input order even if a pod names one earlier.
    let nodes = manifests.iter().filter(|manifest| manifest.is_core("Node"));
    let others = manifests.iter().filter(|manifest| !manifest.is_core("Node"));
    let mut origins_by_uid = HashMap::new();
    let mut pending = Vec::new();
    for manifest in nodes.chain(others) {
        let Some(change) = parse(scheduler, manifest).map_err(Error::BadInput)? else { continue };
        if let Change::Pod(pod, _) = &change {
            // Copying a pod from a dump to make another is easily done.
            if let Some(first) = origins_by_uid.insert(pod.uid().to_owned(), &manifest.origin) {
                return Err(Error::BadInput(anyhow!("{}: metadata.uid: {first} has the same one", manifest.origin)));
            }
            clock::advance_to(scheduler, pod.latest_time() + 1);
            if pod.is_pending() {
                pending.push(change);
                continue;
            }
        }
        scheduler.apply(change)?;
    }

    let uids = pending.iter().filter_map(Change::key).map(String::from).collect();
    for change in pending {
        scheduler.apply(change)?;
    }
    Ok(uids)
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
