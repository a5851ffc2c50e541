//! From all nodes to the best one.

use berth_abi::NodeId;

use crate::action::NodeReport;
use crate::framework::{Diagnosis, Framework, Scores, Search, Status};

pub(super) const NO_NODES: &str = "no nodes available to schedule pods";

pub(super) enum Choice {
    Node(String),
    NoNodes,
    NoneFits(Diagnosis),
}

/// A choice for which every node was checked and scored.
pub(super) struct ReportedChoice {
    pub choice: Choice,
    pub nodes: Vec<NodeReport>,
}

pub(super) fn select_node(framework: &mut Framework) -> Result<Choice, Status> {
    let mut nodes = all_nodes(framework);
    let diagnosis = framework.find_feasible(&mut nodes, Search::UntilEnough)?;
    let scores = if nodes.len() > 1 { framework.score(&nodes)? } else { Scores::default() };
    Ok(choose(framework, &nodes, &scores, diagnosis))
}

pub(super) fn select_node_with_report(framework: &mut Framework) -> Result<ReportedChoice, Status> {
    let mut nodes = all_nodes(framework);
    let diagnosis = framework.find_feasible(&mut nodes, Search::EveryNode)?;
    let scores = if nodes.is_empty() { Scores::default() } else { framework.score_by_plugin(&nodes)? };
    let report = framework.report(&diagnosis, &nodes, &scores);
    Ok(ReportedChoice { choice: choose(framework, &nodes, &scores, diagnosis), nodes: report })
}

fn all_nodes(framework: &Framework) -> Vec<NodeId> {
    framework.cluster().nodes().map(|node| node.id()).collect()
}

/// The nominated node if it is feasible, and else the one that scores highest.
fn choose(framework: &Framework, feasible: &[NodeId], scores: &Scores, diagnosis: Diagnosis) -> Choice {
    let cluster = framework.cluster();
    let nominated = framework.nominated_node().filter(|node| feasible.contains(node));
    match nominated.or_else(|| feasible.get(scores.best()).copied()) {
        Some(node) => Choice::Node(cluster.node_at(node).name().into()),
        None if cluster.nodes().len() == 0 => Choice::NoNodes,
        None => Choice::NoneFits(diagnosis),
    }
}
