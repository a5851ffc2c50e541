use std::collections::BTreeMap;

use serde::Serialize;

use super::outcome::Outcome;
use super::plan::PlannedMove;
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

/// The running pods that either plan moves, each with the node that it has after the first plan and after the second.
fn running_pods(before: &Report, after: &Report) -> Vec<Move> {
    let at_home = |planned: &PlannedMove| {
        let PlannedMove { namespace, name, from, .. } = planned.clone();
        Move { from: Some(from.clone()), message: None, name, namespace, to: Some(from) }
    };
    let mut pods = BTreeMap::new();
    for planned in before.moves.iter().flatten() {
        pods.entry((&planned.namespace, &planned.name)).or_insert_with(|| at_home(planned)).from =
            Some(planned.to.clone());
    }
    for planned in after.moves.iter().flatten() {
        pods.entry((&planned.namespace, &planned.name)).or_insert_with(|| at_home(planned)).to =
            Some(planned.to.clone());
    }
    pods.into_values().collect()
}

impl Comparison {
    /// Both reports hold the same pods in the same order.
    pub fn new(before: &Report, after: &Report) -> Self {
        let mut moved = Vec::new();
        for (before, after) in before.pods.iter().zip(&after.pods) {
            if before.node != after.node {
                let Outcome { namespace, name, node, message, .. } = after.clone();
                moved.push(Move { from: before.node.clone(), message, name, namespace, to: node });
            }
        }
        let running = running_pods(before, after);
        let pods = before.pods.len() + running.len();
        moved.extend(running.into_iter().filter(|pod| pod.from != pod.to));
        Self { summary: after.summary.clone(), summary_before: before.summary.clone(), moved, pods }
    }
}
