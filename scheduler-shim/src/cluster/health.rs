//! What `/livez` and `/readyz` answer. The answers come even while the scheduling thread is stuck.

use std::time::{Duration, Instant};

use berth_client::{Api, UNAUTHORIZED};
use parking_lot::Mutex;

/// Well above the second for which an idle scheduling thread sleeps.
const MIN_PATIENCE: Duration = Duration::from_secs(5);

pub struct Health {
    api: Api,
    /// How long a stall, or a refusal of our credentials, may last before the process is not live.
    patience: Duration,
    /// When the scheduling thread last finished a piece of work or woke up.
    last_progress: Mutex<Instant>,
    not_loaded: Mutex<Option<String>>,
}

impl Health {
    /// A stuck leader is given `lease_duration`, which is how long a dead leader keeps its Lease.
    pub fn new(api: Api, lease_duration: Duration) -> Self {
        Self {
            api,
            patience: lease_duration.max(MIN_PATIENCE),
            last_progress: Mutex::new(Instant::now()),
            not_loaded: Mutex::new(Some("starting".into())),
        }
    }

    pub fn note_progress(&self) {
        *self.last_progress.lock() = Instant::now();
    }

    pub fn set_not_loaded(&self, why: Option<String>) {
        *self.not_loaded.lock() = why;
    }

    /// Why the cluster is not loaded, if it is not.
    pub fn not_loaded(&self) -> Option<String> {
        self.not_loaded.lock().clone()
    }

    /// A complaint if the scheduling thread is stuck, whatever the cause.
    pub fn stall(&self) -> Option<String> {
        let stalled_for = self.last_progress.lock().elapsed();
        if stalled_for < self.patience {
            return None;
        }
        Some(format!("the scheduling thread has made no progress for {} s", stalled_for.as_secs()))
    }

    /// Why the process should be restarted, if it should.
    pub fn not_live(&self) -> Option<String> {
        if self.api.unauthorized_since().is_some_and(|since| since.elapsed() >= self.patience) {
            return Some(UNAUTHORIZED.into());
        }
        self.stall()
    }

    pub fn not_ready(&self) -> Option<String> {
        if self.api.unauthorized_since().is_some() {
            return Some(UNAUTHORIZED.into());
        }
        self.stall().or_else(|| self.not_loaded())
    }
}
