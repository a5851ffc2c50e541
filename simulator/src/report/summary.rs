//! The few figures that answer a question.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use berth_scheduler::Scheduler;
use berth_scheduler::moves::belongs_to_its_node;
use serde::Serialize;

use super::outcome::Outcome;
use super::plan::PlanSummary;
use super::replay::ReplaySummary;
use super::usage::{DeviceCounts, Resource, Usage};
use crate::controllers::Input;

const NO_ROOM_MADE: &str = "No allowed moves were found that make room for the unplaced pods. --consolidate says which \
                            pods must stay; jobs do, unless --move-jobs is given. --max-moves, --headroom, \
                            --move-nodes and --move-namespaces narrow the search.";
const NOTHING_PENDING: &str = "No pod is pending, and no workload lacks pods, so there was nothing to place. To ask \
    about the pods that run, add --repack or --remove-nodes SELECTOR; to ask how many more fit, add --fit FILE; to run \
    finished pods again, add --replay.";
const NOTHING_TO_MOVE: &str = "No pod had to be placed: none is pending, and the change takes none off its node. \
    DaemonSet and static pods never move. To place the others again, add --repack; to ask how many more fit, --fit FILE.";

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub placed: usize,
    pub unplaced: usize,
    /// The pods that are preempted, or released with their gang.
    pub evicted: usize,
    /// The commonest first.
    pub reasons: Vec<Reason>,
    pub nodes: usize,
    /// The nodes that hold a pod other than a DaemonSet or static one.
    pub nodes_used: usize,
    pub nodes_used_before: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes_removed: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes_added: Vec<String>,
    pub resources: Vec<Resource>,
    pub blocking_budgets: Vec<BlockingBudget>,
    /// The new workloads whose pods are left out.
    pub workloads_without_pods: Vec<String>,
    /// The pods that are placed again although nothing would recreate them.
    pub uncontrolled: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fit: Option<usize>,
    /// How many pods a copy has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fit_pods: Option<usize>,
    /// Why one more copy does not fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fit_limit: Option<String>,
    #[serde(flatten)]
    pub plan: Option<PlanSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<ReplaySummary>,
    /// What the answer leaves out, or why it is empty.
    pub notes: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct Reason {
    pub reason: String,
    pub pods: usize,
}

/// A disruption budget that would keep the removed nodes from being drained.
#[derive(Clone, Serialize)]
pub struct BlockingBudget {
    /// As `namespace/name`.
    pub name: String,
    /// How many of its pods the drain must evict.
    pub pods: usize,
    pub reason: String,
}

fn nodes_used(scheduler: &Scheduler) -> usize {
    scheduler.cluster().nodes().filter(|node| node.pods().any(|pod| !belongs_to_its_node(pod))).count()
}

impl Summary {
    /// Begins with the cluster as it was given. `is_repacked` says whether all its pods are placed again.
    pub(crate) fn of_input(scheduler: &Scheduler, input: &Input, is_repacked: bool) -> Self {
        let cluster = scheduler.cluster();
        let pods = input.manifests.iter().filter(|manifest| manifest.is_core("Pod"));
        let pods = pods.filter_map(|manifest| cluster.pod(&manifest.namespace, &manifest.name));
        let running = pods.filter(|pod| !pod.phase().is_finished() && !belongs_to_its_node(*pod));
        let orphans =
            running.filter_map(|pod| pod.spec_node_name()).filter(|node| cluster.node(node).is_none()).count();

        let mut notes = input.omissions.notes.clone();
        if orphans > 0 && !is_repacked {
            notes.push(format!(
                "{orphans} pods are bound to nodes that are not in the input, and are left out. To see where they \
                 would go, keep their nodes and add --remove-nodes SELECTOR."
            ));
        }
        let workloads_without_pods = input.omissions.workloads_without_pods.clone();
        Self { nodes_used_before: nodes_used(scheduler), workloads_without_pods, notes, ..Self::default() }
    }

    pub(crate) fn count_cluster(&mut self, scheduler: &Scheduler, devices: &DeviceCounts) {
        let mut usage = Usage::default();
        let mut capacity = devices.shared().clone();
        for node in scheduler.cluster().nodes() {
            usage.add_node(scheduler, node);
            devices.add_capacity(&mut capacity, node);
        }
        for (name, allocatable) in capacity {
            self.resources.push(Resource {
                requested: usage.amounts().get(&name).copied().unwrap_or(0),
                name,
                allocatable,
            });
        }
        self.nodes = scheduler.cluster().nodes().len();
        self.nodes_used = nodes_used(scheduler);
    }

    pub(crate) fn count_pods(&mut self, pods: &[Outcome], is_cluster_changed: bool) {
        let mut counts = BTreeMap::<_, usize>::new();
        for pod in pods.iter().filter(|pod| pod.node.is_none()) {
            *counts.entry(reason_of(pod)).or_default() += 1;
            self.unplaced += 1;
        }
        self.placed = pods.len() - self.unplaced;
        self.evicted = pods.iter().map(|pod| pod.victims.len() + pod.released.len()).sum();
        self.reasons = counts.into_iter().map(|(reason, pods)| Reason { reason, pods }).collect();
        self.reasons.sort_by_key(|reason| Reverse(reason.pods));
        if pods.is_empty() && self.fit.is_none() && self.plan.is_none() && self.workloads_without_pods.is_empty() {
            self.notes.push(if is_cluster_changed { NOTHING_TO_MOVE } else { NOTHING_PENDING }.into());
        }
    }

    /// For a plan that was to make room for these pods.
    pub(crate) fn explain_room(&mut self, pods: &[Outcome]) {
        if pods.is_empty() {
            self.notes.push("No pod is pending, so none needs room.".into());
        } else if self.unplaced > 0 {
            self.notes.push(NO_ROOM_MADE.into());
        }
    }
}

/// An unplaced pod's message, without the counts and names that differ between pods with the same trouble.
pub fn reason_of(pod: &Outcome) -> String {
    if let Some(reason) = pod.common_reason {
        return reason.into();
    }
    let message = pod.message.as_deref().unwrap_or("not tried");
    let Some((_, verdicts)) = message.split_once(" nodes are available: ") else { return message.into() };
    let verdicts = verdicts.split_once(". ").map_or(verdicts, |(verdicts, _)| verdicts).trim_end_matches('.');
    if counted(verdicts).is_none() {
        return verdicts.into();
    }
    // A reason may have commas of its own, but only a new one starts with a count.
    let mut reasons = Vec::<String>::new();
    for part in verdicts.split(", ") {
        match (counted(part), reasons.last_mut()) {
            (None, Some(last)) => *last = format!("{last}, {part}"),
            (reason, _) => reasons.extend(reason.map(String::from)),
        }
    }
    reasons.sort_unstable();
    reasons.join(", ")
}

/// What follows a count of nodes.
fn counted(verdict: &str) -> Option<&str> {
    verdict.split_once(' ').filter(|(count, _)| count.parse::<u32>().is_ok()).map(|(_, reason)| reason)
}
