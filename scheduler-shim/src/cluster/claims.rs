//! Writing a pod's resource claims.
//!
//! A write ends only once it is known where it has left the claim, since until then the scheduler keeps its
//! devices from other pods. Each update names a version, so one that is delayed cannot land on a later one.

use std::sync::Arc;

use berth_devices::api::Claim;
use berth_devices::{ClaimWrite, Step, WriteOutcome};
use berth_scheduler::PodRef;
use http::Method;
use serde_json::{Value, json};

use super::client::{Client, TRIES};
use super::error::ApiError;
use super::{api, pod};

/// Many pods may reserve one claim at once, and each round lets one of them through.
const MAX_CONFLICTS: u32 = 300;

#[derive(Default)]
pub struct Written {
    pub outcomes: Vec<WriteOutcome>,
    pub error: Option<String>,
}

/// It stops at the first failure, unless it is undoing.
pub async fn write_all(client: &Client, pod: &PodRef, writes: &[ClaimWrite], pod_status: Option<Value>) -> Written {
    let mut written = Written::default();
    for write in writes {
        let mut editor = Editor { client, write, current: write.known().cloned(), has_written: false };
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
        written.error = announce_extended_claim(client, pod, status).await.err();
    }
    written
}

async fn announce_extended_claim(client: &Client, pod: &PodRef, status: Value) -> Result<(), String> {
    let patch = json!({"metadata": {"uid": pod.uid}, "status": {"extendedResourceClaimStatus": status}});
    let reply = pod::patch(client, pod, &patch).await.and_then(|reply| api::parse::<Value>(&reply));
    let stored = reply.map_err(|error| format!("update pod {pod} ExtendedResourceClaimStatus: {error}"))?;
    if stored["status"]["extendedResourceClaimStatus"].is_null() {
        return Err("the API server does not have the feature DRAExtendedResource".into());
    }
    Ok(())
}

struct Editor<'a> {
    client: &'a Client,
    write: &'a ClaimWrite,
    /// `None` if there is no such claim.
    current: Option<Arc<Claim>>,
    /// Or may have.
    has_written: bool,
}

fn parse(reply: &[u8]) -> Result<Arc<Claim>, ApiError> {
    let json = str::from_utf8(reply).map_err(ApiError::transport)?;
    Ok(Claim::parse(json).map_err(ApiError::transport)?.into())
}

impl Editor<'_> {
    fn collection(&self) -> String {
        format!("/apis/resource.k8s.io/v1/namespaces/{}/resourceclaims", self.write.key().namespace)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.write.key().name)
    }

    fn outcome(&self) -> WriteOutcome {
        match &self.current {
            Some(claim) => WriteOutcome::Exists(claim.version()),
            None if self.has_written => WriteOutcome::Missing,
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
        let uid = self.current.as_ref().map(|claim| claim.uid());
        let (method, path, body) = match step {
            Step::Create(claim) => (Method::POST, self.collection(), claim),
            Step::Update(claim) => (Method::PUT, self.path(), claim),
            Step::UpdateStatus(claim) => (Method::PUT, self.path() + "/status", claim),
            Step::Delete => (Method::DELETE, self.path(), json!({"preconditions": {"uid": uid}})),
            Step::Done | Step::Refuse(_) => return Ok(()),
        };
        self.has_written = true;
        let reply = self.client.send_once(method.clone(), &path, Some(&body)).await?;
        if method == Method::DELETE {
            return self.read().await;
        }
        self.current = Some(parse(&reply)?);
        Ok(())
    }

    async fn read(&mut self) -> Result<(), ApiError> {
        self.current = match self.client.send(Method::GET, &self.path(), None).await {
            Ok(reply) => Some(parse(&reply)?),
            Err(error) if error.is_not_found() => None,
            Err(error) => return Err(error),
        };
        Ok(())
    }

    /// Even a 403 passes if it must: an API server that has just started has yet to load its roles.
    async fn read_until_known(&mut self, must_know: bool) -> Result<(), ApiError> {
        loop {
            match self.read().await {
                Err(error) if must_know => error.back_off(TRIES).await,
                outcome => return outcome,
            }
        }
    }
}
