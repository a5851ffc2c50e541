//! A whole attempt for one pod, on a copy of the live cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use berth_abi::Kind;
use berth_scheduler::Explanation;
use berth_scheduler::ingest::Change;
use serde_json::Value;

use crate::cluster::Session;

const LOAD_TIMEOUT: Duration = Duration::from_secs(300);

pub fn explain(session: &mut Session, pod: &Value) -> anyhow::Result<Explanation> {
    load_cluster(session)?;
    explain_as_pending(session, pod)
}

fn load_cluster(session: &mut Session) -> anyhow::Result<()> {
    session.watch();
    let started = Instant::now();
    while !session.is_settled() {
        session.pump(None)?;
        ensure!(!session.is_stopping() && started.elapsed() < LOAD_TIMEOUT, "the cluster was not loaded");
        if let Some(reason) = session.scheduler().refusal() {
            bail!("{reason}");
        }
    }
    Ok(())
}

/// In our copy of the cluster, the pod becomes pending again.
fn explain_as_pending(session: &mut Session, pod: &Value) -> anyhow::Result<Explanation> {
    let mut pending = pod.clone();
    remove(&mut pending, "spec", "nodeName");
    remove(&mut pending, "metadata", "deletionTimestamp");
    remove(&mut pending, "status", "phase");
    if pod["spec"]["nodeName"].is_string() {
        remove(&mut pending, "status", "nominatedNodeName");
    }
    let kind = Arc::new(Kind::POD.into());
    let uid = pod["metadata"]["uid"].as_str().unwrap_or_default();
    let addition = Change::parse(&kind, session.watched_kinds().form(Kind::POD), &pending.to_string())?;

    let scheduler = session.scheduler_mut();
    scheduler.apply(Change::Deleted { kind, key: uid.into() })?;
    scheduler.apply(addition)?;
    let is_member = scheduler.pod_by_uid(uid).is_some_and(|pod| scheduler.cluster().pod_at(pod).gang().is_some());
    let mut explanation = scheduler.explain(uid).context("the pod could not be read")?;
    // A gang that does not fit has one reason, which every node would repeat.
    if is_member && explanation.nodes.iter().all(|node| node.reason.as_ref() == explanation.outcome.as_ref().err()) {
        explanation.nodes.clear();
    }
    Ok(explanation)
}

fn remove(manifest: &mut Value, parent: &str, field: &str) {
    if let Some(Value::Object(parent)) = manifest.get_mut(parent) {
        parent.remove(field);
    }
}
