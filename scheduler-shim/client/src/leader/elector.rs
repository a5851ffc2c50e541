//! Leader election.
//!
//! Nobody trusts another machine's clock: a standby takes over a Lease that it has seen unchanged
//! for the Lease's duration, and a leader counts its term from *before* it sent its last renewal.
//!
//! A renewal is one request. Once a renewal has failed or is overdue, the leader sends more without
//! waiting for replies, since on a slow network there is no time to try them one after another.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::lease::{Lease, LeaseClient, collection_path};
use super::term::{Deadlines, Term};
use crate::api::Api;
use crate::error::ApiError;
use crate::identity::hostname;

const MAX_REQUESTS_IN_FLIGHT: usize = 16;

/// The Lease to contend for, and the timing, under client-go's names.
pub struct Election {
    pub namespace: String,
    pub name: String,
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
    /// What the holder adds to the Lease, for the other replicas to read.
    pub annotations: BTreeMap<String, String>,
}

impl Election {
    pub fn lease_path(&self) -> String {
        format!("{}/{}", collection_path(&self.namespace), self.name)
    }
}

/// The replica for which an [`Elector`] campaigns.
pub trait Candidate {
    /// Why the replica cannot do a leader's work, if it cannot.
    fn stall(&self) -> Option<String>;

    fn set_leading(&mut self, is_leading: bool);

    /// Receives each term but the one that [`Elector::try_first`] returns.
    fn begin_term(&mut self, term: Arc<Term>);

    /// Hears how each try at the Lease ended. Losing to another replica is not a failure.
    fn note_try(&mut self, failure: Option<&ApiError>);
}

/// The requests of one try. A standby starts at `Read`, and a leader at `Renew`.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// Writes over the version last seen. If that version is in doubt afterwards, `Read` follows.
    Renew,
    /// If the Lease is ours, free or expired, `Claim` follows.
    Read,
    /// Writes over the version just read.
    Claim,
}

struct Reply {
    step: Step,
    sent_at: Instant,
    lease: Result<Lease, ApiError>,
}

/// A write that may have landed, as a later read can show.
struct Unconfirmed {
    renew_time: String,
    sent_at: Instant,
}

pub struct Elector<C> {
    client: LeaseClient,
    candidate: C,
    config: Election,
    identity: String,
    /// As last read or written.
    lease: Lease,
    unchanged_since: Instant,
    term: Option<Arc<Term>>,
    requests: JoinSet<Reply>,
    unconfirmed: Vec<Unconfirmed>,
    next_try: Instant,
}

impl<C: Candidate> Elector<C> {
    pub fn new(api: Api, config: Election, candidate: C) -> Self {
        Self {
            client: LeaseClient::new(api, &config.namespace, &config.name),
            candidate,
            config,
            identity: format!("{}_{:016x}", hostname(), fastrand::u64(..)),
            lease: Lease::default(),
            unchanged_since: Instant::now(),
            term: None,
            requests: JoinSet::new(),
            unconfirmed: Vec::new(),
            next_try: Instant::now(),
        }
    }

    /// Gives the term, if the first try wins one soon. A slow try goes on in [`run`](Self::run).
    pub async fn try_first(&mut self) -> Option<Arc<Term>> {
        let deadline = Instant::now() + self.config.renew_deadline / 2;
        self.start_try();
        while let Ok(Some(Ok(reply))) = tokio::time::timeout_at(deadline.into(), self.requests.join_next()).await {
            if let Some(term) = self.handle(reply) {
                return Some(term);
            }
        }
        None
    }

    /// Campaigns until told to stop, and then hands the Lease on at once.
    pub async fn run(mut self, mut stop: oneshot::Receiver<()>) {
        loop {
            let deadlines = self.term.as_ref().and_then(|term| term.deadlines());
            let wake_at = deadlines.map_or(self.next_try, |deadlines| deadlines.end.min(self.next_try));
            tokio::select! {
                _ = &mut stop => break,
                Some(Ok(reply)) = self.requests.join_next() => {
                    if let Some(term) = self.handle(reply) {
                        self.candidate.begin_term(term);
                    }
                }
                () = tokio::time::sleep_until(wake_at.into()) => self.on_timer().await,
            }
        }
        self.end_term();
        self.release().await;
    }

    async fn on_timer(&mut self) {
        self.forget_expired_term();
        if Instant::now() < self.next_try {
            return;
        }
        match self.candidate.stall() {
            Some(stall) => self.resign(stall).await,
            None => self.start_try(),
        }
    }

    /// A replica that is stalled must neither keep the Lease nor take it.
    async fn resign(&mut self, stall: String) {
        self.requests = JoinSet::new();
        if self.term.is_some() {
            self.end_term();
            // Not on this thread, since a blocked log may be the cause.
            tokio::task::spawn_blocking(move || tracing::error!("{stall}; giving up the lease"));
            // Writes in flight get as long to land as they would if the Lease expired.
            tokio::time::sleep(self.config.lease_duration.saturating_sub(self.config.renew_deadline)).await;
            self.release().await;
        }
        self.next_try = Instant::now() + self.config.retry_period;
    }

