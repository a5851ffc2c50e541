//! What the scheduler remembers of a pod that has no node, whichever scheduler it names.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use berth_abi::Kind;
use berth_objects::Document;

use crate::clock::Millis;
use crate::framework::{ShareId, SortKey};
use crate::ingest;
use crate::pod_status::StatusSync;

pub(crate) struct PendingPod {
    pub manifest: Manifest,
    /// Why Berth cannot judge it.
    pub unsupported: Option<String>,
    /// Breaks ties in the queue.
    pub arrival: u64,
    /// On the stopwatch.
    pub first_seen: Duration,
    /// When it was created, or last failed.
    pub queued_at: Millis,
    /// What QueueSort last gave it.
    pub sort_key: SortKey,
    /// What QueueShare last gave it.
    pub share: Option<ShareId>,
    pub attempts: u32,
    pub failures: Failures,
    pub gate_report: Option<GateReport>,
    pub status: StatusSync,
}

/// What the pod's owner was last told of the PreEnqueue plugin that keeps it out.
pub(crate) struct GateReport {
    pub message: String,
    pub made_at: Millis,
}

/// One version of the pod.
pub(crate) struct Manifest {
    json: Arc<str>,
    document: Option<Rc<Document>>,
}

impl Manifest {
    pub fn new(json: &Arc<str>) -> Self {
        Self { json: Arc::clone(json), document: None }
    }

    pub fn json(&self) -> Arc<str> {
        Arc::clone(&self.json)
    }

    /// It is parsed when a plugin first needs it.
    pub fn document(&mut self) -> anyhow::Result<Rc<Document>> {
        if let Some(document) = &self.document {
            return Ok(Rc::clone(document));
        }
        let document = Rc::new(ingest::document(&Kind::POD.into(), &self.json)?);
        Ok(Rc::clone(self.document.insert(document)))
    }
}

/// The bounds of a pod's backoff.
#[derive(Clone, Copy, Default)]
pub(crate) struct BackoffPolicy {
    pub initial: Millis,
    pub max: Millis,
}

/// Errors and rejections count apart, as in kube-scheduler: a pod that has long been unschedulable
/// is retried soon after one error, and an outage does not lengthen later backoffs.
#[derive(Default)]
pub(crate) struct Failures {
    rejections: u32,
    consecutive_errors: u32,
    backoff_until: Millis,
}

impl Failures {
    pub fn record_rejection(&mut self, now: Millis, policy: BackoffPolicy) {
        self.consecutive_errors = 0;
        self.rejections = self.rejections.saturating_add(1);
        self.backoff_until = now + policy.after(self.rejections);
    }

    pub fn back_off_until(&mut self, time: Millis) {
        self.backoff_until = self.backoff_until.max(time);
    }

    pub fn record_error(&mut self, now: Millis, policy: BackoffPolicy) {
        self.consecutive_errors = self.consecutive_errors.saturating_add(1);
        self.backoff_until = now + policy.after(self.consecutive_errors);
    }

    pub fn backoff_until(&self) -> Millis {
        self.backoff_until
    }
}

impl BackoffPolicy {
    fn after(self, failures: u32) -> Millis {
        let doublings = failures.saturating_sub(1).min(30);
        self.initial.saturating_mul(1 << doublings).min(self.max)
    }
}
