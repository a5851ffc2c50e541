//! How long a pod really runs in a replay. On a cluster no plugin would know that, so it is taken off the pod.

use std::sync::Arc;

use anyhow::Context;
use berth_abi::Kind;
use berth_scheduler::ingest::Change;
use berth_scheduler::{Millis, Scheduler};
use serde_json::{Value, json};

use crate::controllers::history::RUN_SECONDS as ANNOTATION;
use crate::controllers::load::NewPod;
use crate::error::Error;
use crate::read::json;

/// `None` if the pod does not say.
pub fn take_from(pod: &mut NewPod, scheduler: &Scheduler) -> Result<Option<Millis>, Error> {
    if !pod.json.contains(ANNOTATION) {
        return Ok(None);
    }
    let mut manifest: Value = serde_json::from_str(&pod.json)?;
    let Some(written) = manifest["metadata"]["annotations"][ANNOTATION].as_str() else { return Ok(None) };
    let name = format!("Pod {}/{}", pod.record.namespace(), pod.record.name());
    let problem = || format!("{name}: the annotation {ANNOTATION} is {written:?}, and not a whole number");
    let seconds: u32 = written.trim().parse().ok().with_context(problem).map_err(Error::BadInput)?;

    json::remove(&mut manifest, "/metadata/annotations", ANNOTATION);
    if manifest["metadata"]["annotations"] == json!({}) {
        json::remove(&mut manifest, "/metadata", "annotations");
    }
    let form = scheduler.watched_kinds().form(Kind::POD);
    if let Change::Pod(record, Some(json)) = Change::parse(&Arc::new(Kind::POD.into()), form, &manifest.to_string())? {
        pod.record = record;
        pod.json = json;
    }
    Ok(Some(Millis::from(seconds) * 1000))
}
