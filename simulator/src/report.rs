//! What became of each pod. These types are the JSON output.

use berth_scheduler::NodeReport;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    /// The pods that were pending, by priority, then age, then input order.
    pub pods: Vec<Outcome>,
}

#[derive(Serialize)]
pub struct Outcome {
    pub namespace: String,
    pub name: String,
    pub node: Option<String>,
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

#[derive(Serialize)]
pub struct AllocatedDevice {
    pub claim: String,
    pub request: String,
    pub driver: String,
    pub pool: String,
    pub device: String,
}

/// The difference between two simulations of the same files.
#[derive(Serialize)]
pub struct Comparison {
    pub moved: Vec<Move>,
    #[serde(skip)]
    pub pods: usize,
}

/// The fields are in the order in which the JSON has them.
#[derive(Serialize)]
pub struct Move {
    pub from: Option<String>,
    pub message: Option<String>,
    pub name: String,
    pub namespace: String,
    pub to: Option<String>,
}

impl Comparison {
    /// Both reports hold the same pods in the same order.
    pub fn new(before: Report, after: Report) -> Self {
        let pods = before.pods.len();
        let mut moved = Vec::new();
        for (before, after) in before.pods.into_iter().zip(after.pods) {
            if before.node != after.node {
                let Outcome { namespace, name, node, message, .. } = after;
                moved.push(Move { from: before.node, message, name, namespace, to: node });
            }
        }
        Self { moved, pods }
    }
}
