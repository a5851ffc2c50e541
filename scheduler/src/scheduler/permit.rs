//! Reserve and Permit, and the ways in which a pod's wait ends.

use std::time::Duration;

use berth_abi::{Code, PodId};

use super::failure::Failure;
use super::state::Scheduler;
use crate::bindings::{Binding, Stage};
use crate::configuration::PluginIndex;
use crate::events::EventSet;
use crate::framework::{Cycle, Hold, Status};
use crate::waiting_pods::{Expired, WaitingPod};

impl Scheduler {
    /// Assumes the pod on the node, and begins its binding cycle.
    pub(super) fn reserve(&mut self, mut cycle: Cycle, node: String, started: Duration) {
        let pod = cycle.pod();
        self.cache.assume(pod, &node, self.now());
        self.take_held_room(pod, &node);

        let outcome = self.run_plugins(&mut cycle, |framework| {
            framework.reserve(&node)?;
            framework.permit()
        });
        let binding = Binding { cycle, node, stage: Stage::Permit, started, events: EventSet::NONE, group: None };
        match outcome {
            Ok(holds) => self.await_permission(binding, holds),
            Err(status) => {
                let failure = Failure::on_chosen_node(&status, binding.cycle.profile());
                self.unreserve(binding, failure);
            }
        }
    }

    /// Ends the nomination of a pod that has been assumed.
    pub(super) fn take_held_room(&mut self, pod: PodId, node: &str) {
        if self.nominator.node_of(pod) == Some(node) {
            // The pod takes the room that was held for it, so none is freed.
            self.nominator.remove(pod);
        }
        self.nominate(pod, None);
    }

    pub(super) fn await_permission(&mut self, binding: Binding, holds: Vec<Hold>) {
        if holds.is_empty() {
            return self.bindings.insert(Binding { stage: Stage::Permitted, ..binding });
        }
        let pod = binding.cycle.pod();
        self.bindings.insert(binding);
        self.waiting_pods.add(pod, holds, self.now());
        self.cache.set_waiting(pod, true);
    }

    /// Ends one plugin's hold. A group goes on once nothing but the group holds any of its members.
    pub(super) fn allow_waiting(&mut self, pod: PodId, plugin: PluginIndex) {
        let group = self.bindings.get(pod).and_then(|binding| binding.group.clone());
        self.end_hold(pod, plugin);
        let Some(group) = group else { return };
        if !group.pods().any(|member| self.waiting_pods.is_held_by_other_than(member, group.plugin())) {
            for member in group.pods() {
                self.end_hold(member, group.plugin());
            }
        }
    }

    /// Sends the pod on if that was its last hold.
    fn end_hold(&mut self, pod: PodId, plugin: PluginIndex) {
        let Some(waiting) = self.waiting_pods.allow(pod, plugin) else { return };
        self.count_wait(&waiting, Code::Success);
        self.cache.set_waiting(pod, false);
        if let Some(binding) = self.bindings.remove(pod) {
            self.bindings.insert(Binding { stage: Stage::Permitted, ..binding });
        }
    }

    pub(super) fn reject_waiting(&mut self, pod: PodId, plugin: PluginIndex, reason: String) {
        let Some(binding) = self.bindings.get(pod) else { return };
        let status = Status::of_plugin(plugin, Code::Unschedulable, reason);
        let failure = Failure::on_chosen_node(&status, binding.cycle.profile());
        self.abort_binding(pod, failure);
    }

    /// Rejects one pod that has waited too long, and tells whether there was one.
    pub(super) fn reject_expired(&mut self) -> bool {
        let Some(Expired { pod, hold }) = self.waiting_pods.first_expired(self.now()) else { return false };
        let Some(binding) = self.bindings.get(pod) else { return false };
        let plugin = binding.cycle.profile().plugin_name(hold.plugin);
        // As Go prints a duration.
        let timeout = format!("{:#}", jiff::SignedDuration::from_millis(hold.timeout)).replace(' ', "");
        let reason = format!("rejected due to timeout after waiting {timeout} at plugin {plugin}");
        self.reject_waiting(pod, hold.plugin, reason);
        true
    }

    pub(super) fn count_wait(&self, waiting: &WaitingPod, result: Code) {
        let seconds = (self.now() - waiting.since()) as f64 / 1000.0;
        self.metrics().permit_wait.get_or_create(&[("result", result.name().into())]).observe(seconds);
    }
}
