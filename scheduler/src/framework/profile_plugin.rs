//! A plugin as one profile has it.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::time::Duration;

use berth_abi::victim::SYSTEM_CRITICAL_PRIORITY;
use berth_abi::{Hook, Hooks, OwnedKind, Pod, StoreId};
use prometheus_client::metrics::counter::Counter;

use super::health::Health;
use super::log_limit::LogLimit;
use crate::cache::Cache;
use crate::clock::Millis;
use crate::configuration::{DynamicResourcesArgs, HOOKS, Implementation, PluginSpec, PreemptionArgs, SandboxPolicy};
use crate::events::EventSet;
use crate::metrics::{self, Metrics, Text};
use crate::plugin::Plugin;

/// What does a plugin's work.
pub(crate) enum Body {
    Plugin(RefCell<Box<dyn Plugin>>),
    DefaultPreemption(PreemptionArgs),
    DynamicResources(DynamicResourcesArgs),
}

pub(crate) struct ProfilePlugin {
    name: Rc<str>,
    label: Text,
    hooks: Hooks,
    required_kinds: Vec<OwnedKind>,
    evicts_any_priority: bool,
    reads_pod_document: bool,
    sandbox: Option<SandboxPolicy>,
    body: Body,
    store: Rc<StoreId>,
    health: RefCell<Health>,
    log_limit: RefCell<LogLimit>,
    evaluations: [Option<Counter>; HOOKS],
    hints: EventSet,
}

impl ProfilePlugin {
    pub(super) fn new(spec: &PluginSpec, profile: &Text, cache: &mut Cache, metrics: &Metrics) -> anyhow::Result<Self> {
        let body = match &spec.implementation {
            Implementation::Plugin(make) | Implementation::Rebalancing(_, make) => Body::Plugin(RefCell::new(make()?)),
            Implementation::DefaultPreemption(args) => Body::DefaultPreemption(*args),
            Implementation::DynamicResources(args) => Body::DynamicResources(*args),
        };
        let label = metrics::label(&spec.name);
        let hooks = spec.declaration.hooks;

        let mut evaluations: [Option<Counter>; HOOKS] = Default::default();
        for hook in hooks.iter().filter(|hook| hook.spec().counts_evaluations) {
            let labels =
                [("plugin", label.clone()), ("extension_point", hook.name().into()), ("profile", profile.clone())];
            evaluations[hook as usize] = Some(metrics.plugin_evaluations.get_or_create(&labels).clone());
        }

        // A store takes a segment, so default plugins that never write share an empty one.
        let may_write = spec.sandbox.is_some() || (hooks.contains(Hook::Reserve) && matches!(body, Body::Plugin(_)));
        let store = if may_write { cache.open_store(&spec.name) } else { Rc::default() };

        Ok(Self {
            name: spec.name.as_str().into(),
            label,
            hooks,
            required_kinds: spec.declaration.required_reads().cloned().collect(),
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

    pub fn name(&self) -> &Rc<str> {
        &self.name
    }

    /// The plugin's name in the metrics.
    pub fn label(&self) -> &Text {
        &self.label
    }

    pub fn body(&self) -> &Body {
        &self.body
    }

    pub fn has_hook(&self, hook: Hook) -> bool {
        self.hooks.contains(hook)
    }

    /// The kinds that the plugin cannot do without.
    pub fn required_kinds(&self) -> &[OwnedKind] {
        &self.required_kinds
    }

    pub fn reads_pod_document(&self) -> bool {
        self.reads_pod_document
    }

    /// The events after which a pod that the plugin has rejected is worth another attempt.
    pub fn queueing_hints(&self) -> EventSet {
        self.hints
    }

    /// Whether the plugin has the grant to choose victims of no lower priority.
    pub fn evicts_any_priority(&self) -> bool {
        self.evicts_any_priority
    }

    pub fn may_evict(&self, victim: Pod, preemptor: Pod) -> bool {
        victim.priority() < preemptor.priority()
            || (self.evicts_any_priority && victim.priority() < SYSTEM_CRITICAL_PRIORITY)
    }

    /// `None` for a default plugin, which is trusted.
    pub(super) fn sandbox(&self) -> Option<SandboxPolicy> {
        self.sandbox
    }

    pub(super) fn store(&self) -> StoreId {
        *self.store
    }

    pub(super) fn health(&self) -> RefMut<'_, Health> {
        self.health.borrow_mut()
    }

    /// Counts a line of the log, and tells whether it may be written.
    pub(super) fn may_log(&self, now: Millis) -> bool {
        self.log_limit.borrow_mut().admit(now)
    }

    pub(super) fn count_evaluation(&self, hook: Hook) {
        if let Some(counter) = &self.evaluations[hook as usize] {
            counter.inc();
        }
    }

    pub(super) fn ignores_failure(&self) -> bool {
        self.sandbox.is_some_and(|sandbox| sandbox.ignores_failure)
    }

    /// Whether calls that took so long in this cycle have together used up the plugin's timeout.
    pub(super) fn is_out_of_time(&self, cycle: u64, spent: Duration) -> bool {
        self.sandbox.is_some_and(|sandbox| spent > sandbox.timeout && Some(spent) > self.timeout_in(cycle))
    }

    pub(super) fn timeout_in(&self, cycle: u64) -> Option<Duration> {
        self.sandboxed()?.borrow().timeout_in(cycle)
    }

    /// Only a sandboxed plugin has instances.
    fn sandboxed(&self) -> Option<&RefCell<Box<dyn Plugin>>> {
        match &self.body {
            Body::Plugin(plugin) if self.sandbox.is_some() => Some(plugin),
            _ => None,
        }
    }

    pub(super) fn has_lost(&self, cycle: u64) -> bool {
        self.sandboxed().is_some_and(|plugin| plugin.borrow().has_lost(cycle))
    }

    pub(super) fn share_instance(&self, cycle: u64) {
        if let Some(plugin) = self.sandboxed() {
            plugin.borrow_mut().share_instance(cycle);
        }
    }

    pub(super) fn release_instance(&self, cycle: u64) {
        if let Some(plugin) = self.sandboxed() {
            plugin.borrow_mut().release_instance(cycle);
        }
    }

    pub(super) fn update_gauges(&self, profile: &Text, metrics: &Metrics, now: Millis) {
        let Some(sandbox) = self.sandboxed().and_then(|plugin| plugin.borrow().sandbox_status()) else { return };
        let name = ("plugin", self.label.clone());
        let profile = ("profile", profile.clone());
        let info = [name.clone(), profile.clone(), ("tier", sandbox.tier.into()), ("sha256", sandbox.sha256.into())];
        metrics.plugin_info.get_or_create(&info).set(1);
        for (state, count) in [("idle", sandbox.idle_instances), ("leased", sandbox.leased_instances)] {
            let labels = [name.clone(), profile.clone(), ("state", state.into())];
            metrics.plugin_instances.get_or_create(&labels).set(count as i64);
        }
        metrics.plugin_backed_off.get_or_create(&[name, profile]).set(self.health().is_paused(now).into());
    }
}
