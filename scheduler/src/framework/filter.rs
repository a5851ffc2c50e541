//! Filter: which nodes a pod fits.

use berth_abi::{Hook, NodeId};

use super::diagnosis::Diagnosis;
use super::dry_run::check_with;
use super::filter_pass::run_filters;
use super::pre_filter::pre_filter;
use super::runner::Framework;
use super::status::Status;
use crate::configuration::Enabled;
use crate::rivals::Stake;

/// Below this, kube-scheduler does not sample.
const MIN_FEASIBLE_NODES: usize = 100;
/// The search for one feasible node gets so many times further with each call to the plugins.
const BATCH_GROWTH: usize = 8;

pub(crate) enum FirstFit {
    Node(NodeId),
    None(Diagnosis),
}

fn feasible_nodes_to_find(percentage: Option<u32>, nodes: usize) -> usize {
    let percentage = match percentage {
        None => 100,
        Some(0) => 50_usize.saturating_sub(nodes / 125).max(5),
        Some(percentage) => percentage as usize,
    };
    (nodes * percentage / 100).max(MIN_FEASIBLE_NODES).min(nodes)
}

/// Runs PreFilter and Filter, and narrows `nodes` to the feasible ones. `Err` is a failure, not a rejection.
pub fn find_feasible(framework: &mut Framework, nodes: &mut Vec<NodeId>) -> Result<Diagnosis, Status> {
    let mut diagnosis = pre_filter(framework, nodes)?;
    let filters = framework.profile().at(Hook::Filter);
    framework.extension_point(Hook::Filter, |framework| filter(framework, filters, nodes, &mut diagnosis))?;
    Ok(diagnosis)
}

/// As [`find_feasible`], but only as far as the first feasible node. With none, the diagnosis covers them all.
pub(crate) fn find_first_feasible(framework: &mut Framework, mut nodes: Vec<NodeId>) -> Result<FirstFit, Status> {
    let mut diagnosis = pre_filter(framework, &mut nodes)?;
    let filters = framework.profile().at(Hook::Filter);
    let mut seen = 0;
    while seen < nodes.len() {
        let end = (BATCH_GROWTH * seen).clamp(1, nodes.len());
        let mut batch = nodes[seen..end].to_vec();
        framework.extension_point(Hook::Filter, |framework| filter(framework, filters, &mut batch, &mut diagnosis))?;
        if let Some(first) = batch.first() {
            return Ok(FirstFit::Node(*first));
        }
        seen = end;
    }
    Ok(FirstFit::None(diagnosis))
}

/// Whether `percentageOfNodesToScore` leaves some nodes unasked.
pub(crate) fn samples_nodes(framework: &Framework) -> bool {
    let nodes = framework.env().cache.selected_count();
    feasible_nodes_to_find(framework.profile().percentage_of_nodes_to_score(), nodes) < nodes
}

/// Stops at a nominated node that fits, or at a large enough sample.
pub(crate) fn filter_until_enough(
    framework: &mut Framework,
    nodes: &mut Vec<NodeId>,
    diagnosis: &mut Diagnosis,
) -> Result<(), Status> {
    let filters = framework.profile().at(Hook::Filter);
    if let Some(nominated) = framework.held_room().own_node()
        && !framework.env().refusals.has_refused_binding(framework.cycle().pod())
        && let Some(position) = nodes.iter().position(|node| *node == nominated)
    {
        let mut alone = vec![nodes.remove(position)];
        filter(framework, filters, &mut alone, diagnosis)?;
        if !alone.is_empty() {
            *nodes = alone;
            return Ok(());
        }
    }
    let enough = feasible_nodes_to_find(framework.profile().percentage_of_nodes_to_score(), nodes.len());
    if enough == nodes.len() {
        filter(framework, filters, nodes, diagnosis)
    } else {
        sample(framework, nodes, enough, diagnosis)
    }
}

/// Filters ever larger batches, from where the last sample ended, until enough nodes pass.
fn sample(
    framework: &mut Framework,
    feasible: &mut Vec<NodeId>,
    enough: usize,
    diagnosis: &mut Diagnosis,
) -> Result<(), Status> {
    let mut all = std::mem::take(feasible);
    let start = framework.profile().next_start_node() % all.len();
    all.rotate_left(start);
    let mut seen = 0;
    while feasible.len() < enough && seen < all.len() {
        let end = (seen + enough.max(seen)).min(all.len());
        let mut batch = all[seen..end].to_vec();
        filter(framework, framework.profile().at(Hook::Filter), &mut batch, diagnosis)?;
        feasible.extend(batch);
        seen = end;
    }
    let surplus = feasible.len().saturating_sub(enough);
    framework.profile().set_next_start_node(start + seen - surplus);
    feasible.truncate(enough);
    Ok(())
}

/// Runs these filters, and then rejects the nodes whose room is kept for other pods.
pub(crate) fn filter(
    framework: &mut Framework,
    filters: &[Enabled],
    nodes: &mut Vec<NodeId>,
    diagnosis: &mut Diagnosis,
) -> Result<(), Status> {
    run_filters(framework, filters, framework.cycle().id(), nodes, diagnosis)?;
    respect_held_room(framework, nodes, diagnosis)?;
    give_way(framework, nodes, diagnosis);
    Ok(())
}

/// A node must fit both without and with the pods nominated to it, as they may never come.
fn respect_held_room(
    framework: &mut Framework,
    nodes: &mut Vec<NodeId>,
    diagnosis: &mut Diagnosis,
) -> Result<(), Status> {
    let nominated = framework.held_room().among(nodes);
    if nominated.is_empty() {
        return Ok(());
    }
    for node in std::mem::take(nodes) {
        let rejection = match nominated.get(&node) {
            Some(pods) => check_with(framework, node, pods, &[])?,
            None => None,
        };
        match rejection {
            Some(status) => diagnosis.reject([node], name_saved_room(framework, node, status)),
            None => nodes.push(node),
        }
    }
    Ok(())
}

/// Rejects the nodes that another scheduler may be about to fill.
fn give_way(framework: &Framework, nodes: &mut Vec<NodeId>, diagnosis: &mut Diagnosis) {
    let env = framework.env();
    if !env.rivals.are_in_play() {
        return;
    }
    let cluster = env.cluster();
    nodes.retain(|node| {
        let contender = env.rivals.contender(Stake::Room, framework.pod(), cluster.node_at(*node), cluster, env.now());
        if let Some(scheduler) = contender {
            diagnosis.give_way(*node, scheduler);
        }
        contender.is_none()
    });
}

/// Saved room shows nowhere else, so a node that is rejected for it says so.
fn name_saved_room(framework: &Framework, node: NodeId, status: Status) -> Status {
    match framework.held_room().saving_group_on(node) {
        Some(group) => Status { reason: format!("node(s) had their room saved for {group}"), ..status },
        None => status,
    }
}
