//! How long a pod waits after it has failed.

use crate::clock::Millis;

/// The bounds of a pod's backoff.
#[derive(Clone, Copy, Default)]
pub(super) struct BackoffPolicy {
    initial: Millis,
    max: Millis,
}

/// Errors and rejections count apart, as in kube-scheduler: a pod that has long been unschedulable
/// is retried soon after one error, and an outage does not lengthen later backoffs.
#[derive(Default)]
pub(super) struct Failures {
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

    pub fn end_backoff_by(&mut self, time: Millis) {
        self.backoff_until = self.backoff_until.min(time);
    }

    pub fn was_last_an_error(&self) -> bool {
        self.consecutive_errors > 0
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
    pub fn new(initial: Millis, max: Millis) -> Self {
        Self { initial, max }
    }

    pub fn longest(self) -> Millis {
        self.max
    }

    fn after(self, failures: u32) -> Millis {
        let doublings = failures.saturating_sub(1).min(30);
        self.initial.saturating_mul(1 << doublings).min(self.max)
    }
}
