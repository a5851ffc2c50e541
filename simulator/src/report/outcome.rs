//! What became of each pod.

use std::collections::BTreeMap;
use std::fmt;

use berth_scheduler::NodeReport;
use serde::Serialize;

use crate::controllers::claims::AllocatedDevice;

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub namespace: String,
    pub name: String,
    pub node: Option<String>,
    /// The node that the pod had, if the pod is placed again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// In a replay, how long the pod waited for its node, or null if it never got one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_seconds: Option<Option<f64>>,
    /// Why the pod has no node.
    pub message: Option<String>,
    /// What `message` has in common with the messages of other such pods, if the simulator wrote it.
    #[serde(skip)]
    pub common_reason: Option<&'static str>,
    /// The pods that this pod preempted, as `namespace/name`.
    pub victims: Vec<String>,
    /// The bound members of the pod's group that were released, since the group could not be completed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub released: Vec<String>,
    /// The devices of the pod's resource claims.
    pub devices: Vec<AllocatedDevice>,
    /// Each node's verdict in the pod's last attempt, if the simulation explains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Vec<NodeReport>>,
    /// What each plugin's score counts for in a node's total.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub weights: BTreeMap<String, i64>,
    /// In a replay, once the pod has been created.
    #[serde(skip)]
    pub team: Option<String>,
    /// Likewise; it is equal for the members of one gang.
    #[serde(skip)]
    pub gang: Option<String>,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
