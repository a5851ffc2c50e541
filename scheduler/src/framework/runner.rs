//! One batch of a pod's hooks. The extension points are written against [`Framework`]'s methods.

use std::rc::Rc;

use berth_abi::frame::{Call, Reply};
use berth_abi::{Cluster, Code, Hook, NodeId, Pod, PodId};
use rustc_hash::FxHashMap;

use super::call::{PluginCall, why_unreadable};
use super::cycle::{Cycle, Wishes};
use super::dynamic_resources::DynamicResources;
use super::environment::Environment;
use super::profile::Profile;
use super::profile_plugin::Body;
use super::status::Status;
use crate::action::PodRef;
use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::holds::HeldRoom;
use crate::plugin::Fault;

/// Runs one pod's hooks.
pub struct Framework<'a> {
    cycle: &'a mut Cycle,
    profile: &'a Profile,
    env: &'a mut Environment,
    /// Since the innermost [`watch_plugins`](Self::watch_plugins) began.
    has_ignored_a_plugin: bool,
}

/// The result of some calls, and whether all plugins lasted through them.
pub(crate) struct Watched<T> {
    pub value: T,
    /// A plugin has failed and is ignored from now on, so what it answered earlier must not count.
    pub has_ignored_a_plugin: bool,
}

/// Runs a batch of hooks. Plugins can read the whole pod only meanwhile, so that none of them finds it while it is
/// asked about another pod.
pub(crate) fn run<T>(cycle: &mut Cycle, env: &mut Environment, batch: impl FnOnce(&mut Framework) -> T) -> T {
    let profile = Rc::clone(cycle.profile());
    if let Some(document) = cycle.document() {
        env.cache.set_cycle_document(cycle.pod(), Some(document));
    }
    let value = batch(&mut Framework { cycle, profile: &profile, env, has_ignored_a_plugin: false });
    if cycle.document().is_some() {
        env.cache.set_cycle_document(cycle.pod(), None);
    }
    value
}

/// Lets every plugin drop what it keeps for the cycle.
pub(crate) fn end_cycle(mut cycle: Cycle, env: &mut Environment) {
    run(&mut cycle, env, |framework| framework.release());
}

/// What the batch can read.
impl<'a> Framework<'a> {
    pub fn cluster(&self) -> Cluster<'_> {
        self.env.cluster()
    }

    pub fn profile(&self) -> &'a Profile {
        self.profile
    }

    pub fn now(&self) -> Millis {
        self.env.now()
    }

    pub fn pod_ref(&self) -> PodRef {
        self.env.cache.pod_ref(self.cycle.pod())
    }

    /// The soonest that a plugin has asked for the pod to be retried.
    pub fn retry_after(&self) -> Option<Millis> {
        self.cycle.retry_after()
    }

    /// For each node that has any, the other pods whose room this pod must leave free.
    pub fn nominated_pods(&self) -> FxHashMap<NodeId, Vec<PodId>> {
        self.held_room().by_node()
    }

    /// Whether a plugin's many calls at this extension point have together used up its timeout.
    pub fn is_out_of_time(&self) -> bool {
        self.profile.plugins().iter().enumerate().any(|(index, plugin)| {
            let state = self.cycle.plugin(index);
            !state.is_ignored && plugin.is_out_of_time(self.cycle.id(), state.spent)
        })
    }

    pub(crate) fn env(&self) -> &Environment {
        self.env
    }

    pub(crate) fn cycle(&self) -> &Cycle {
        self.cycle
    }

    pub(crate) fn pod(&self) -> Pod<'_> {
        self.cluster().pod_at(self.cycle.pod())
    }

    pub(crate) fn held_room(&self) -> HeldRoom<'_> {
        let scope = self.cycle.scope();
        let uses_saved_room = self.cycle.uses_saved_room();
        HeldRoom {
            holds: &self.env.holds,
            cluster: self.cluster(),
            pod: self.pod(),
            scope,
            uses_saved_room,
            now: self.now(),
        }
    }

    pub(crate) fn all_nodes(&self) -> Vec<NodeId> {
        self.cluster().nodes().map(|node| node.id()).collect()
    }

    /// The nodes that a group's member may go to; all nodes for a pod by itself.
    pub(crate) fn nodes_in_scope(&self) -> Vec<NodeId> {
        let nodes = self.cycle.scope().and_then(|scope| scope.domain.nodes.clone());
        nodes.unwrap_or_else(|| self.all_nodes())
    }

    /// Whether the plugin's PreFilter has answered Skip.
    pub(crate) fn skips_filter(&self, plugin: PluginIndex) -> bool {
        self.cycle.plugin(plugin).skips_filter
    }

    /// Why the plugin would not see all that it reads.
    pub(crate) fn why_unreadable(&self, plugin: PluginIndex) -> Option<String> {
        why_unreadable(self.profile.plugin(plugin), self.cycle.pod(), self.env)
    }

    /// kube-scheduler never preempts for devices, so Berth does only where a plugin has a say.
    pub(crate) fn victims_free_devices(&self) -> bool {
        self.cycle.do_leavers_free_devices() || self.profile.evicts_any_priority()
    }

    /// The reply to the last call.
    pub(crate) fn reply(&self) -> &Reply {
        &self.env.reply
    }
}

