//! Doing what plugins have asked for.

use berth_abi::PodId;

use super::bystanders::Bystanders;
use super::failure::Failure;
use super::state::{Mode, Scheduler};
use crate::action::{Action, Ticket};
use crate::configuration::PluginIndex;
use crate::framework::{PluginRequest, Request};

/// A waiting pod, and a plugin of the profile that it waits in.
struct Target {
    pod: PodId,
    plugin: PluginIndex,
}

impl Scheduler {
    /// Serving a request may run plugins, whose requests are served in turn.
    pub(super) fn serve_requests(&mut self) {
        while !self.effects.is_empty() {
            let effects = std::mem::take(&mut self.effects);
            if effects.has_lost_instance {
                self.abort_bindings_without_state();
            }
            // In a simulation nobody waits, and the order of the pods decides the answer.
            if let Some(priority) = effects.priority_of_hang.filter(|_| self.mode == Mode::Run) {
                self.bystanders = Bystanders::behind_pod_of(priority);
            }
            for ticket in effects.stranded {
                self.abort_stranded(ticket);
            }
            for request in effects.requests {
                self.serve(request);
            }
        }
    }

    /// The other requests wait until no binding is on its way between two stages.
    pub(super) fn serve_claim_writes(&mut self) {
        let is_write = |it: &mut PluginRequest| matches!(it.request, Request::WriteClaims { .. });
        for request in Vec::from_iter(self.effects.requests.extract_if(.., is_write)) {
            self.serve(request);
        }
    }

    fn abort_stranded(&mut self, ticket: Ticket) {
        if let Some(group) = self.bindings.of_ticket(ticket).and_then(|binding| binding.group.clone()) {
            self.reject_waiting(
                ticket.pod,
                group.plugin(),
                "node(s) were given up with another member of its group".into(),
            );
        }
    }

    fn abort_bindings_without_state(&mut self) {
        for pod in self.bindings.pods_where(|binding| binding.cycle.lost_plugin().is_some()) {
            let Some(plugin) = self.bindings.get(pod).and_then(|binding| binding.cycle.lost_plugin()) else { continue };
            let message = format!("plugin \"{plugin}\" lost this pod's state when it failed for another pod");
            self.abort_binding(pod, Failure::error(message));
        }
    }

    fn serve(&mut self, PluginRequest { plugin, request }: PluginRequest) {
        match request {
            Request::Event { pod, is_warning, reason, note } => {
                self.actions.push(Action::Event { pod: self.cache.pod_ref(pod), is_warning, reason, note });
            }
            Request::WriteClaims { pod, batch } => self.write_claims(pod, batch),
            Request::Activate { uid } => self.activate(&uid),
            Request::Allow { uid } => {
                if let Some(target) = self.target(&uid, &plugin) {
                    self.allow_waiting(target.pod, target.plugin);
                }
            }
            Request::Reject { uid, reason } => {
                if let Some(target) = self.target(&uid, &plugin) {
                    self.reject_waiting(target.pod, target.plugin, reason);
                }
            }
        }
    }

    /// The plugin goes by name, because the pod may wait in another profile, or an earlier config.
    fn target(&self, uid: &str, plugin: &str) -> Option<Target> {
        let pod = self.pod_by_uid(uid).filter(|pod| self.waiting_pods.contains(*pod))?;
        let plugin = self.bindings.get(pod)?.cycle.profile().plugin_named(plugin)?;
        Some(Target { pod, plugin })
    }
}
