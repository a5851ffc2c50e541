//! The two kinds of time, both of which the driver supplies.

use std::time::Duration;

/// Milliseconds: since the Unix epoch for a moment, which may be virtual, or else a span.
pub type Millis = i64;

/// Gives the time since some fixed moment. It measures what work costs, for metrics and limits.
pub type Stopwatch = fn() -> Duration;

pub(crate) fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}
