//! A profile whose plugins are ready to be called.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use berth_abi::OwnedKind;
use berth_abi::{Events, Hook, Hooks, Pod, StoreId};
use prometheus_client::metrics::counter::Counter;

use super::diagnosis::Diagnosis;
use super::health::{Health, PodShape, Suspicion};
use super::log_limit::LogLimit;
use super::memo::Memo;
use crate::cache::Cache;
use crate::clock::Millis;
use crate::configuration::{
    DynamicResourcesArgs, Enabled, HOOKS, Implementation, PluginIndex, PluginSpec, PreemptionArgs, ProfileSpec,
    SandboxPolicy,
};
use crate::events::EventSet;
use crate::metrics::{self, Metrics, Text};
use crate::plugin::{Plugin, SandboxStatus};

pub(super) enum Body {
    Plugin(RefCell<Box<dyn Plugin>>),
    DefaultPreemption(PreemptionArgs),
    DynamicResources(DynamicResourcesArgs),
}

#[derive(Clone, Copy)]
pub(super) struct DynamicResources {
    pub plugin: PluginIndex,
    pub args: DynamicResourcesArgs,
}

/// A plugin as one profile has it.
pub(crate) struct ProfilePlugin {
    pub(super) name: Rc<str>,
    pub(super) label: Text,
    pub(super) hooks: Hooks,
    /// Those that it cannot do without.
    pub(super) reads: Vec<OwnedKind>,
    pub(super) evicts_any_priority: bool,
    reads_pod_document: bool,
    pub(super) sandbox: Option<SandboxPolicy>,
    pub(super) body: Body,
    pub(super) store: Rc<StoreId>,
    pub(super) health: RefCell<Health>,
    pub(super) log_limit: RefCell<LogLimit>,
    pub(super) evaluations: [Option<Counter>; HOOKS],
    hints: EventSet,
}

impl ProfilePlugin {
    fn new(spec: &PluginSpec, profile: &Text, cache: &mut Cache, metrics: &Metrics) -> anyhow::Result<Self> {
        let body = match &spec.implementation {
            Implementation::Plugin(make) => Body::Plugin(RefCell::new(make()?)),
            Implementation::DefaultPreemption(args) => Body::DefaultPreemption(*args),
            Implementation::DynamicResources(args) => Body::DynamicResources(*args),
        };
        let label = metrics::label(&spec.name);
        let hooks = spec.declaration.hooks;

        let mut evaluations: [Option<Counter>; HOOKS] = Default::default();
        for hook in [Hook::PreFilter, Hook::Filter, Hook::PreScore, Hook::Score] {
            if hooks.contains(hook) {
                let labels =
                    [("plugin", label.clone()), ("extension_point", hook.name().into()), ("profile", profile.clone())];
                evaluations[hook as usize] = Some(metrics.plugin_evaluations.get_or_create(&labels).clone());
            }
        }

        // A store takes a segment, so default plugins that never write share an empty one.
        let may_write = spec.sandbox.is_some() || (hooks.contains(Hook::Reserve) && matches!(body, Body::Plugin(_)));
        let store = if may_write { cache.open_store(&spec.name) } else { Rc::default() };

        Ok(Self {
            name: spec.name.as_str().into(),
            label,
            hooks,
            reads: spec.declaration.required_reads().cloned().collect(),
            evicts_any_priority: spec.declaration.evicts_any_priority,
            reads_pod_document: spec.sandbox.is_some() && !spec.declaration.omits_pod_document,
            sandbox: spec.sandbox,
            body,
            store,
            health: RefCell::default(),
            log_limit: RefCell::default(),
            evaluations,
            hints: EventSet::queueing_hints(&spec.declaration),
        })
    }

    /// Its name in the metrics.
    pub fn label(&self) -> &Text {
        &self.label
    }

    pub fn sandbox_status(&self) -> Option<SandboxStatus> {
        self.sandboxed()?.borrow().sandbox_status()
    }

    pub fn is_backed_off(&self, now: Millis) -> bool {
        self.health.borrow().is_paused(now)
    }

    /// Only a sandboxed plugin has instances.
    pub(super) fn sandboxed(&self) -> Option<&RefCell<Box<dyn Plugin>>> {
        match &self.body {
            Body::Plugin(plugin) if self.sandbox.is_some() => Some(plugin),
            _ => None,
        }
    }

    pub(super) fn has_lost(&self, cycle: u64) -> bool {
        self.sandboxed().is_some_and(|plugin| plugin.borrow().has_lost(cycle))
    }

    pub(super) fn release_instance(&self, cycle: u64) {
        if let Some(plugin) = self.sandboxed() {
            plugin.borrow_mut().release_instance(cycle);
        }
    }

    pub(super) fn ignores_failure(&self) -> bool {
        self.sandbox.is_some_and(|sandbox| sandbox.ignores_failure)
    }
}

pub struct Profile {
    spec: ProfileSpec,
    label: Text,
    plugins: Vec<ProfilePlugin>,
    /// Where the next sample of nodes begins.
    pub(super) next_start_node: Cell<usize>,
    pub(super) memo: RefCell<Memo>,
}

