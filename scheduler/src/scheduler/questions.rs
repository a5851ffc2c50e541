//! Cycles that place nothing: for `explain`, a shadow, an extender and a plan of moves.

use std::rc::Rc;

use anyhow::Context;
use berth_abi::Hook;
use berth_objects::{Document, NodeRecord, PodRecord};
use berth_snapshot::Full;

use super::Scheduler;
use crate::events::EventSet;
use crate::explanation::Explanation;
use crate::framework::{self, Cycle, Framework, NewCycle};
use crate::judgement::{Verdict, judge};
use crate::moves::{self, Manifests, Plan, Request};
use crate::queue::Timing;

impl Scheduler {
    /// Takes the pod from PreEnqueue to Permit, in a scheduler whose actions nobody carries out.
    /// `None` unless the pod is pending.
    pub fn explain(&mut self, uid: &str) -> Option<Explanation> {
        let pod = self.pod_by_uid(uid).filter(|_| self.is_pending(uid))?;
        self.actions.clear();
        self.queue.take_out(pod);
        self.admit_and_attempt(pod, Timing::Due);
        self.serve_requests();

        let mut explanation = Explanation::of_actions(self.take_actions(), uid);
        if let Some(node) = self.binder.node_of(pod) {
            explanation.outcome = match self.binder.awaited_plugins(pod).join(", ") {
                plugins if plugins.is_empty() => Ok(node.into()),
                plugins => Err(format!("it fits {node}, but would wait there until {plugins} permits it")),
            };
        }
        Some(explanation)
    }

    /// Runs the hooks from PreFilter to Score for a pending pod that another scheduler has bound to `node`.
    pub(crate) fn judge(&mut self, uid: &str, node: &str) -> Verdict {
        let begun = self.pod_by_uid(uid).and_then(|pod| self.queue.begin_cycle(pod, Hook::ALL, &mut self.env));
        let Some(NewCycle { mut cycle, readiness }) = begun else {
            return Verdict::Unjudged { reason: "the pod is not pending".into() };
        };
        let verdict =
            readiness.and_then(|()| framework::run(&mut cycle, &mut self.env, |framework| judge(framework, node)));
        framework::end_cycle(cycle, &mut self.env);
        self.serve_requests();
        verdict.unwrap_or_else(|status| Verdict::Unjudged { reason: status.message() })
    }

    /// Runs `hooks` in a cycle of its own for the pod as given, which may be newer than the cache's.
    /// The cycle uses the profile that the pod names, or else the first.
    pub fn with_cycle<T>(
        &mut self,
        record: &PodRecord,
        document: Document,
        hooks: impl FnOnce(&mut Framework) -> T,
    ) -> anyhow::Result<T> {
        let profile = self.env.profiles.named_or_first(record.scheduler_name()).context("there is no profile")?;
        let profile = Rc::clone(profile);
        let pod = self.env.cache.add_absent_pod(record)?;
        let mut cycle = Cycle::new(self.env.ids.next_cycle(), profile, pod, Some(Rc::new(document)), self.now());
        let result = framework::run(&mut cycle, &mut self.env, hooks);
        framework::end_cycle(cycle, &mut self.env);
        self.serve_requests();
        self.env.cache.release_pod(pod);
        Ok(result)
    }

    /// For a scheduler that simulates. The cluster is left as it was.
    pub fn plan_moves(&mut self, request: &Request, manifests: &Manifests) -> Plan {
        self.deliver_events();
        moves::plan(request, manifests, &mut self.env)
    }

    /// Whether any plugin reads the whole document of the pod being placed.
    pub fn reads_pod_documents(&self) -> bool {
        self.env.profiles.current().iter().any(|profile| profile.reads_pod_document_at(Hook::ALL))
    }

    /// Shows plugins a node that the watch has yet to report. This counts as no event.
    pub fn add_unwatched_node(&mut self, node: &NodeRecord) -> Result<(), Full> {
        self.env.cache.set_node(node)?;
        Ok(())
    }

    pub fn remove_unwatched_node(&mut self, name: &str) {
        self.env.cache.remove_node(name);
    }

    /// What has happened since the last call, for a driver that keeps its own list of rejected pods.
    pub fn take_events(&mut self) -> EventSet {
        std::mem::take(&mut self.new_events)
    }
}
