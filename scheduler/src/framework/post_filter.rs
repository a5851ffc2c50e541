//! PostFilter: making room for a pod that fits nowhere.

use berth_abi::{Code, Hook, NodeId};

use super::context::Framework;
use super::cycle::Nomination;
use super::diagnosis::Diagnosis;
use super::profile::Body;
use super::status::Status;
use crate::configuration::PluginIndex;

pub(crate) struct PostFilterResult {
    /// `None` leaves the pod's nomination as it is.
    pub nomination: Option<Nomination>,
    /// What is added to the pod's message.
    pub message: String,
}

impl Framework<'_> {
    pub(crate) fn post_filter(&mut self, diagnosis: &Diagnosis) -> PostFilterResult {
        let mut reasons = Vec::new();
        // The status is only for the metrics.
        let _ = self.extension_point(Hook::PostFilter, |framework| framework.run_post_filters(diagnosis, &mut reasons));
        PostFilterResult { nomination: self.cycle.nomination.take(), message: reasons.join(", ") }
    }

    /// Runs the plugins until one succeeds, fails, or says that nothing can help.
    fn run_post_filters(&mut self, diagnosis: &Diagnosis, reasons: &mut Vec<String>) -> Result<(), Status> {
        let mut outcome = Ok(());
        for enabled in self.profile.at(Hook::PostFilter) {
            let earlier = self.cycle.nomination.clone();
            let status = match self.call_post_filter(enabled.plugin, diagnosis) {
                Ok(Code::Success) => {
                    reasons.clear();
                    return Ok(());
                }
                Ok(_ignored) => {
                    self.cycle.nomination = earlier;
                    continue;
                }
                Err(status) => status,
            };
            // Only a plugin that succeeded may evict, and one that failed may not even nominate.
            let has_victims = self.cycle.nomination.as_ref().is_some_and(|nomination| !nomination.victims.is_empty());
            if status.is_error() || has_victims {
                self.cycle.nomination = earlier;
            }
            if !status.reason.is_empty() {
                reasons.push(status.message());
            }
            if status.code != Code::Unschedulable {
                return Err(status);
            }
            outcome = Err(status);
        }
        outcome
    }

    fn call_post_filter(&mut self, plugin: PluginIndex, diagnosis: &Diagnosis) -> Result<Code, Status> {
        match self.profile.plugins()[plugin].body {
            Body::DefaultPreemption(args) => return self.preempt(plugin, args, diagnosis).map(|()| Code::Success),
            Body::DynamicResources(_) => return Err(self.deallocate(plugin, diagnosis)),
            Body::Plugin(_) => self.cycle.set_rejection_apart(),
        }
        let nodes: Vec<NodeId> = diagnosis.iter().map(|(node, _)| node).collect();
        self.runtime.reply.results = diagnosis.iter().map(|(_, status)| status.code as i32).collect();
        self.call(plugin, Hook::PostFilter, &nodes)
    }
}
