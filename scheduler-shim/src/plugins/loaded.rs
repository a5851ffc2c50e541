//! A config whose plugins have all been loaded and have accepted their settings.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use berth_abi::Hook;
use berth_scheduler::configuration::{Configuration, PluginIndex};
use berth_scheduler::metrics::Metrics;
use berth_scheduler::{Installation, Mode, Scheduler};
use berth_snapshot::Snapshot;

use super::guest::Guest;
use super::sandboxed;
use crate::config::Config;

#[derive(Clone)]
pub struct Loaded {
    pub config: Config,
    /// What the scheduler runs.
    pub configuration: Configuration,
    /// In step with each profile's plugins; `None` for a default plugin.
    guests_by_profile: Vec<Vec<Option<Arc<Guest>>>>,
}

/// A WebAssembly plugin at one hook of one profile.
pub struct EnabledGuest<'a> {
    pub guest: &'a Guest,
    pub weight: i64,
}

impl Loaded {
    pub(super) fn new(
        config: Config,
        configuration: Configuration,
        guests_by_profile: Vec<Vec<Option<Arc<Guest>>>>,
    ) -> Self {
        Self { config, configuration, guests_by_profile }
    }

    pub fn guests(&self) -> impl Iterator<Item = &Arc<Guest>> {
        self.guests_by_profile.iter().flatten().flatten()
    }

    /// `profile` is a position in the config. A default plugin has no guest.
    pub fn guest(&self, profile: usize, plugin: PluginIndex) -> Option<&Guest> {
        self.guests_by_profile.get(profile)?.get(plugin)?.as_deref()
    }

    /// The guests that are enabled at `hook`, in every profile.
    pub fn guests_at(&self, hook: Hook) -> Vec<EnabledGuest<'_>> {
        let mut found = Vec::new();
        for (position, profile) in self.configuration.profiles.iter().enumerate() {
            for enabled in profile.at(hook) {
                if let Some(guest) = self.guest(position, enabled.plugin) {
                    found.push(EnabledGuest { guest, weight: enabled.weight });
                }
            }
        }
        found
    }

    /// Both configs must come from one loader, which keeps a guest that has not changed.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.config == other.config && self.guests().map(Arc::as_ptr).eq(other.guests().map(Arc::as_ptr))
    }

    /// For a scheduler on another thread, which then neither waits for this one's instances nor spoils what they keep.
    pub fn with_own_instances(&self) -> anyhow::Result<Self> {
        let mut apart = self.clone();
        for (profile, guests) in apart.configuration.profiles.iter_mut().zip(&mut apart.guests_by_profile) {
            for (position, guest) in guests.iter_mut().enumerate() {
                let Some(guest) = guest else { continue };
                let plugin = Arc::new(guest.plugin.with_own_instances()?);
                *guest = Arc::new(Guest { plugin, on_failure: guest.on_failure, compilation: None });
                profile.replace_plugin(position, sandboxed::spec(guest.name(), guest));
            }
        }
        Ok(apart)
    }

    /// A scheduler that runs these plugins on an empty cluster.
    pub fn scheduler(&self, mode: Mode, metrics: Arc<Metrics>) -> anyhow::Result<Scheduler> {
        self.installed_scheduler(mode, Installation::default(), metrics)
    }

    pub fn installed_scheduler(
        &self,
        mode: Mode,
        installation: Installation,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Scheduler> {
        Scheduler::new(mode, installation, &self.configuration, Snapshot::new()?, metrics, stopwatch)
    }
}

fn stopwatch() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}
