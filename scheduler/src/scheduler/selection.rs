//! Choosing a node, with or without a report on every other.

use crate::action::NodeReport;
use crate::framework::{Diagnosis, Framework, Scores, Selection, Status};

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
    let selection = framework.select_node()?;
    Ok(to_choice(framework, selection))
}

/// It takes the nominated node if that is feasible, as `select_node` does.
pub(super) fn select_node_with_report(framework: &mut Framework) -> Result<ReportedChoice, Status> {
    let mut nodes = framework.all_nodes();
    let diagnosis = framework.find_feasible(&mut nodes)?;
    let scores = if nodes.is_empty() { Scores::default() } else { framework.score_by_plugin(&nodes)? };
    let report = framework.report(&diagnosis, &nodes, &scores);
    let nominated = framework.nominated_node().filter(|node| nodes.contains(node));
    let selection = match nominated.or_else(|| nodes.get(scores.best()).copied()) {
        Some(node) => Selection::Node(node),
        None => Selection::NoneFits(diagnosis),
    };
    Ok(ReportedChoice { choice: to_choice(framework, selection), nodes: report })
}

fn to_choice(framework: &Framework, selection: Selection) -> Choice {
    let cluster = framework.cluster();
    match selection {
        Selection::Node(node) => Choice::Node(cluster.node_at(node).name().into()),
        Selection::NoneFits(_) if cluster.nodes().len() == 0 => Choice::NoNodes,
        Selection::NoneFits(diagnosis) => Choice::NoneFits(diagnosis),
    }
}
