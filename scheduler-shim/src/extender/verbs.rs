//! Filter, prioritize and preempt: the part of a call that runs on the scheduling thread.

use std::collections::BTreeMap;

use berth_abi::{NodeId, PodId};
use berth_scheduler::Scheduler;
use berth_scheduler::framework::dry_run::check_with;
use berth_scheduler::framework::enqueue::pre_enqueue;
use berth_scheduler::framework::pre_filter::pre_filter;
use berth_scheduler::framework::score::score;
use berth_scheduler::framework::{Framework, Status};

use super::offer::{Offer, with_unwatched_nodes};
use super::pod::{ParsedPod, find_feasible};
use super::reasons::Reasons;
use super::reply::{Answer, Filtered, Priority, Rejected};
use super::request::{Candidate, OfferedNodes, Request, Verb};
use super::unschedulable::{Rejection, UnschedulablePods};

/// The protocol's highest score.
const MAX_PRIORITY: i64 = 10;

pub enum Outcome {
    Answered(Answer),
    PluginFailed(Status),
}

/// Fails if the cache cannot take the request's pod or nodes.
pub fn run(scheduler: &mut Scheduler, request: Request, pods: &mut UnschedulablePods) -> anyhow::Result<Outcome> {
    let Request { verb, pod, nodes, unwatched_nodes, candidates, .. } = request;
    let has_unwatched_nodes = !unwatched_nodes.is_empty();
    with_unwatched_nodes(scheduler, &unwatched_nodes, |scheduler| match verb {
        Verb::Filter => filter(scheduler, pod, &nodes, has_unwatched_nodes, pods),
        Verb::Prioritize => {
            let offer = Offer::find(&nodes, scheduler.cluster());
            pod.run_cycle(scheduler, |framework| match prioritize(framework, &offer) {
                Ok(priorities) => Outcome::Answered(Answer::Prioritize(priorities)),
                Err(status) => Outcome::PluginFailed(status),
            })
        }
        Verb::Preempt => {
            let accepted = pod.run_cycle(scheduler, |framework| preempt(framework, candidates))?;
            Ok(Outcome::Answered(Answer::Preempt(accepted)))
        }
    })
}

fn filter(
    scheduler: &mut Scheduler,
    pod: ParsedPod,
    nodes: &OfferedNodes,
    has_unwatched_nodes: bool,
    unschedulable: &mut UnschedulablePods,
) -> anyhow::Result<Outcome> {
    let offer = Offer::find(nodes, scheduler.cluster());
    let mut feasible = offer.ids();
    let found = pod.run_cycle(scheduler, |framework| {
        let diagnosis = find_feasible(framework, &mut feasible)?;
        let rejection = Rejection {
            pod: framework.pod_ref(),
            reasons: Reasons::of(&diagnosis, framework.profile()),
            queueing_hints: framework.profile().queueing_hints_for(&diagnosis),
            retry_after: framework.retry_after(),
            had_unknown_nodes: has_unwatched_nodes || !offer.unknown().is_empty(),
        };
        Ok((diagnosis, rejection))
    })?;
    let (diagnosis, rejection) = match found {
        Ok(found) => found,
        Err(status) => return Ok(Outcome::PluginFailed(status)),
    };

    let reasons = if feasible.is_empty() {
        unschedulable.add(rejection, offer.keys(scheduler), scheduler.now())
    } else {
        unschedulable.remove(&rejection.pod);
        rejection.reasons
    };
    let rejected = diagnosis.rejections().iter().filter_map(|rejection| {
        Some(Rejected { node: offer.position_of(rejection.node)?, reason: rejection.status as usize })
    });
    Ok(Outcome::Answered(Answer::Filter(Filtered {
        feasible: feasible.iter().filter_map(|node| offer.position_of(*node)).collect(),
        rejected: rejected.collect(),
        reasons: reasons.into_texts(),
        unknown: offer.unknown().to_vec(),
    })))
}

/// The weighted mean of the plugins' scores, on the protocol's scale.
fn prioritize(framework: &mut Framework, offer: &Offer) -> Result<Vec<Priority>, Status> {
    let mut nodes = offer.ids();
    // Scoring may use PreFilter's state, whose requests the filter call has made already.
    framework.set_dry(true);
    pre_filter(framework, &mut nodes)?;
    framework.set_dry(false);
    let scores = score(framework, &nodes)?;

    let range = framework.profile().score_range();
    let unit = ((range.end() - range.start()) / MAX_PRIORITY).max(1);
    let priorities = nodes.iter().zip(scores.totals()).filter_map(|(node, total)| {
        let rounded = (total - range.start() + unit / 2) / unit;
        Some(Priority { node: offer.position_of(*node)?, score: rounded })
    });
    Ok(priorities.collect())
}

/// Keeps the candidates that the plugins accept once the victims are gone. A failure keeps none,
/// because an error reply would let an `ignorable` extender's veto lapse. A vetoed pod cannot be
/// requeued: kube-scheduler blames its own filters, which ignore an annotation.
fn preempt(framework: &mut Framework, candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut by_node = BTreeMap::new();
    for candidate in candidates {
        if let Some(node) = framework.cluster().node(&candidate.node) {
            by_node.insert(node.id(), candidate);
        }
    }
    let mut nodes: Vec<NodeId> = by_node.keys().copied().collect();
    framework.set_dry(true);
    if pre_enqueue(framework).is_err() || pre_filter(framework, &mut nodes).is_err() {
        return Vec::new();
    }

    let nominated_by_node = framework.nominated_pods();
    let mut accepted = Vec::new();
    for node in nodes {
        let nominated = nominated_by_node.get(&node).map(Vec::as_slice).unwrap_or_default();
        if let Some(candidate) = by_node.remove(&node)
            && fits_without(framework, node, &candidate.victim_uids, nominated)
        {
            accepted.push(candidate);
        }
        if framework.is_out_of_time() {
            break;
        }
    }
    accepted
}

/// The pod must fit both without and with the pods nominated to the node, as they may never come.
fn fits_without(framework: &mut Framework, node: NodeId, victim_uids: &[String], nominated: &[PodId]) -> bool {
    if victim_uids.is_empty() {
        return false;
    }
    let pods = framework.cluster().node_at(node).pods();
    let victims = pods.filter(|pod| victim_uids.iter().any(|uid| uid == pod.uid()));
    let victims: Vec<PodId> = victims.map(|pod| pod.id()).collect();
    let mut fits_with = |added| matches!(check_with(framework, node, added, &victims), Ok(None));
    fits_with(&[]) && (nominated.is_empty() || fits_with(nominated))
}
