use serde::Serialize;

use super::outcome::Outcome;
use super::summary::Summary;
use super::whole::Report;

/// The difference between two simulations of the same files.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// The summary with the other config.
    pub summary: Summary,
    /// The summary with the first config.
    pub summary_before: Summary,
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
    pub fn new(before: &Report, after: &Report) -> Self {
        let pods = before.pods.len();
        let mut moved = Vec::new();
        for (before, after) in before.pods.iter().zip(&after.pods) {
            if before.node != after.node {
                let Outcome { namespace, name, node, message, .. } = after.clone();
                moved.push(Move { from: before.node.clone(), message, name, namespace, to: node });
            }
        }
        Self { summary: after.summary.clone(), summary_before: before.summary.clone(), moved, pods }
    }
}
