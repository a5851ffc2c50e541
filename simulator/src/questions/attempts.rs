use std::collections::HashMap;

use berth_scheduler::Scheduler;

/// A pod is tried at most this often while no other pod is placed.
const MAX_FRUITLESS_ATTEMPTS: u32 = 4;

/// Each pod's failed attempts since the last placement. A cluster would retry for ever, but a simulation has to end.
#[derive(Default)]
pub struct FailedAttempts {
    by_uid: HashMap<String, u32>,
    given_up: Vec<String>,
}

impl FailedAttempts {
    pub fn count(&mut self, scheduler: &mut Scheduler, uid: &str) {
        let failures = self.by_uid.entry(uid.into()).or_default();
        *failures += 1;
        if *failures >= MAX_FRUITLESS_ATTEMPTS {
            give_up(scheduler, uid);
            self.given_up.push(uid.into());
        }
    }

    /// A placement may let any other pod fit.
    pub fn reset(&mut self) {
        self.by_uid.clear();
    }

    /// For a change that did not come from the scheduler, such as a pod that has left.
    pub fn start_over(&mut self, scheduler: &mut Scheduler) {
        self.reset();
        for uid in self.given_up.drain(..) {
            if let Some(pod) = scheduler.pod_by_uid(&uid) {
                scheduler.take_up(pod);
            }
        }
    }
}

pub fn give_up(scheduler: &mut Scheduler, uid: &str) {
    if let Some(pod) = scheduler.pod_by_uid(uid) {
        scheduler.give_up(pod);
    }
}
