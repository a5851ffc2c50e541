//! What the queue remembers of a pod that has no node.

use std::time::Duration;

use berth_abi::{Pod, PodId};
use rustc_hash::FxHashMap;

use super::backoff::Failures;
use super::rank::QueuedPod;
use crate::clock::Millis;
use crate::framework::enqueue::{ShareId, SortKey};

/// kube-scheduler's `QueuedPodInfo`.
pub(super) struct PodInfo {
    pub pod: PodId,
    /// Breaks ties in the queue.
    pub arrival: u64,
    /// On the stopwatch.
    pub first_seen: Duration,
    /// When the pod was created. Only one of equal pods is retried, so a failure must not send that one behind the others.
    pub queued_at: Millis,
    /// When the pod was created, or last failed.
    pub requeued_at: Millis,
    /// QueueSort's last answer.
    pub sort_key: SortKey,
    /// QueueShare's last answer.
    pub share: Option<ShareId>,
    /// Since when placed members of the pod's group have waited for the pod.
    pub awaited_since: Option<Millis>,
    pub attempts: u32,
    /// Pods have been evicted for this one.
    pub has_evicted: bool,
    pub failures: Failures,
    pub gate_report: Option<GateReport>,
}

/// What the pod's owner was last told of the PreEnqueue plugin that keeps the pod out.
pub(super) struct GateReport {
    pub message: String,
    pub made_at: Millis,
}

impl PodInfo {
    pub fn new(pod: Pod, arrival: Arrival, first_seen: Duration) -> Self {
        let queued_at = if pod.created_at() == 0 { arrival.at } else { pod.created_at().min(arrival.at) };
        Self {
            pod: pod.id(),
            arrival: arrival.number,
            first_seen,
            queued_at,
            requeued_at: queued_at,
            sort_key: SortKey::by_priority(pod.priority(), queued_at),
            share: None,
            awaited_since: None,
            attempts: 0,
            has_evicted: false,
            failures: Failures::default(),
            gate_report: None,
        }
    }

    pub fn queued(&self) -> QueuedPod {
        QueuedPod { sort_key: self.sort_key, arrival: self.arrival, pod: self.pod, share: self.share }
    }
}

/// A pod's place among the pods of its priority.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    number: u64,
    at: Millis,
}

#[derive(Default)]
pub(super) struct Arrivals {
    count: u64,
    /// The places of pods that have yet to be added, by UID.
    kept: FxHashMap<String, Arrival>,
}

impl Arrivals {
    pub fn keep_place_for(&mut self, uid: &str, now: Millis) {
        let arrival = self.next(now);
        self.kept.insert(uid.into(), arrival);
    }

    pub fn arrive(&mut self, uid: &str, now: Millis) -> Arrival {
        self.kept.remove(uid).unwrap_or_else(|| self.next(now))
    }

    fn next(&mut self, now: Millis) -> Arrival {
        self.count += 1;
        Arrival { number: self.count, at: now }
    }
}
