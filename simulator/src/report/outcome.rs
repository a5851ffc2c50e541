//! What became of each pod.

use std::fmt;

use berth_scheduler::NodeReport;
use serde::Serialize;

use crate::claims::AllocatedDevice;

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub namespace: String,
    pub name: String,
    pub node: Option<String>,
    /// The node that it had, if it is placed again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// In a replay, how long it waited for its node, or null if it never got one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_seconds: Option<Option<f64>>,
    /// Why it has no node.
    pub message: Option<String>,
    /// The pods that it preempted, as `namespace/name`.
    pub victims: Vec<String>,
    /// What its resource claims have.
    pub devices: Vec<AllocatedDevice>,
    /// Each node's verdict in its last attempt, if the simulation explains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Vec<NodeReport>>,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
