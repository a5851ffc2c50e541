//! A config whose plugins have all been loaded and have accepted their settings.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use berth_abi::host::Snapshot;
use berth_scheduler::configuration::Configuration;
use berth_scheduler::metrics::Metrics;
use berth_scheduler::{Mode, Scheduler};

use super::guest::Guest;
use crate::config::Config;

#[derive(Clone)]
pub struct Loaded {
    pub config: Config,
    /// What the scheduler runs.
    pub configuration: Configuration,
    /// In step with each profile's plugins; `None` for a default plugin.
    pub guests_by_profile: Vec<Vec<Option<Arc<Guest>>>>,
}

impl Loaded {
    pub fn guests(&self) -> impl Iterator<Item = &Arc<Guest>> {
        self.guests_by_profile.iter().flatten().flatten()
    }

    /// A scheduler that runs these plugins on an empty cluster.
    pub fn scheduler(&self, mode: Mode, metrics: Arc<Metrics>) -> anyhow::Result<Scheduler> {
        Scheduler::new(mode, &self.configuration, Snapshot::new()?, metrics, stopwatch)
    }
}

fn stopwatch() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}
