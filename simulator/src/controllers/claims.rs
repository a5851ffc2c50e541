//! Resource claims in the virtual API server. The scheduler's copy of each claim serves as the stored claim.

use std::sync::Arc;

use berth_abi::Pod;
use berth_devices::api::{CLAIMS, Claim};
use berth_devices::{ClaimKey, ClaimWrite, PodClaims, Step, WriteOutcome};
use berth_scheduler::ingest::Change;
use berth_scheduler::{Scheduler, WriteId};
use serde::Serialize;
use serde_json::Value;

use crate::error::Error;

#[derive(Clone, Serialize)]
pub struct AllocatedDevice {
    pub claim: String,
    pub request: String,
    pub driver: String,
    pub pool: String,
    pub device: String,
}

/// Carries the writes out, and answers the scheduler.
pub fn write_all(scheduler: &mut Scheduler, id: WriteId, writes: &[ClaimWrite]) -> Result<(), Error> {
    let mut outcomes = Vec::new();
    let mut refusal = None;
    for write in writes {
        refusal = refusal.or(write_one(scheduler, write)?);
        outcomes
            .push(scheduler.claim(write.key()).map_or(WriteOutcome::Missing, |it| WriteOutcome::Exists(it.version())));
    }
    scheduler.finish_claim_writes(id, &outcomes, refusal);
    Ok(())
}

/// Gives the reason if the write is refused.
fn write_one(scheduler: &mut Scheduler, write: &ClaimWrite) -> Result<Option<String>, Error> {
    loop {
        match write.next_step(scheduler.claim(write.key()).map(Arc::as_ref)) {
            Step::Done => return Ok(None),
            Step::Refuse(reason) => return Ok(Some(reason)),
            Step::Create(json) | Step::Update { json, .. } => {
                store(scheduler, write.key(), serde_json::from_str(&json)?)?
            }
            Step::Delete => {
                scheduler.apply(Change::Deleted { kind: Arc::new(CLAIMS.into()), key: write.key().to_string() })?
            }
        }
    }
}

fn store(scheduler: &mut Scheduler, key: &ClaimKey, mut claim: Value) -> Result<(), Error> {
    let version = scheduler.claim(key).map_or(0, |claim| claim.version()).saturating_add(1);
    if let Some(metadata) = claim.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.insert("resourceVersion".into(), version.to_string().into());
    }
    let form = scheduler.watched_kinds().form(CLAIMS);
    Ok(scheduler.apply(Change::parse(&Arc::new(CLAIMS.into()), form, &claim.to_string())?)?)
}

fn claims_of(scheduler: &Scheduler, pod: Pod) -> Vec<(ClaimKey, Arc<Claim>)> {
    let mut keys = PodClaims::keys_of(pod);
    let mut seen = std::collections::HashSet::new();
    keys.retain(|key| seen.insert(key.clone()));
    let claims = keys.into_iter().filter_map(|key| Some((scheduler.claim(&key)?.clone(), key)));
    claims.filter(|(claim, _)| claim.is_reserved_for(pod.uid())).map(|(claim, key)| (key, claim)).collect()
}

pub fn devices_of(scheduler: &Scheduler, pod: Pod) -> Vec<AllocatedDevice> {
    let mut devices = Vec::new();
    for (key, claim) in claims_of(scheduler, pod) {
        for result in claim.allocation().iter().flat_map(|allocation| &allocation.devices.results) {
            devices.push(AllocatedDevice {
                claim: key.name.clone(),
                request: result.request.clone(),
                driver: result.driver.clone(),
                pool: result.pool.clone(),
                device: result.device.clone(),
            });
        }
    }
    devices
}

/// What the claim controller does when a pod goes.
pub fn release_all(scheduler: &mut Scheduler, uid: &str) -> Result<(), Error> {
    let Some(pod) = scheduler.pod_by_uid(uid) else { return Ok(()) };
    for (key, claim) in claims_of(scheduler, scheduler.cluster().pod_at(pod)) {
        write_one(scheduler, &ClaimWrite::releasing(key, claim, uid))?;
    }
    Ok(())
}
