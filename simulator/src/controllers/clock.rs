//! Virtual time. It stands still while there is work, and never goes back.

use berth_scheduler::{Millis, Scheduler};
use jiff::Timestamp;
use serde::Deserialize;

use crate::read::Manifest;

pub fn advance_to(scheduler: &mut Scheduler, time: Millis) {
    scheduler.set_time(scheduler.now().max(time));
}

pub fn timestamp(scheduler: &Scheduler) -> Timestamp {
    Timestamp::from_millisecond(scheduler.now()).unwrap_or(Timestamp::MAX)
}

/// When a measurement, such as a NodeMetrics, was taken; 0 for any other object.
pub fn sample_time(manifest: &Manifest) -> Millis {
    #[derive(Deserialize)]
    struct Sample {
        timestamp: Timestamp,
    }
    serde_json::from_str::<Sample>(&manifest.json).map_or(0, |sample| sample.timestamp.as_millisecond())
}