    async fn release(&mut self) {
        self.requests = JoinSet::new();
        if self.lease.holder() != self.identity {
            return;
        }
        if let Err(error) = self.client.release(&self.lease, &self.identity).await {
            tracing::warn!(%error, "the lease could not be released, and will expire");
        }
    }

    fn forget_expired_term(&mut self) {
        if self.term.as_ref().is_some_and(|term| term.is_over()) {
            self.end_term();
        }
    }

    fn end_term(&mut self) {
        if let Some(term) = self.term.take() {
            term.end();
        }
        self.candidate.set_leading(false);
    }

    fn start_try(&mut self) {
        let is_retry = self.term.is_some() && !self.unconfirmed.is_empty();
        let overdue_after = self.config.retry_period.max(self.config.renew_deadline / 3);
        self.next_try = Instant::now() + if is_retry { self.config.retry_period / 2 } else { overdue_after };
        if self.requests.len() < MAX_REQUESTS_IN_FLIGHT {
            self.send(if self.term.is_some() { Step::Renew } else { Step::Read });
        }
    }

    fn send(&mut self, step: Step) {
        let sent_at = Instant::now();
        let claimed =
            self.lease.claimed_by(&self.identity, self.config.lease_duration).annotated(&self.config.annotations);
        if step != Step::Read {
            self.unconfirmed.retain(|write| write.sent_at.elapsed() < self.config.lease_duration);
            self.unconfirmed.push(Unconfirmed { renew_time: claimed.renew_time().into(), sent_at });
        }
        let client = self.client.clone();
        let request = async move {
            match step {
                Step::Read => client.read().await,
                Step::Renew | Step::Claim => client.write(&claimed).await,
            }
        };
        let timeout = self.config.renew_deadline;
        self.requests.spawn(async move {
            let lease = match tokio::time::timeout(timeout, request).await {
                Ok(lease) => lease,
                Err(_) => Err(ApiError::transport(anyhow!("the API server did not reply in time"))),
            };
            Reply { step, sent_at, lease }
        });
    }

    /// Gives the term if one begins.
    fn handle(&mut self, Reply { step, sent_at, lease }: Reply) -> Option<Arc<Term>> {
        self.forget_expired_term();
        match lease {
            Ok(lease) if step == Step::Read => self.on_read(lease, sent_at),
            Err(error) if step == Step::Read && error.is_not_found() => self.on_read(self.lease.deleted(), sent_at),
            Ok(lease) => return self.on_written(lease, sent_at),
            Err(error) => self.on_failure(step, &error, sent_at),
        }
        None
    }

    fn on_read(&mut self, lease: Lease, sent_at: Instant) {
        if !lease.has_same_spec(&self.lease) {
            self.unchanged_since = Instant::now();
        }
        self.lease = lease;
        if self.lease.holder() == self.identity {
            let landed = self.unconfirmed.iter().find(|write| write.renew_time == self.lease.renew_time());
            if let (Some(term), Some(write)) = (&self.term, landed) {
                term.extend(self.deadlines_from(write.sent_at));
            }
            return self.send(Step::Claim);
        }
        self.end_term();
        if self.lease.holder().is_empty() || self.unchanged_since.elapsed() >= self.lease.duration() {
            return self.send(Step::Claim);
        }
        self.next_try = sent_at + self.config.retry_period;
        self.candidate.note_try(None);
    }

    fn on_written(&mut self, lease: Lease, sent_at: Instant) -> Option<Arc<Term>> {
        // The other requests are about older versions.
        self.requests = JoinSet::new();
        self.unconfirmed.clear();
        self.lease = lease;
        self.unchanged_since = Instant::now();
        self.next_try = sent_at + self.config.retry_period;
        self.candidate.note_try(None);

        let deadlines = self.deadlines_from(sent_at);
        if let Some(term) = &self.term {
            term.extend(deadlines);
            return None;
        }
        self.term = Some(Term::new(deadlines));
        self.candidate.set_leading(true);
        self.term.clone()
    }

    fn on_failure(&mut self, step: Step, error: &ApiError, sent_at: Instant) {
        self.next_try = self.next_try.min(sent_at + self.config.retry_period);
        let is_outdated = error.is_conflict() || step == Step::Renew && error.is_not_found();
        if step == Step::Renew && (is_outdated || error.may_have_landed()) {
            self.send(Step::Read);
        }
        if !is_outdated {
            self.candidate.note_try(Some(error));
        }
    }

    fn deadlines_from(&self, sent_at: Instant) -> Deadlines {
        Deadlines { writes_until: sent_at + self.config.renew_deadline, end: sent_at + self.config.lease_duration }
    }
}
