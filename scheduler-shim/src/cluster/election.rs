//! This replica's part in the leader election.

use std::sync::Arc;

use berth_client::{ApiError, Candidate, Election, Elector, Term};
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::health::Health;
use super::inbox::{Inbox, Message};
use super::session::Session;

const RULE: &str = r#"{apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["get", "create", "update"]}"#;

/// The running elector.
pub struct Campaign {
    task: JoinHandle<()>,
    release: oneshot::Sender<()>,
}

impl Campaign {
    /// Also gives the term, if the first try wins one soon. Later terms arrive in the inbox.
    pub fn start(session: &Session, election: Election, is_leader: Gauge) -> (Self, Option<Arc<Term>>) {
        let candidate = Reporter {
            inbox: session.inbox().clone(),
            health: session.health().clone(),
            is_leader,
            last_logged: None,
            lasting_refusal: None,
        };
        let mut elector = Elector::new(session.api().clone(), election, candidate);
        let first_term = session.runtime().block_on(elector.try_first());
        let (release, released) = oneshot::channel();
        let task = session.runtime().spawn(elector.run(released));
        (Self { task, release }, first_term)
    }

    /// Gives the task that hands the Lease on.
    pub fn release_lease(self) -> JoinHandle<()> {
        let _ = self.release.send(());
        self.task
    }

    pub fn let_lease_expire(self) {
        self.task.abort();
    }
}

/// Passes the elector's news to the scheduling thread, the metrics and the log.
struct Reporter {
    inbox: Inbox,
    health: Arc<Health>,
    is_leader: Gauge,
    last_logged: Option<String>,
    /// As the scheduling thread last heard it.
    lasting_refusal: Option<String>,
}

impl Candidate for Reporter {
    fn stall(&self) -> Option<String> {
        self.health.stall()
    }

    fn set_leading(&mut self, is_leading: bool) {
        self.is_leader.set(is_leading.into());
    }

    fn begin_term(&mut self, term: Arc<Term>) {
        self.inbox.send(Message::Elected(term));
    }

    /// Logs a new failure. A failure that will not pass by itself also makes the replica unready.
    fn note_try(&mut self, failure: Option<&ApiError>) {
        let lasting_refusal = failure.filter(|error| !error.is_transient()).map(complaint);
        let complaint = failure.map(complaint);
        if let Some(complaint) = &complaint
            && self.last_logged.as_ref() != Some(complaint)
        {
            tracing::warn!("{complaint}");
        }
        self.last_logged = complaint;
        if lasting_refusal != self.lasting_refusal {
            self.inbox.send(Message::LeaseRefused(lasting_refusal.clone()));
            self.lasting_refusal = lasting_refusal;
        }
    }
}

fn complaint(error: &ApiError) -> String {
    let complaint = format!("the lease cannot be taken or renewed: {error}");
    if error.is_forbidden() { format!("{complaint}; the scheduler's Role needs the rule {RULE}") } else { complaint }
}
