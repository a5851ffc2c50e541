use std::collections::BTreeMap;

use berth_abi::PodId;
use berth_abi::host::ScheduledCondition;
use serde::Deserialize;

use crate::framework::NodeReport;

#[derive(Clone, Debug)]
pub struct PodRef {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub scheduler: String,
}

impl std::fmt::Display for PodRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Names one attempt, so that a late reply is not taken for a later attempt's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub(super) pod: PodId,
    pub(super) cycle: u64,
}

/// A merge patch that VolumeBinding needs.
#[derive(Debug, Deserialize)]
pub struct Write {
    pub path: String,
    pub patch: serde_json::Value,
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
    /// Answer each failure with `Scheduler::eviction_failed`.
    Evict {
        preemptor: PodRef,
        node: String,
        victims: Vec<PodRef>,
    },
    /// Set the pod's status, unless it has changed since this version.
    Status {
        pod: PodRef,
        resource_version: String,
        condition: ScheduledCondition,
        is_transition: bool,
        nominated_node: Option<String>,
    },
    Scheduled {
        pod: PodRef,
        node: String,
    },
    /// An attempt failed, because of a fault if `is_error`.
    Failed {
        pod: PodRef,
        message: String,
        is_error: bool,
    },
    /// PreEnqueue keeps the pod out of the queue.
    Gated {
        pod: PodRef,
        message: String,
    },
    /// A plugin's own event.
    Event {
        pod: PodRef,
        is_warning: bool,
        reason: String,
        note: String,
    },
    /// Only when the simulation explains.
    Report {
        pod: PodRef,
        nodes: Vec<NodeReport>,
    },
}
