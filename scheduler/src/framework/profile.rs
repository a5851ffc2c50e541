//! A profile whose plugins are ready to be called.

use std::cell::Cell;

use berth_abi::{Events, Hook, OwnedKind, Pod};

use super::diagnosis::Diagnosis;
use super::health::{PodShape, Suspicion};
use super::profile_plugin::{Body, ProfilePlugin};
use crate::cache::Cache;
use crate::clock::Millis;
use crate::configuration::{Enabled, Implementation, PluginIndex, PluginSpec, ProfileSpec};
use crate::events::EventSet;
use crate::metrics::{self, Metrics, Text};

pub struct Profile {
    spec: ProfileSpec,
    label: Text,
    plugins: Vec<ProfilePlugin>,
    device_allocator: Option<PluginIndex>,
    /// Where the next sample of nodes begins.
    next_start_node: Cell<usize>,
}

impl Profile {
    pub(crate) fn new(spec: &ProfileSpec, cache: &mut Cache, metrics: &Metrics) -> anyhow::Result<Self> {
        let label = metrics::label(spec.name());
        let mut plugins = Vec::new();
        for plugin in spec.plugins() {
            plugins.push(ProfilePlugin::new(plugin, &label, cache, metrics)?);
        }
        let mut filters = spec.at(Hook::Filter).iter().map(|enabled| enabled.plugin);
        let device_allocator = filters.find(|plugin| matches!(plugins[*plugin].body(), Body::DynamicResources(_)));
        Ok(Self { spec: spec.clone(), label, plugins, device_allocator, next_start_node: Cell::new(0) })
    }

    pub fn name(&self) -> &str {
        self.spec.name()
    }

    /// The profile's name in the metrics.
    pub(crate) fn label(&self) -> &Text {
        &self.label
    }

    pub(crate) fn plugins(&self) -> &[ProfilePlugin] {
        &self.plugins
    }

    pub fn plugin_name(&self, plugin: PluginIndex) -> &str {
        self.plugins[plugin].name()
    }

    /// Each Score plugin's name and weight.
    pub fn weights(&self) -> impl Iterator<Item = (&str, i64)> {
        self.at(Hook::Score).iter().map(|enabled| (self.plugin_name(enabled.plugin), enabled.weight))
    }

    pub(crate) fn plugin(&self, plugin: PluginIndex) -> &ProfilePlugin {
        &self.plugins[plugin]
    }

    pub(crate) fn next_start_node(&self) -> usize {
        self.next_start_node.get()
    }

    pub(crate) fn set_next_start_node(&self, position: usize) {
        self.next_start_node.set(position);
    }

    pub(crate) fn plugin_named(&self, name: &str) -> Option<PluginIndex> {
        self.plugins.iter().position(|plugin| **plugin.name() == *name)
    }

    pub(crate) fn percentage_of_nodes_to_score(&self) -> Option<u32> {
        self.spec.percentage_of_nodes_to_score()
    }

    /// Who runs at a hook, in order.
    pub(crate) fn at(&self, hook: Hook) -> &[Enabled] {
        self.spec.at(hook)
    }

    pub(crate) fn runs(&self, hook: Hook, plugin: PluginIndex) -> bool {
        self.at(hook).iter().any(|enabled| enabled.plugin == plugin)
    }

    pub(crate) fn reads_pod_document_at(&self, hooks: &[Hook]) -> bool {
        let mut enabled = hooks.iter().flat_map(|hook| self.at(*hook));
        enabled.any(|enabled| self.plugins[enabled.plugin].reads_pod_document())
    }

    pub(crate) fn reads(&self, kind: &OwnedKind) -> bool {
        self.plugins.iter().any(|plugin| plugin.required_kinds().contains(kind))
    }

    /// The kinds whose status the plugin sets.
    pub(crate) fn kinds_written_by(&self, plugin: PluginIndex) -> &[OwnedKind] {
        &self.spec.plugins()[plugin].declaration.writes
    }

    pub(crate) fn default_preemption(&self) -> Option<PluginIndex> {
        let mut plugins = self.at(Hook::PostFilter).iter().map(|enabled| enabled.plugin);
        plugins.find(|plugin| matches!(self.plugins[*plugin].body(), Body::DefaultPreemption(_)))
    }

    /// Whether a plugin that chooses victims has the grant to evict pods of any priority.
    pub(crate) fn evicts_any_priority(&self) -> bool {
        self.at(Hook::ChooseVictims).iter().any(|enabled| self.plugins[enabled.plugin].evicts_any_priority())
    }

    /// DynamicResources, if it runs as a filter.
    pub(crate) fn device_allocator(&self) -> Option<PluginIndex> {
        self.device_allocator
    }

    /// Whether a plugin other than DynamicResources reads devices.
    pub(crate) fn reads_devices(&self) -> bool {
        let is_reader = |spec: &PluginSpec| {
            spec.declaration.reads_devices && matches!(spec.implementation, Implementation::Plugin(_))
        };
        self.spec.plugins().iter().any(is_reader)
    }

    pub(crate) fn scoring_plugins(&self) -> impl Iterator<Item = PluginIndex> {
        self.at(Hook::Score).iter().map(|enabled| enabled.plugin)
    }

    /// Whether every sum of scores fits an `i32`.
    pub(crate) fn has_small_scores(&self) -> bool {
        let range = self.score_range();
        i32::try_from(*range.start()).is_ok() && i32::try_from(*range.end()).is_ok()
    }

    /// From the lowest to the highest total that a node can score. A weight may be negative.
    pub fn score_range(&self) -> std::ops::RangeInclusive<i64> {
        let extremes = self.at(Hook::Score).iter().map(|enabled| enabled.weight * 100);
        let lowest = extremes.clone().map(|score| score.min(0)).sum();
        let highest = extremes.map(|score| score.max(0)).sum();
        lowest..=highest
    }

    /// The events after which a pod that this plugin rejected is worth another attempt.
    pub(crate) fn queueing_hints(&self, plugin: PluginIndex) -> EventSet {
        self.plugins[plugin].queueing_hints()
    }

    /// The events after which a node that the diagnosis rejects may fit.
    pub fn queueing_hints_for(&self, diagnosis: &Diagnosis) -> EventSet {
        let mut hints = EventSet::NONE;
        for plugin in diagnosis.plugins() {
            hints |= self.queueing_hints(plugin);
        }
        if diagnosis.gives_way() {
            hints |= EventSet::TURN_ENDED;
        }
        // Otherwise Berth itself rejects a node only for a pod on it that cannot be read, or for room that is kept.
        if diagnosis.statuses().iter().any(|status| status.plugin.is_none()) {
            hints |= Events::POD_REMOVED.into();
        }
        hints
    }

    /// Whether each plugin that has failed of late has also passed a pod like this one.
    pub(crate) fn is_proven_on(&self, pod: Pod) -> bool {
        let shape = PodShape::of(pod);
        let mut healths = self.plugins.iter().map(|plugin| plugin.health());
        healths.all(|health| health.is_clean() || health.has_placed_like(shape))
    }

    /// How likely the plugins are to fail on this pod, going by their recent faults.
    pub(crate) fn suspicion(&self, pod: Pod, now: Millis) -> Option<Suspicion> {
        let mut worst = None;
        for plugin in &self.plugins {
            let mut health = plugin.health();
            if !health.is_clean() {
                health.forget_old_faults(now);
                worst = worst.max(health.suspicion(PodShape::of(pod)));
            }
        }
        worst
    }
}
