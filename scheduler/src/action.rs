//! What the scheduler asks its driver to do.

use std::collections::BTreeMap;

use berth_abi::{OwnedKind, PodId};
use berth_devices::ClaimWrite;
use berth_objects::ScheduledCondition;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::plan::Request;

#[derive(Clone, Debug)]
pub struct PodRef {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// `metadata.generation`, for a condition's `observedGeneration`.
    pub generation: i64,
    pub scheduler: String,
}

impl std::fmt::Display for PodRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// An object of a kind that a plugin reads.
#[derive(Clone, Debug)]
pub struct ObjectRef {
    pub kind: OwnedKind,
    /// Empty if the kind has no namespaces.
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

/// Names one attempt, so that a late reply is not taken for a later attempt's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub(crate) pod: PodId,
    pub(crate) cycle: u64,
}

/// Names one `WriteClaims` action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WriteId(pub(crate) u64);

/// A merge patch that VolumeBinding needs.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Write {
    pub path: String,
    pub patch: serde_json::Value,
    /// Another pod makes the same write, so a conflict is no failure. PreBind sees from the watch what became of it.
    #[serde(default)]
    pub is_repeat: bool,
}

#[derive(Clone, Debug)]
pub struct Eviction {
    pub victim: PodRef,
    pub preemptor: PodRef,
    /// Where the preemptor is to go. `None` if the victim is of the preemptor's own group, which gives up.
    pub node: Option<String>,
    pub reason: Option<String>,
}

impl Eviction {
    /// For the victim's event. It begins as kube-scheduler's does.
    pub fn note(&self) -> String {
        let preemptor = &self.preemptor.uid;
        let preempted = self.node.as_ref().map(|node| format!("Preempted by pod {preemptor} on node {node}"));
        preempted.iter().chain(&self.reason).join(": ")
    }
}

/// One node's verdict and scores, for people.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct NodeReport {
    pub name: String,
    pub feasible: bool,
    pub plugin: Option<String>,
    pub reason: Option<String>,
    /// Normalised, before weights.
    pub scores: BTreeMap<String, i32>,
    #[serde(skip)]
    pub total: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The pod does not fit.
    Rejection,
    /// A plugin has failed on this pod, and would again on the same input.
    PluginFault,
    /// Anything else has gone wrong.
    Error,
}

/// Something for the driver to do or report.
#[derive(Debug)]
pub enum Action {
    /// Answer with `Scheduler::finish_binding`.
    Bind {
        ticket: Ticket,
        pod: PodRef,
        resource_version: String,
        node: String,
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
    },
    /// Answer a failure with `Scheduler::write_failed`.
    Write {
        ticket: Ticket,
        writes: Vec<Write>,
    },
    /// Carry the writes out in order, and then set the fields of `pod_status` in the pod's status.
    /// Answer with `Scheduler::finish_claim_writes`.
    WriteClaims {
        id: WriteId,
        pod: PodRef,
        writes: Vec<ClaimWrite>,
        pod_status: Option<serde_json::Value>,
    },
    /// Evict all of these, or none if one would be refused. Answer each refusal with `Scheduler::eviction_failed`, and
    /// each eviction that is then left out with `Scheduler::eviction_called_off`.
    Evict {
        evictions: Vec<Eviction>,
    },
    /// Set the pod's status, unless it has changed since this version.
    Status {
        pod: PodRef,
        resource_version: String,
        /// `None` leaves the condition as it is.
        condition: Option<ScheduledCondition>,
        is_transition: bool,
        nominated_node: Option<String>,
    },
    /// Merge this into the object's status. Answer with `Scheduler::finish_status_write`.
    ObjectStatus {
        object: ObjectRef,
        patch: serde_json::Value,
    },
    /// The pod is bound as we asked.
    Scheduled {
        pod: PodRef,
        node: String,
    },
    /// An attempt has ended without a binding.
    Failed {
        pod: PodRef,
        message: String,
        kind: FailureKind,
    },
    /// A PreEnqueue plugin keeps the pod out of the queue. `is_news` unless the same was reported lately.
    Gated {
        pod: PodRef,
        plugin: String,
        message: String,
        is_news: bool,
    },
    /// An event on a pod.
    Event {
        pod: PodRef,
        is_warning: bool,
        reason: String,
        note: String,
    },
    /// A warning event on a node.
    NodeWarning {
        name: String,
        uid: String,
        reason: String,
        note: String,
    },
    /// Plan moves on a [`ClusterCopy`](crate::ClusterCopy), off this thread. Answer with `Scheduler::adopt_plan`.
    Plan {
        id: u64,
        request: Box<Request>,
    },
    /// Ask the Eviction API once. Answer with `Scheduler::finish_eviction`.
    EvictToMove {
        pod: PodRef,
    },
    /// In one write, set these labels and annotations, and remove those with `None`.
    EditPod {
        pod: PodRef,
        labels: BTreeMap<&'static str, Option<String>>,
        annotations: BTreeMap<&'static str, Option<String>>,
    },
    EditNode {
        name: String,
        annotations: BTreeMap<&'static str, Option<String>>,
    },
    /// Only when the simulation explains.
    Report {
        pod: PodRef,
        nodes: Vec<NodeReport>,
    },
}
