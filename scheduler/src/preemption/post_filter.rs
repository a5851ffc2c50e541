//! PostFilter: asking the plugins in turn to make room.

use berth_abi::{Code, Hook, NodeId};

use super::evaluator::{Evaluator, Preemption};
use crate::configuration::PluginIndex;
use crate::framework::{Body, Framework, Nomination, Status};
use crate::reuse::{Memos, NoFit};

pub(crate) struct PostFilterResult {
    /// `None` leaves the pod's nomination as it is.
    pub nomination: Option<Nomination>,
    /// What is added to the pod's message.
    pub message: String,
}

pub(crate) fn post_filter(framework: &mut Framework, no_fit: &mut NoFit, memos: &mut Memos) -> PostFilterResult {
    if framework.begin_preempting()
        && let Some(known) = &mut no_fit.known
    {
        known.set_apart();
    }
    let mut round = Round { no_fit, memos, reasons: Vec::new() };
    // The status is only for the metrics.
    let _ = framework.extension_point(Hook::PostFilter, |framework| round.run(framework));
    PostFilterResult { nomination: framework.wishes_mut().nomination.take(), message: round.reasons.join(", ") }
}

struct Round<'a> {
    no_fit: &'a mut NoFit,
    memos: &'a mut Memos,
    /// Why each plugin so far could not help.
    reasons: Vec<String>,
}

impl Round<'_> {
    /// Runs the plugins until one succeeds, fails, or says that nothing can help.
    fn run(&mut self, framework: &mut Framework) -> Result<(), Status> {
        let mut outcome = Ok(());
        for enabled in framework.profile().at(Hook::PostFilter) {
            let earlier = framework.wishes_mut().nomination.clone();
            let answer = self.call(framework, enabled.plugin);
            let nomination = &mut framework.wishes_mut().nomination;
            let status = match answer {
                Ok(Code::Success) => {
                    self.reasons.clear();
                    return Ok(());
                }
                Ok(_ignored) => {
                    *nomination = earlier;
                    continue;
                }
                Err(status) => status,
            };
            // Only a plugin that succeeded may evict, and one that failed may not even nominate.
            let has_victims = nomination.as_ref().is_some_and(|nomination| !nomination.victims.is_empty());
            if status.is_error() || has_victims {
                *nomination = earlier;
            }
            if !status.reason.is_empty() {
                self.reasons.push(status.message());
            }
            if status.code != Code::Unschedulable {
                return Err(status);
            }
            outcome = Err(status);
        }
        outcome
    }

    fn call(&mut self, framework: &mut Framework, plugin: PluginIndex) -> Result<Code, Status> {
        let NoFit { diagnosis, known } = &mut *self.no_fit;
        if let Body::DefaultPreemption(args) = *framework.profile().plugin(plugin).body() {
            let memo = self.memos.of(framework.profile());
            let preemption = Evaluator::new(plugin, args, known.as_mut()).preempt(framework, diagnosis, memo);
            return nominate(framework, preemption);
        }
        if let Some(mut devices) = framework.dynamic_resources_at(plugin) {
            if let Some(known) = known.as_mut().filter(|_| devices.has_allocations()) {
                known.set_apart();
            }
            return Err(devices.post_filter(diagnosis));
        }
        if let Some(known) = known {
            known.set_apart();
        }
        let nodes: Vec<NodeId> = diagnosis.iter().map(|(node, _)| node).collect();
        *framework.results_mut() = diagnosis.iter().map(|(_, status)| status.code as i32).collect();
        framework.call(plugin, Hook::PostFilter, &nodes)
    }
}

/// Gives DefaultPreemption's result the form that a plugin's would have.
fn nominate(framework: &mut Framework, preemption: Preemption) -> Result<Code, Status> {
    let (nomination, answer) = match preemption {
        Preemption::Nominated(nomination) => (nomination, Ok(Code::Success)),
        Preemption::NoCandidate(status) => (Nomination::default(), Err(status)),
        Preemption::Stopped(status) => return Err(status),
    };
    framework.wishes_mut().nomination = Some(nomination);
    answer
}