/// Calling plugins.
impl Framework<'_> {
    /// While a cycle is dry, nothing that plugins ask for is done.
    pub fn set_dry(&mut self, is_dry: bool) {
        self.cycle.set_dry(is_dry);
    }

    /// Runs one extension point, within which each plugin has one timeout to spend.
    pub(crate) fn extension_point<T>(
        &mut self,
        hook: Hook,
        run_plugins: impl FnOnce(&mut Self) -> Result<T, Status>,
    ) -> Result<T, Status> {
        let started = self.env.clock.read_stopwatch();
        self.cycle.reset_time_spent();
        let result = run_plugins(self);
        if !self.profile.at(hook).is_empty() {
            let code = result.as_ref().map_or_else(|status| status.code, |_| Code::Success);
            let labels = [
                ("extension_point", hook.name().into()),
                ("status", code.name().into()),
                ("profile", self.profile.label().clone()),
            ];
            let seconds = self.env.clock.elapsed_since(started).as_secs_f64();
            self.env.metrics.extension_point_duration.get_or_create(&labels).observe(seconds);
        }
        result
    }

    /// `Ok` is Success, Skip or Wait; a failure that is ignored gives Skip. After Success, the results are in
    /// the [`reply`](Self::reply).
    pub(crate) fn call(&mut self, plugin: PluginIndex, hook: Hook, nodes: &[NodeId]) -> Result<Code, Status> {
        self.send(plugin, Call { nodes, ..Call::new(hook, self.cycle.id()) })
    }

    /// As [`call`](Self::call). A call under another id than the cycle's is part of a dry run.
    pub(super) fn send(&mut self, plugin: PluginIndex, call: Call) -> Result<Code, Status> {
        if self.cycle.plugin(plugin).is_ignored {
            return Ok(Code::Skip);
        }
        if let Body::DynamicResources(args) = *self.profile.plugin(plugin).body() {
            return DynamicResources::new(plugin, args, self.cycle, self.env).answer(&call);
        }
        let outcome = PluginCall::new(self.profile, plugin, self.cycle, self.env).send(call);
        self.has_ignored_a_plugin |= self.cycle.plugin(plugin).is_ignored;
        outcome
    }

    /// For a hook that frees something, which a plugin may hold from before it was ignored. A failure is only logged.
    pub(super) fn send_even_if_ignored(&mut self, plugin: PluginIndex, call: Call) {
        let was_ignored = std::mem::take(&mut self.cycle.plugin_mut(plugin).is_ignored);
        let _ = self.send(plugin, call);
        self.cycle.plugin_mut(plugin).is_ignored |= was_ignored;
    }

    /// Takes a reply that has turned out to be unusable as the plugin's failure. `Ok` if that is ignored.
    pub(crate) fn refuse_reply(&mut self, plugin: PluginIndex, hook: Hook, fault: &Fault) -> Result<(), Status> {
        PluginCall::new(self.profile, plugin, self.cycle, self.env).handle_fault(hook, fault)?;
        self.has_ignored_a_plugin = true;
        Ok(())
    }

    /// Adds records to the input of the calls in `body`, and of no later call.
    pub(crate) fn with_input<T>(
        &mut self,
        put_records: impl FnOnce(&mut Vec<u8>),
        body: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let start = self.cycle.input().len();
        put_records(self.cycle.input_mut());
        let records = start..self.cycle.input().len();
        let value = body(self);
        self.cycle.input_mut().drain(records);
        value
    }

    /// Runs `body`, and tells whether a plugin came to be ignored meanwhile.
    pub(crate) fn watch_plugins<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> Watched<T> {
        let before = std::mem::take(&mut self.has_ignored_a_plugin);
        let value = body(self);
        let has_ignored_a_plugin = self.has_ignored_a_plugin;
        self.has_ignored_a_plugin |= before;
        Watched { value, has_ignored_a_plugin }
    }

    /// Runs `body`, and gives its result only if no plugin came to be ignored meanwhile.
    pub(crate) fn unless_ignoring<T>(
        &mut self,
        body: impl FnOnce(&mut Self) -> Result<T, Status>,
    ) -> Result<Option<T>, Status> {
        let Watched { value, has_ignored_a_plugin } = self.watch_plugins(body);
        Ok(Some(value?).filter(|_| !has_ignored_a_plugin))
    }

    /// The per-node results: of the last call, or for the next call to read.
    pub(crate) fn results_mut(&mut self) -> &mut Vec<i32> {
        &mut self.env.reply.results
    }

    /// Has the pod tried again after this long, even if nothing happens.
    pub(crate) fn ask_to_retry_after(&mut self, delay: Millis) {
        self.cycle.ask_to_retry_after(delay);
    }

    pub(crate) fn wishes_mut(&mut self) -> &mut Wishes {
        self.cycle.wishes_mut()
    }

    pub(crate) fn begin_preempting(&mut self) -> bool {
        self.cycle.begin_preempting()
    }

    pub(crate) fn lowest_priority_on(&mut self, node: NodeId) -> i32 {
        self.env.cache.lowest_priority_on(node)
    }

    /// The built-in plugin, if it runs as a filter.
    pub(crate) fn dynamic_resources(&mut self) -> Option<DynamicResources<'_>> {
        self.dynamic_resources_at(self.profile.device_allocator()?)
    }

    /// The plugin at this position, if it is DynamicResources.
    pub(crate) fn dynamic_resources_at(&mut self, plugin: PluginIndex) -> Option<DynamicResources<'_>> {
        let Body::DynamicResources(args) = *self.profile.plugin(plugin).body() else { return None };
        Some(DynamicResources::new(plugin, args, self.cycle, self.env))
    }

    pub(super) fn cycle_mut(&mut self) -> &mut Cycle {
        self.cycle
    }

    pub(super) fn env_mut(&mut self) -> &mut Environment {
        self.env
    }

    fn release(&mut self) {
        if let Some(mut devices) = self.dynamic_resources() {
            devices.let_go();
        }
        let id = self.cycle.id();
        for (index, plugin) in self.profile.plugins().iter().enumerate() {
            if self.cycle.plugin(index).has_state && !plugin.has_lost(id) {
                self.send_even_if_ignored(index, Call::new(Hook::Release, id));
            }
        }
    }
}