impl Profile {
    pub(crate) fn new(spec: &ProfileSpec, cache: &mut Cache, metrics: &Metrics) -> anyhow::Result<Self> {
        let label = metrics::label(spec.name());
        let mut plugins = Vec::new();
        for plugin in spec.plugins() {
            plugins.push(ProfilePlugin::new(plugin, &label, cache, metrics)?);
        }
        Ok(Self { spec: spec.clone(), label, plugins, next_start_node: Cell::new(0), memo: RefCell::default() })
    }

    pub fn name(&self) -> &str {
        self.spec.name()
    }

    /// Its name in the metrics.
    pub(crate) fn label(&self) -> &Text {
        &self.label
    }

    pub(crate) fn plugins(&self) -> &[ProfilePlugin] {
        &self.plugins
    }

    pub fn plugin_name(&self, plugin: PluginIndex) -> &str {
        &self.plugins[plugin].name
    }

    pub(crate) fn plugin_named(&self, name: &str) -> Option<PluginIndex> {
        self.plugins.iter().position(|plugin| *plugin.name == *name)
    }

    pub(super) fn percentage_of_nodes_to_score(&self) -> Option<u32> {
        self.spec.percentage_of_nodes_to_score()
    }

    /// Who runs at a hook, in order.
    pub(super) fn at(&self, hook: Hook) -> &[Enabled] {
        self.spec.at(hook)
    }

    pub(super) fn runs(&self, hook: Hook, plugin: PluginIndex) -> bool {
        self.at(hook).iter().any(|enabled| enabled.plugin == plugin)
    }

    pub(crate) fn reads_pod_document_at(&self, hooks: &[Hook]) -> bool {
        let mut enabled = hooks.iter().flat_map(|hook| self.at(*hook));
        enabled.any(|enabled| self.plugins[enabled.plugin].reads_pod_document)
    }

    pub(crate) fn reads(&self, kind: &OwnedKind) -> bool {
        self.plugins.iter().any(|plugin| plugin.reads.contains(kind))
    }

    pub(super) fn default_preemption(&self) -> Option<PluginIndex> {
        let mut plugins = self.at(Hook::PostFilter).iter().map(|enabled| enabled.plugin);
        plugins.find(|plugin| matches!(self.plugins[*plugin].body, Body::DefaultPreemption(_)))
    }

    /// Whether a plugin that chooses victims has the grant for that.
    pub(super) fn evicts_any_priority(&self) -> bool {
        self.at(Hook::ChooseVictims).iter().any(|enabled| self.plugins[enabled.plugin].evicts_any_priority)
    }

    /// If it runs as a filter.
    pub(super) fn dynamic_resources(&self) -> Option<DynamicResources> {
        self.at(Hook::Filter).iter().find_map(|&Enabled { plugin, .. }| match self.plugins[plugin].body {
            Body::DynamicResources(args) => Some(DynamicResources { plugin, args }),
            _ => None,
        })
    }

    /// Whether a plugin other than DynamicResources does.
    pub(super) fn reads_devices(&self) -> bool {
        let is_reader = |spec: &PluginSpec| {
            spec.declaration.reads_devices && matches!(spec.implementation, Implementation::Plugin(_))
        };
        self.spec.plugins().iter().any(is_reader)
    }

    pub(super) fn scoring_plugins(&self) -> impl Iterator<Item = PluginIndex> {
        self.at(Hook::Score).iter().map(|enabled| enabled.plugin)
    }

    /// Whether every sum of scores fits an `i32`.
    pub(super) fn has_small_scores(&self) -> bool {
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
        self.plugins[plugin].hints
    }

    /// The events after which a node that the diagnosis rejects may fit.
    pub fn queueing_hints_for(&self, diagnosis: &Diagnosis) -> EventSet {
        let mut hints = EventSet::NONE;
        for plugin in diagnosis.plugins() {
            hints |= self.queueing_hints(plugin);
        }
        // Berth itself rejects a node only for a pod on it that cannot be read.
        if diagnosis.statuses().iter().any(|status| status.plugin.is_none()) {
            hints |= Events::POD_REMOVED.into();
        }
        hints
    }

    /// Whether each plugin that has failed of late has also passed a pod like this one.
    pub(crate) fn is_proven_on(&self, pod: Pod) -> bool {
        let shape = PodShape::of(pod);
        let mut healths = self.plugins.iter().map(|plugin| plugin.health.borrow());
        healths.all(|health| health.is_clean() || health.has_placed_like(shape))
    }

    /// How likely its plugins are to fail on this pod, going by their recent faults.
    pub(crate) fn suspicion(&self, pod: Pod, now: Millis) -> Option<Suspicion> {
        let mut worst = None;
        for plugin in &self.plugins {
            let mut health = plugin.health.borrow_mut();
            if !health.is_clean() {
                health.forget_old_faults(now);
                worst = worst.max(health.suspicion(PodShape::of(pod)));
            }
        }
        worst
    }
}
