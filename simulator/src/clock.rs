//! Virtual time. It stands still while there is work, and never goes back.

use berth_scheduler::{Millis, Scheduler};
use jiff::Timestamp;

pub fn advance_to(scheduler: &mut Scheduler, time: Millis) {
    scheduler.set_time(scheduler.now().max(time));
}

pub fn timestamp(scheduler: &Scheduler) -> Timestamp {
    Timestamp::from_millisecond(scheduler.now()).unwrap_or(Timestamp::MAX)
}
