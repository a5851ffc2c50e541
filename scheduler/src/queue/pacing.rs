//! How much time goes to the pods that are tried only when nothing else waits, and to costly attempts that keep failing.

use std::time::Duration;

use crate::clock::{Millis, millis};

/// An early attempt that fails is followed by a rest this many times as long.
const REST_FACTOR: u32 = 49;
/// Shorter rests are saved up, since the clock counts milliseconds.
const MIN_REST: Duration = Duration::from_millis(10);
/// A fruitless attempt that takes longer than this is costly.
const COSTLY: Duration = Duration::from_millis(10);
/// Costly attempts together take about one part in so many of the time.
const SHARE_OF_COSTLY: u32 = 10;
/// A pod that could now preempt, or save room, does so only after its rest.
const LONGEST_COSTLY_REST: Millis = 30_000;
/// However busy the queue is, a deferred pod is tried this often.
const DEFERRED_INTERVAL: Millis = 30_000;

#[derive(Default)]
pub(super) struct Pacing {
    rest_owed: Duration,
    rest_until: Millis,
    /// Until when the time for costly attempts is used up.
    booked_until: Millis,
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

    /// How long a fruitless attempt's pods must wait for their next. Costly ones queue up behind each other.
    pub fn book_rest(&mut self, now: Millis, cost: Duration) -> Millis {
        if cost < COSTLY {
            return 0;
        }
        let rest = (self.booked_until - now).max(0) + millis(cost * SHARE_OF_COSTLY);
        self.booked_until = now + rest.min(LONGEST_COSTLY_REST);
        self.booked_until - now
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn costly_attempts_share_a_tenth_of_the_time_and_cheap_ones_are_not_held_up() {
        let mut pacing = Pacing::default();
        let second = Duration::from_secs(1);
        assert_eq!([1000, 2000, 3000, 4000].map(|now| pacing.book_rest(now, second)), [10_000, 19_000, 28_000, 30_000]);
        assert_eq!(pacing.book_rest(4000, Duration::from_millis(1)), 0);
        assert_eq!(pacing.book_rest(34_000, second), 10_000);
    }
}
