//! From all nodes to the best one: PreFilter to Score.

use berth_abi::{Hook, NodeId};

use crate::action::NodeReport;
use crate::framework::filter::{filter_until_enough, find_feasible};
use crate::framework::pre_filter::{PreFiltered, apply_pre_filter, run_pre_filter};
use crate::framework::score::{Scores, score, score_by_plugin};
use crate::framework::{Framework, Status};
use crate::report::report;
use crate::reuse::{self, Found, Memos, NoFit};

pub(crate) const NO_NODES: &str = "no nodes available to schedule pods";

pub(crate) enum Choice {
    Node(String),
    NoNodes,
    NoneFits(NoFit),
}

pub(crate) struct Selection {
    pub choice: Choice,
    /// Every node's verdict and scores. It is empty unless the scheduler explains.
    pub report: Vec<NodeReport>,
}

/// `Err` is a failure, not a rejection.
pub(crate) fn select_node(framework: &mut Framework, memos: &mut Memos) -> Result<Selection, Status> {
    if framework.env().behaviour.explains {
        return select_with_report(framework);
    }
    let choice = match find_nodes(framework, memos)? {
        Found::Feasible(nodes) if nodes.len() == 1 => chosen(framework, nodes[0]),
        Found::Feasible(nodes) => {
            let best = score(framework, &nodes)?.best();
            chosen(framework, nodes[best])
        }
        Found::Finalists(finalists) => {
            let best = finalists.best(framework)?;
            chosen(framework, best)
        }
        Found::Nothing(no_fit) => unchosen(framework, no_fit),
    };
    Ok(Selection { choice, report: Vec::new() })
}

fn find_nodes(framework: &mut Framework, memos: &mut Memos) -> Result<Found, Status> {
    let pre_filtered = run_pre_filter(framework)?;
    framework.extension_point(Hook::Filter, |framework| {
        if let Some(memo) = memos.of(framework.profile())
            && reuse::may_reuse(framework, &pre_filtered)
            && let Some(found) = reuse::search(framework, memo)?
        {
            return Ok(found);
        }
        search_afresh(framework, &pre_filtered)
    })
}

fn search_afresh(framework: &mut Framework, pre_filtered: &PreFiltered) -> Result<Found, Status> {
    let named = pre_filtered.named_nodes(framework.cluster());
    let mut nodes = named.clone().unwrap_or_else(|| framework.nodes_in_scope());
    let mut diagnosis = apply_pre_filter(framework, pre_filtered, &mut nodes);
    filter_until_enough(framework, &mut nodes, &mut diagnosis)?;
    if !nodes.is_empty() {
        framework.env().refusals.prefer_unrefused(framework.cycle().pod(), &mut nodes, framework.cluster());
        return Ok(Found::Feasible(nodes));
    }
    let Some(named) = named else { return Ok(Found::Nothing(diagnosis.into())) };

    // Only now are the other nodes worth listing, as each pod of a DaemonSet names one.
    let mut others = framework.nodes_in_scope();
    others.retain(|node| named.binary_search(node).is_err());
    let mut whole = apply_pre_filter(framework, pre_filtered, &mut others);
    whole.append(diagnosis);
    Ok(Found::Nothing(whole.into()))
}

/// Every node's verdict and scores, from a cycle in which nothing that plugins ask for is done.
pub(crate) fn report_on_nodes(framework: &mut Framework) -> Result<Vec<NodeReport>, Status> {
    framework.set_dry(true);
    Ok(select_with_report(framework)?.report)
}

/// Checks and scores every node. As without a report, a nominated node that is feasible wins.
fn select_with_report(framework: &mut Framework) -> Result<Selection, Status> {
    let mut nodes = framework.all_nodes();
    let diagnosis = find_feasible(framework, &mut nodes)?;
    let scores = if nodes.is_empty() { Scores::default() } else { score_by_plugin(framework, &nodes)? };
    let report = report(framework, &diagnosis, &nodes, &scores);
    let nominated = framework.held_room().own_node().filter(|node| nodes.contains(node));
    let choice = match nominated.or_else(|| nodes.get(scores.best()).copied()) {
        Some(node) => chosen(framework, node),
        None => unchosen(framework, diagnosis.into()),
    };
    Ok(Selection { choice, report })
}

fn chosen(framework: &Framework, node: NodeId) -> Choice {
    Choice::Node(framework.cluster().node_at(node).name().into())
}

fn unchosen(framework: &Framework, no_fit: NoFit) -> Choice {
    if framework.env().cache.selected_count() == 0 { Choice::NoNodes } else { Choice::NoneFits(no_fit) }
}
