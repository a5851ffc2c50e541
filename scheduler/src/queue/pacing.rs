//! How much time goes to the pods that are tried only when nothing else waits.

use std::time::Duration;

use crate::clock::{Millis, millis};

/// An early attempt that fails is followed by a rest this many times as long.
const REST_FACTOR: u32 = 49;
/// Shorter rests are saved up, since the clock counts milliseconds.
const MIN_REST: Duration = Duration::from_millis(10);
/// However busy the queue is, a deferred pod is tried this often.
const DEFERRED_INTERVAL: Millis = 30_000;

#[derive(Default)]
pub(super) struct Pacing {
    rest_owed: Duration,
    rest_until: Millis,
    /// When the deferred pods get a turn ahead of the active ones.
    deferred_turn: Option<Millis>,
}

impl Pacing {
    /// From when pods may leave their backoff early again.
    pub fn rest_until(&self) -> Millis {
        self.rest_until
    }

    /// In a busy cluster every event would otherwise retry every unschedulable pod.
    pub fn record_failed_early_attempt(&mut self, now: Millis, cost: Duration) {
        self.rest_owed += cost * REST_FACTOR;
        if self.rest_owed >= MIN_REST {
            self.rest_until = now + millis(std::mem::take(&mut self.rest_owed));
        }
    }

    pub fn record_deferral(&mut self, now: Millis) {
        self.deferred_turn.get_or_insert(now + DEFERRED_INTERVAL);
    }

    pub fn is_deferred_turn(&self, now: Millis) -> bool {
        self.deferred_turn.is_some_and(|turn| turn <= now)
    }

    pub fn end_deferred_turn(&mut self, now: Millis, are_more_deferred: bool) {
        self.deferred_turn = are_more_deferred.then_some(now + DEFERRED_INTERVAL);
    }
}
