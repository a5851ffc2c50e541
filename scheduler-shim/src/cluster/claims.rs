//! Writing a pod's resource claims.
//!
//! A write ends only once the claim's state is known, since until then the scheduler keeps the claim's devices from
//! other pods. Each update names a version, so a delayed update cannot overwrite a later version.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_client::{ApiError, LeaderClient, TRIES, Verb};
use berth_devices::api::Claim;
use berth_devices::{ClaimKey, ClaimWrite, Step, WriteOutcome};
use berth_scheduler::PodRef;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::opaque::Original;
use super::pod;

/// Many pods may reserve one claim at once, and each round lets one of them through.
const MAX_CONFLICTS: u32 = 300;
/// The API server drops each of these fields of a pod's status unless it has the feature.
const STATUS_FEATURES: [(&str, &str); 2] = [
    ("extendedResourceClaimStatus", "DRAExtendedResource"),
    (berth_devices::CLAIM_STATUSES, "DRANodeAllocatableResources"),
];

#[derive(Default)]
pub struct Written {
    pub outcomes: Vec<WriteOutcome>,
    pub error: Option<String>,
}

/// Stops at the first write that fails, unless that write only undoes an earlier write.
pub async fn write_all(
    client: &LeaderClient,
    pod: &PodRef,
    writes: &[ClaimWrite],
    pod_status: Option<Value>,
) -> Written {
    let mut written = Written::default();
    for write in writes {
        let mut editor = Editor { client, write, current: write.known().cloned(), may_have_written: false };
        let result = editor.run().await;
        written.outcomes.push(editor.outcome());
        match result {
            Ok(()) => {}
            Err(error) if write.is_undoing() => {
                tracing::warn!(claim = write.key().to_string(), error, "a claim could not be released");
            }
            Err(error) => return Written { error: Some(error), ..written },
        }
    }
    if let Some(status) = pod_status {
        written.error = update_pod_status(client, pod, &status).await.err();
    }
    written
}

#[derive(Deserialize)]
struct PatchedPod {
    status: BTreeMap<String, Box<RawValue>>,
}

async fn update_pod_status(client: &LeaderClient, pod: &PodRef, status: &Value) -> Result<(), String> {
    let patch = json!({"metadata": {"uid": pod.uid}, "status": status});
    // Unlike a strategic patch, a merge patch replaces a list.
    let reply = client.send(Verb::MergePatch(&patch), &format!("{}/status", pod::path(pod))).await;
    let reply = reply.and_then(|reply| berth_client::parse::<PatchedPod>(&reply));
    let stored = reply.map_err(|error| format!("update the status of pod {pod}: {error}"))?;
    let is_set = |value: &Value| !value.is_null() && *value != json!([]);
    let is_stored = |field: &str| stored.status.get(field).is_some_and(|value| !["null", "[]"].contains(&value.get()));
    match STATUS_FEATURES.iter().find(|(field, _)| is_set(&status[field]) && !is_stored(field)) {
        Some((_, feature)) => Err(format!("the API server does not have the feature {feature}")),
        None => Ok(()),
    }
}

struct Editor<'a> {
    client: &'a LeaderClient,
    write: &'a ClaimWrite,
    /// `None` if there is no such claim.
    current: Option<Arc<Claim>>,
    may_have_written: bool,
}

fn collection_path(namespace: &str) -> String {
    format!("/apis/resource.k8s.io/v1/namespaces/{namespace}/resourceclaims")
}

pub fn claim_path(key: &ClaimKey) -> String {
    format!("{}/{}", collection_path(&key.namespace), key.name)
}

fn parse(reply: &[u8]) -> Result<Arc<Claim>, ApiError> {
    Ok(Claim::parse(&berth_client::into_text(reply.into())).map_err(ApiError::transport)?.into())
}

impl Editor<'_> {
    fn collection(&self) -> String {
        collection_path(&self.write.key().namespace)
    }

    fn path(&self) -> String {
        claim_path(self.write.key())
    }

    fn outcome(&self) -> WriteOutcome {
        match &self.current {
            Some(claim) => WriteOutcome::Exists(claim.version()),
            None if self.may_have_written => WriteOutcome::Missing,
            None => WriteOutcome::Unchanged,
        }
    }

    async fn run(&mut self) -> Result<(), String> {
        let describe = |error: ApiError| format!("claim {}: {error}", self.write.key());
        if self.write.is_undoing() {
            self.read().await.map_err(describe)?;
        }
        let mut tries = 0;
        let mut conflicts = 0;
        loop {
            let error = match self.write.next_step(self.current.as_deref()) {
                Step::Done => return Ok(()),
                Step::Refuse(reason) => return Err(reason),
                step => match self.send(step).await {
                    Ok(()) => continue,
                    Err(error) => error,
                },
            };
            let is_stale = error.is_conflict() || error.is_not_found();
            if is_stale {
                conflicts += 1;
            } else {
                tries += 1;
            }
            let is_worth_repeating =
                if is_stale { conflicts < MAX_CONFLICTS } else { error.is_transient() && tries < TRIES };
            if error.is_transient() || conflicts > 1 {
                error.back_off(tries).await;
            }
            if is_stale || error.may_have_landed() {
                self.read_until_known(error.may_have_landed()).await.map_err(describe)?;
            }
            if !is_worth_repeating && !error.is_unanswered() {
                return Err(describe(error));
            }
        }
    }

    async fn send(&mut self, step: Step) -> Result<(), ApiError> {
        let reply = match (step, self.current.clone()) {
            (Step::Create(json), _) => self.change(Verb::CreateFromJson(json.as_bytes()), self.collection()).await?,
            (Step::Update { edit, json }, Some(claim)) => {
                let original = Original { client: self.client, path: &self.path(), claim: &claim };
                let body = original.body_for(&edit, json).await?;
                let subresource = if edit.is_of_status() { "/status" } else { "" };
                self.change(body.verb(), self.path() + subresource).await?
            }
            (Step::Delete, Some(claim)) => {
                let options = json!({"preconditions": {"uid": claim.uid()}});
                self.change(Verb::Delete(&options), self.path()).await?;
                return self.read().await;
            }
            _ => return Ok(()),
        };
        self.current = Some(parse(&reply)?);
        Ok(())
    }

    async fn change(&mut self, verb: Verb<'_>, path: String) -> Result<Bytes, ApiError> {
        self.may_have_written = true;
        self.client.send_once(verb, &path).await
    }

    async fn read(&mut self) -> Result<(), ApiError> {
        self.current = match self.client.send(Verb::Get, &self.path()).await {
            Ok(reply) => Some(parse(&reply)?),
            Err(error) if error.is_not_found() => None,
            Err(error) => return Err(error),
        };
        Ok(())
    }

    /// With `must_know`, even a 403 is retried: an API server that has just started has yet to load its roles.
    async fn read_until_known(&mut self, must_know: bool) -> Result<(), ApiError> {
        loop {
            match self.read().await {
                Err(error) if must_know => error.back_off(TRIES).await,
                outcome => return outcome,
            }
        }
    }
}
