//! Reserve and Permit, and the ways in which a pod's wait ends.

use std::rc::Rc;
use std::time::Duration;

use berth_abi::{Code, PodId};

use super::table::{Announcement, Binding, BindingGroup, Stage};
use super::waiting_pods::Expired;
use super::{Binder, Ended};
use crate::action::Ticket;
use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::failure::Failure;
use crate::framework::binding::{self as hooks, PermitWait};
use crate::framework::{self, Cycle, Environment, Status};
use crate::pod_group::PodGroup;

/// Most waits, such as for a claim's write, end sooner. Announcing them would cost a write, and race the binding.
const ANNOUNCE_AFTER: Millis = 1000;

const STRANDED: &str = "node(s) were given up with another member of its group";

/// A member of a group that is assumed, and has been through Reserve and Permit.
pub(crate) struct Permitted {
    pub cycle: Cycle,
    pub node: String,
    pub waits: Vec<PermitWait>,
}

impl Binder {
    /// Assumes the pod on the node, and runs Reserve and Permit.
    #[must_use]
    pub fn begin(&mut self, mut cycle: Cycle, node: String, started: Duration, env: &mut Environment) -> Option<Ended> {
        env.cache.assume(cycle.pod(), &node, env.clock.now());
        let outcome = framework::run(&mut cycle, env, |framework| {
            hooks::reserve(framework, &node)?;
            hooks::permit(framework)
        });
        let binding = Binding::new(cycle, node, started, None);
        match outcome {
            Ok(waits) => {
                self.await_permission(binding, waits, env);
                None
            }
            Err(status) => {
                let failure = Failure::on_chosen_node(&status, binding.cycle.profile());
                Some(self.unreserve(binding, failure, env))
            }
        }
    }

    /// Begins bindings that stand or fall together.
    pub fn begin_group(&mut self, group: &PodGroup, members: Vec<Permitted>, started: Duration, env: &mut Environment) {
        let tickets = members.iter().map(|member| member.cycle.ticket()).collect();
        let group = Rc::new(BindingGroup::new(group.plugin, group.completion_limit.is_some(), tickets));
        for Permitted { cycle, node, waits } in members {
            self.await_permission(Binding::new(cycle, node, started, Some(Rc::clone(&group))), waits, env);
        }
    }

    /// The names of the plugins that keep the pod waiting.
    pub fn awaited_plugins(&self, pod: PodId) -> Vec<&str> {
        let Some(binding) = self.bindings.get(pod) else { return Vec::new() };
        self.waiting_pods.awaited_plugins(pod).map(|plugin| binding.cycle.profile().plugin_name(plugin)).collect()
    }

    /// Ends a pod's wait for the plugin with this name. A group goes on once its members wait only for each other.
    pub fn allow(&mut self, pod: PodId, plugin: &str, env: &mut Environment) {
        let Some(plugin) = self.plugin_for_waiting(pod, plugin) else { return };
        let group = self.bindings.get(pod).and_then(|binding| binding.group.clone());
        self.end_wait(pod, plugin, env);
        let Some(group) = group else { return };
        if !group.pods().any(|member| self.waiting_pods.awaits_other_than(member, group.plugin())) {
            for member in group.pods() {
                self.end_wait(member, group.plugin(), env);
            }
        }
    }

    /// Rejects a waiting pod in the name of a plugin.
    #[must_use]
    pub fn reject(&mut self, pod: PodId, plugin: &str, reason: String, env: &mut Environment) -> Option<Ended> {
        let plugin = self.plugin_for_waiting(pod, plugin)?;
        self.reject_as(pod, plugin, reason, env)
    }

    /// Rejects one pod that has waited too long, if there is one.
    #[must_use]
    pub fn reject_expired(&mut self, env: &mut Environment) -> Option<Ended> {
        let Expired { pod, wait } = self.waiting_pods.first_expired(env.now())?;
        let plugin = self.bindings.get(pod)?.cycle.profile().plugin_name(wait.plugin);
        // As Go prints a duration.
        let timeout = format!("{:#}", jiff::SignedDuration::from_millis(wait.timeout)).replace(' ', "");
        let reason = format!("rejected due to timeout after waiting {timeout} at plugin {plugin}");
        self.reject_as(pod, wait.plugin, reason, env)
    }

    pub fn has_stranded(&self) -> bool {
        !self.stranded.is_empty()
    }

    /// The bindings whose group has lost a member. Each goes to [`reject_stranded`](Self::reject_stranded).
    pub fn take_stranded(&mut self) -> Vec<Ticket> {
        std::mem::take(&mut self.stranded)
    }

    #[must_use]
    pub fn reject_stranded(&mut self, ticket: Ticket, env: &mut Environment) -> Option<Ended> {
        let plugin = self.bindings.of_ticket(ticket)?.group.as_ref()?.plugin();
        self.reject_as(ticket.pod, plugin, STRANDED.into(), env)
    }

    fn await_permission(&mut self, mut binding: Binding, waits: Vec<PermitWait>, env: &mut Environment) {
        if env.behaviour.announces_waits {
            binding.announcement = Announcement::DueAt(env.now() + ANNOUNCE_AFTER);
        }
        if waits.is_empty() {
            return self.bindings.insert(Binding { stage: Stage::Permitted, ..binding });
        }
        let pod = binding.cycle.pod();
        self.bindings.insert(binding);
        self.waiting_pods.add(pod, waits, env.now());
        env.cache.set_waiting(pod, true);
    }

    /// The plugin goes by name, because the pod may wait in another profile, or under an earlier config.
    fn plugin_for_waiting(&self, pod: PodId, name: &str) -> Option<PluginIndex> {
        let binding = self.bindings.get(pod).filter(|_| self.waiting_pods.contains(pod))?;
        binding.cycle.profile().plugin_named(name)
    }

    /// Sends the pod on if it waits for no other plugin.
    fn end_wait(&mut self, pod: PodId, plugin: PluginIndex, env: &mut Environment) {
        let Some(waiting) = self.waiting_pods.allow(pod, plugin) else { return };
        waiting.end(Code::Success, env);
        if let Some(binding) = self.bindings.remove(pod) {
            self.bindings.insert(Binding { stage: Stage::Permitted, ..binding });
        }
    }

    fn reject_as(&mut self, pod: PodId, plugin: PluginIndex, reason: String, env: &mut Environment) -> Option<Ended> {
        let status = Status::of_plugin(plugin, Code::Unschedulable, reason);
        let failure = Failure::on_chosen_node(&status, self.bindings.get(pod)?.cycle.profile());
        self.abort(pod, failure, env)
    }
}
