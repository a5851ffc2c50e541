//! The profiles in force, and what is left of earlier configs.

use std::rc::{Rc, Weak};

use berth_abi::{Kind, OwnedKind};

use super::profile::Profile;
use crate::cache::Cache;
use crate::clock::Millis;
use crate::configuration::{Configuration, ProfileSpec};
use crate::events::EventSet;
use crate::ingest::WatchedKinds;
use crate::metrics::Metrics;
use crate::mode::Served;

pub(crate) struct Profiles {
    served: Served,
    current: Vec<Rc<Profile>>,
    /// The profiles by which the guard judges other schedulers' pods.
    guard: Vec<Rc<Profile>>,
    watched_kinds: WatchedKinds,
    /// The profiles of earlier configs, on which cycles may still run.
    retired: Vec<Weak<Profile>>,
    /// The kinds that only retired profiles read.
    retired_kinds: Vec<OwnedKind>,
}

impl Profiles {
    pub fn new(served: Served) -> Self {
        Self {
            served,
            current: Vec::new(),
            guard: Vec::new(),
            watched_kinds: WatchedKinds::default(),
            retired: Vec::new(),
            retired_kinds: Vec::new(),
        }
    }

    /// Puts the configuration's profiles in force, or changes nothing. Gives the events that this amounts to.
    pub fn replace(
        &mut self,
        configuration: &Configuration,
        guard: &[ProfileSpec],
        cache: &mut Cache,
        metrics: &Metrics,
    ) -> anyhow::Result<EventSet> {
        let mut make = |specs: &[ProfileSpec]| -> anyhow::Result<Vec<_>> {
            specs.iter().map(|spec| Ok(Rc::new(Profile::new(spec, cache, metrics)?))).collect()
        };
        let profiles = make(&configuration.profiles)?;
        self.guard = make(guard)?;
        let replaced = std::mem::replace(&mut self.current, profiles);
        self.retired.extend(replaced.iter().map(Rc::downgrade));
        let mut everything = configuration.clone();
        everything.profiles.extend_from_slice(guard);
        Ok(self.watch(everything.watched_kinds(), cache))
    }

    fn watch(&mut self, kinds: WatchedKinds, cache: &mut Cache) -> EventSet {
        let mut events = EventSet::NONE;
        for (kind, _) in self.watched_kinds.iter() {
            if kinds.get(kind).is_none() {
                events |= cache.end_refusal(kind);
                self.retired_kinds.push(kind.clone());
            }
        }
        self.retired_kinds.retain(|kind| kinds.get(kind).is_none());
        self.watched_kinds = kinds;
        events
    }

    /// The kinds that no plugin reads any more, once no cycle of a retired profile is left.
    pub fn take_unread_kinds(&mut self) -> Vec<OwnedKind> {
        self.retired.retain(|profile| profile.strong_count() > 0);
        if self.retired.is_empty() { std::mem::take(&mut self.retired_kinds) } else { Vec::new() }
    }

    pub fn current(&self) -> &[Rc<Profile>] {
        &self.current
    }

    pub fn guard(&self) -> &[Rc<Profile>] {
        &self.guard
    }

    pub fn is_current(&self, profile: &Rc<Profile>) -> bool {
        self.current.iter().any(|current| Rc::ptr_eq(current, profile))
    }

    pub fn named(&self, name: &str) -> Option<&Rc<Profile>> {
        self.current.iter().find(|profile| profile.name() == name)
    }

    pub fn named_or_first(&self, name: &str) -> Option<&Rc<Profile>> {
        self.named(name).or(self.current.first())
    }

    /// The profile that places the pods with this `schedulerName`, if they are ours.
    pub fn serving(&self, scheduler_name: &str) -> Option<&Rc<Profile>> {
        match self.served {
            Served::Named => self.named(scheduler_name),
            Served::All => self.named_or_first(scheduler_name),
            Served::None => None,
        }
    }

    pub fn watched_kinds(&self) -> &WatchedKinds {
        &self.watched_kinds
    }

    /// Whether some pods cannot be placed at all without this kind.
    pub fn require(&self, kind: &OwnedKind) -> bool {
        [Kind::NODE, Kind::POD].contains(&kind.as_kind()) || self.current.iter().any(|profile| profile.reads(kind))
    }

    /// Drops the series of the profiles and plugins that are gone.
    pub fn drop_retired_metrics(&self, metrics: &Metrics) {
        let profiles = || self.current.iter().chain(&self.guard);
        let plugins = || profiles().flat_map(|profile| profile.plugins());
        metrics.retain(&|(key, value)| match *key {
            "profile" => profiles().any(|profile| profile.label() == value),
            "plugin" => plugins().any(|plugin| plugin.label() == value),
            _ => true,
        });
    }

    pub fn update_gauges(&self, metrics: &Metrics, now: Millis) {
        metrics.plugin_info.clear();
        metrics.plugin_instances.clear();
        metrics.plugin_backed_off.clear();
        for profile in &self.current {
            for plugin in profile.plugins() {
                plugin.update_gauges(profile.label(), metrics, now);
            }
        }
    }
}
