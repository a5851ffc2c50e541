//! How an attempt ended without a binding.

use crate::action::FailureKind;
use crate::clock::Millis;
use crate::events::EventSet;
use crate::framework::{Nomination, Profile, Status};
use crate::queue::{RejectedAt, Rejection};

#[derive(Clone)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// `None` for kube-scheduler's own reasons.
    pub condition_reason: Option<String>,
    /// `None` for an error, after which the pod is retried when its backoff ends.
    pub rejection: Option<Rejection>,
    /// What has happened since the plugins looked at the cluster.
    pub missed_events: EventSet,
    /// `None` leaves the pod's nomination as it is.
    pub nomination: Option<Nomination>,
}

impl Failure {
    /// As in kube-scheduler, an error withdraws the pod's nomination.
    pub fn error(message: String) -> Self {
        let nomination = Some(Nomination::default());
        Self {
            kind: FailureKind::Error,
            message,
            condition_reason: None,
            rejection: None,
            missed_events: EventSet::NONE,
            nomination,
        }
    }

    pub fn rejected(message: String, rejection: Rejection) -> Self {
        Self { kind: FailureKind::Rejection, rejection: Some(rejection), nomination: None, ..Self::error(message) }
    }

    pub fn of_status(status: &Status, profile: &Profile, rejected_at: RejectedAt) -> Self {
        if status.is_error() {
            let kind = if status.plugin.is_some() { FailureKind::PluginFault } else { FailureKind::Error };
            return Self { kind, ..Self::error(status.message()) };
        }
        Self::rejected(status.message(), Rejection::by_plugin(status.plugin, profile, rejected_at))
    }

    /// For Reserve and Permit, whose rejections kube-scheduler words as if there were one node.
    pub fn on_chosen_node(status: &Status, profile: &Profile) -> Self {
        let mut failure = Self::of_status(status, profile, RejectedAt::Reserve);
        if !status.is_error() {
            failure.message = format!("0/1 nodes are available: 1 {}.", failure.message);
        }
        failure
    }

    /// Whether the pod is rejected, with no room held or being made for it, and with no backoff of its own.
    pub fn is_fruitless(&self) -> bool {
        let is_nominated = self.nomination.as_ref().is_none_or(|nomination| nomination.node.is_some());
        !is_nominated && self.rejection.as_ref().is_some_and(|rejection| rejection.most_backoff.is_none())
    }

    /// A retry that is due sooner keeps its time.
    pub fn back_off_for(&mut self, least: Millis) {
        if let Some(rejection) = &mut self.rejection {
            let least = rejection.retry_after.map_or(least, |due| due.min(least));
            rejection.least_backoff = rejection.least_backoff.max(least);
        }
    }

    pub fn is_error(&self) -> bool {
        self.kind != FailureKind::Rejection
    }

    /// The reason of the pod's `PodScheduled` condition.
    pub fn reason(&self) -> String {
        let usual = if self.is_error() { "SchedulerError" } else { "Unschedulable" };
        self.condition_reason.clone().unwrap_or_else(|| usual.into())
    }
}
