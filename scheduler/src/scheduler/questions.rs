//! Cycles that place nothing: for `explain`, a shadow, an extender and a plan of moves.

use std::rc::Rc;

use anyhow::Context;
use berth_abi::{Hook, PodId};
use berth_objects::{Document, NodeRecord, PodRecord};
use berth_snapshot::Full;
use rustc_hash::FxHashMap;

use super::Scheduler;
use crate::action::NodeReport;
use crate::answer::Answer;
use crate::events::EventSet;
use crate::explanation::Explanation;
use crate::framework::{self, Cycle, Framework, NewCycle};
use crate::judgement::{Verdict, judge};
use crate::moves::{self, Manifests, Plan, Request};
use crate::queue::Timing;
use crate::selection::report_on_nodes;
use crate::waiting_jobs::WaitingJob;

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

    /// For each of these UIDs, where its pod stands in the queue; `None` if it is not there. A question about one pod
    /// that is in no gang also gets each node's verdict.
    pub fn answer(&mut self, uids: &[&str]) -> Vec<Option<Answer>> {
        let jobs = WaitingJob::in_order(&self.queue, &mut self.env);
        let members =
            jobs.iter().enumerate().flat_map(|(position, job)| job.pods().iter().map(move |pod| (*pod, position)));
        let positions = FxHashMap::from_iter(members);
        let mut answers = Vec::new();
        for uid in uids {
            let found = self.pod_by_uid(uid).and_then(|pod| Some((pod, *positions.get(&pod)?)));
            answers.push(found.map(|(pod, position)| {
                let is_alone = uids.len() == 1 && self.cluster().pod_at(pod).gang().is_none();
                let nodes = if is_alone { self.verdicts_for(pod) } else { Vec::new() };
                Answer { nodes, ..Answer::of(pod, position, &jobs, &self.statuses, &self.env) }
            }));
        }
        self.serve_requests();
        answers
    }

    fn verdicts_for(&mut self, pod: PodId) -> Vec<NodeReport> {
        let Some(NewCycle { mut cycle, readiness }) = self.queue.begin_cycle(pod, Hook::ALL, &mut self.env) else {
            return Vec::new();
        };
        let nodes = readiness.and_then(|()| framework::run(&mut cycle, &mut self.env, report_on_nodes));
        framework::end_cycle(cycle, &mut self.env);
        nodes.unwrap_or_default()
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
