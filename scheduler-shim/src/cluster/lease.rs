//! Leader election.
//!
//! Every write is conditional on the version last read. Nobody trusts another machine's clock: a
//! standby takes over a lease that it has seen unchanged for the lease's duration, and a leader's
//! term ends at the renew deadline, counted from *before* its last successful renewal was sent.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::api::{Api, ApiError};
use super::{Inbox, Message};
use crate::config::LeaderElection;

/// One unbroken spell as leader. Once over, it never resumes.
pub struct Term(Mutex<Option<Instant>>);

impl Term {
    /// For a scheduler that does not elect.
    pub fn endless() -> Arc<Self> {
        Arc::new(Self(None.into()))
    }

    pub fn is_over(&self) -> bool {
        self.0.lock().is_some_and(|end| Instant::now() >= end)
    }

    fn ended_within(&self, time: Duration) -> bool {
        self.0.lock().is_some_and(|end| end.elapsed() < time)
    }

    /// Moves the end, unless it has come.
    fn set_end(&self, end: Instant) -> bool {
        let mut current = self.0.lock();
        current.as_mut().filter(|current| Instant::now() < **current).map(|current| *current = end).is_some()
    }
}

/// Names this process in the lease and in events.
pub(super) fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// RFC 3339 with microseconds, as `MicroTime` demands.
pub(super) fn micro_time() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

pub struct Elector {
    api: Api,
    inbox: Inbox,
    config: LeaderElection,
    identity: String,
    /// The lease as last read or written, and since when its spec has been so.
    observed: Option<(Value, Instant)>,
    term: Option<Arc<Term>>,
    last_complaint: Option<String>,
}

impl Elector {
    pub fn new(api: &Api, inbox: Inbox, config: LeaderElection) -> Self {
        let identity = format!("{}_{:016x}", hostname(), fastrand::u64(..));
        Self { api: api.unthrottled(), inbox, config, identity, observed: None, term: None, last_complaint: None }
    }

    fn collection(&self) -> String {
        format!(
            "/apis/coordination.k8s.io/v1/namespaces/{}/leases",
            self.config.namespace.as_deref().unwrap_or("kube-system")
        )
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.config.name)
    }

    /// Tries once to take or keep the lease. Gives the term if one begins.
    pub async fn step(&mut self) -> Option<Arc<Term>> {
        let started = Instant::now();
        // Half, so that one lost reply leaves time for another try.
        let outcome = tokio::time::timeout(self.config.renew_deadline / 2, self.claim()).await;
        let outcome = outcome
            .unwrap_or_else(|_| Err(ApiError::transport(anyhow::anyhow!("the API server did not reply in time"))));
        let (end, mut begun) = (started + self.config.renew_deadline, None);
        // What was sent in a term that lapsed gets as long to land as another replica would give it.
        let margin = self.config.lease_duration.saturating_sub(self.config.renew_deadline);
        match outcome {
            Ok(true) if self.term.as_ref().is_some_and(|term| term.set_end(end) || term.ended_within(margin)) => {}
            Ok(true) => begun = Some(self.term.insert(Arc::new(Term(Some(end).into()))).clone()),
            Ok(false) => drop(self.term.take().map(|term| term.set_end(started))),
            Err(_) => {}
        }
        self.report(outcome.err().filter(|error| error.code != Some(409)));
        begun
    }

    /// Logs a new failure. One that will not pass by itself also makes the replica unready.
    fn report(&mut self, error: Option<ApiError>) {
        let complaint = error.as_ref().map(|error| {
            let rule = r#"; the scheduler's Role needs the rule {apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["get", "create", "update"]}"#;
            format!("the lease cannot be taken or renewed: {error}{}", if error.code == Some(403) { rule } else { "" })
        });
        if complaint != self.last_complaint {
            complaint.iter().for_each(|complaint| tracing::warn!("{complaint}"));
            let is_lasting = error.is_some_and(|error| !error.is_transient());
            self.inbox.send(Message::LeaseRefused(complaint.clone().filter(|_| is_lasting)));
            self.last_complaint = complaint;
        }
    }

    /// Whether the lease is ours afterwards.
    async fn claim(&mut self) -> Result<bool, ApiError> {
        let mut lease = match self.api.get_json(&self.path()).await {
            // A deleted lease says nothing of its holder, who may not have noticed yet.
            Err(error) if error.code == Some(404) => {
                let spec = self.observed.as_ref().map(|(lease, _)| &lease["spec"]);
                json!({"metadata": {"name": self.config.name}, "spec": spec})
            }
            lease => lease?,
        };
        if !lease.is_object() || !(lease["spec"].is_object() || lease["spec"].is_null()) {
            return Err(ApiError::transport(anyhow::anyhow!("the reply is not a Lease")));
        }
        let since = self
            .observed
            .take()
            .filter(|(seen, _)| seen["spec"] == lease["spec"])
            .map_or_else(Instant::now, |(_, since)| since);
        self.observed = Some((lease.clone(), since));

        let (exists, spec) = (lease["metadata"]["resourceVersion"].is_string(), &mut lease["spec"]);
        let holder = spec["holderIdentity"].as_str().unwrap_or_default();
        if holder != self.identity {
            if !holder.is_empty()
                && since.elapsed() < Duration::from_secs(spec["leaseDurationSeconds"].as_u64().unwrap_or(0))
            {
                return Ok(false);
            }
            spec["leaseTransitions"] =
                spec["leaseTransitions"].as_u64().map_or(0, |count| count.saturating_add(1)).into();
            spec["acquireTime"] = micro_time().into();
        }
        spec["holderIdentity"] = self.identity.as_str().into();
        spec["leaseDurationSeconds"] = (self.config.lease_duration.as_secs_f64().ceil() as u64).into();
        spec["renewTime"] = micro_time().into();
        let (method, path) = if exists { (Method::PUT, self.path()) } else { (Method::POST, self.collection()) };
        let written = self.api.call(method, &path, Some(&lease)).await?;
        self.observed = Some((serde_json::from_slice(&written).map_err(ApiError::transport)?, Instant::now()));
        Ok(true)
    }

    /// Campaigns until told to stop, and then hands the lease on at once.
    pub async fn run(mut self, mut stop: oneshot::Receiver<()>) {
        while tokio::time::timeout(self.config.retry_period, &mut stop).await.is_err() {
            if let Some(term) = self.step().await {
                self.inbox.send(Message::Elected(term));
            }
        }
        if self.term.take().is_some_and(|term| term.set_end(Instant::now()))
            && let Some((mut lease, _)) = self.observed.take()
            && let Some(holder) = lease.pointer_mut("/spec/holderIdentity").filter(|holder| **holder == *self.identity)
        {
            *holder = "".into();
            if let Err(error) = self.api.call(Method::PUT, &self.path(), Some(&lease)).await {
                tracing::warn!(%error, "the lease could not be released, and will expire");
            }
        }
    }
}
