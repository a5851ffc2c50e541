//! Switching to another configuration.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::state::{Mode, Scheduler};
use crate::clock::millis;
use crate::configuration::Configuration;
use crate::framework::Profile;
use crate::ingest::WatchedKinds;
use crate::pending::BackoffPolicy;

impl Scheduler {
    /// Cycles in progress finish on the old configuration, and every other pod is retried.
    pub fn configure(&mut self, configuration: &Configuration) -> anyhow::Result<()> {
        let mut configuration = configuration.clone();
        if self.mode == Mode::Extender {
            configuration = configuration.without_default_plugins();
        }
        let mut profiles = Vec::new();
        for spec in &configuration.profiles {
            profiles.push(Rc::new(Profile::new(spec, &mut self.cache, self.runtime.metrics())?));
        }

        for retired in std::mem::replace(&mut self.profiles, profiles) {
            self.retired_profiles.push(Rc::downgrade(&retired));
        }
        self.backoff =
            BackoffPolicy { initial: millis(configuration.initial_backoff), max: millis(configuration.max_backoff) };
        self.enqueue_all("ConfigChange");
        self.set_watched_kinds(configuration.watched_kinds());

        self.free_retired_kinds();
        self.cache.trim_stores();
        self.drop_retired_metrics();
        Ok(())
    }

    fn set_watched_kinds(&mut self, kinds: WatchedKinds) {
        for (kind, _) in self.watched_kinds.iter() {
            if kinds.get(kind).is_none() {
                self.new_events |= self.cache.end_refusal(kind);
                self.retired_kinds.push(kind.clone());
            }
        }
        self.retired_kinds.retain(|kind| kinds.get(kind).is_none());
        self.watched_kinds = kinds;
    }

    /// Frees the objects that no plugin reads any more, once no cycle of an old profile is left.
    pub(super) fn free_retired_kinds(&mut self) {
        self.retired_profiles.retain(|profile| profile.strong_count() > 0);
        if self.retired_kinds.is_empty() || !self.retired_profiles.is_empty() {
            return;
        }
        for kind in std::mem::take(&mut self.retired_kinds) {
            self.cache.remove_kind(&kind);
            // Those that could not be read are not in the cache.
            self.delete_all_but(&kind, &FxHashSet::default());
        }
        self.apply_postponed();
        self.serve_requests();
    }

    fn drop_retired_metrics(&self) {
        let plugins = || self.profiles.iter().flat_map(|profile| profile.plugins());
        self.metrics().retain(&|(key, value)| match *key {
            "profile" => self.profiles.iter().any(|profile| profile.label() == value),
            "plugin" => plugins().any(|plugin| plugin.label() == value),
            _ => true,
        });
    }
}
