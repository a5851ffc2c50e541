//! The two kinds of time, both of which the driver supplies.

use std::time::Duration;

/// Milliseconds: since the Unix epoch for a moment, which may be virtual, or else a span.
pub type Millis = i64;

/// Gives the time since some fixed moment. It measures what work costs, for metrics and limits.
pub type Stopwatch = fn() -> Duration;

pub(crate) fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

pub(crate) struct Clock {
    now: Millis,
    stopwatch: Stopwatch,
}

impl Clock {
    pub fn new(stopwatch: Stopwatch) -> Self {
        Self { now: 0, stopwatch }
    }

    pub fn now(&self) -> Millis {
        self.now
    }

    pub fn set_time(&mut self, now: Millis) {
        self.now = now;
    }

    pub fn read_stopwatch(&self) -> Duration {
        (self.stopwatch)()
    }

    pub fn elapsed_since(&self, started: Duration) -> Duration {
        self.read_stopwatch().saturating_sub(started)
    }
}

/// To the second.
pub(crate) fn time_of(time: Millis) -> jiff::Timestamp {
    jiff::Timestamp::from_second(time.div_euclid(1000)).unwrap_or(jiff::Timestamp::MAX)
}
