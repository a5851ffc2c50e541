//! Finding room for each pending pod or group in turn, by moving others.

use std::cmp::Reverse;

use berth_abi::{NodeId, PodId, PodState};
use rustc_hash::FxHashSet;

use super::board::Board;
use super::search::{Applicant, Effort, cheapest_way};
use crate::framework::enqueue::pre_enqueue;
use crate::framework::form_group::{Formed, form_group};
use crate::plan::{Placement, Plan, Purpose};
use crate::pod_group::PodGroup;

/// So many of a group's domains are searched, those with the most room first.
const DOMAINS_TRIED: usize = 8;

pub(super) fn extend(plan: &mut Plan, board: &mut Board) {
    let mut effort = Effort::for_plan();
    let mut seen = FxHashSet::default();
    let mut last_failure: Option<PodId> = None;
    let most_moves = if has_room_for_a_first_move(board) { board.limits().max_moves } else { Some(0) };
    for pod in pending_pods(board) {
        let is_like_failure = last_failure.is_some_and(|other| are_alike(pod, other, board));
        if !seen.insert(pod) || is_like_failure {
            continue;
        }
        let ways = ways_to_place(pod, board, &mut seen);
        let moves_left = most_moves.map_or(usize::MAX, |most| most.saturating_sub(plan.moves.len()));
        let Some(steps) = cheapest_way(&ways, moves_left, board, &mut effort) else {
            last_failure = Some(pod);
            continue;
        };
        let purpose = Purpose::MakeRoom(board.pod(ways[0].pods[0]).uid().into());
        for pod in steps {
            match board.describe_move(pod, &purpose) {
                Some(made) => plan.moves.push(made),
                None => plan.placements.extend(placement_of(pod, board)),
            }
        }
    }
}

/// Every plan starts with a move into room that is free already. A full cluster often has none.
fn has_room_for_a_first_move(board: &Board) -> bool {
    let requests = || board.mobility().movable_pods().map(|pod| board.pod(pod).requests());
    let least_cpu = requests().map(|request| request.cpu_millis).min();
    let least_memory = requests().map(|request| request.memory).min();
    let Some((cpu, memory)) = least_cpu.zip(least_memory) else { return false };
    let mut rooms = board.mobility().nodes().iter().map(|node| board.room_on(*node));
    rooms.any(|room| cpu <= room.cpu_millis.max(0) && memory <= room.memory.max(0))
}

fn are_alike(one: PodId, other: PodId, board: &Board) -> bool {
    let [one, other] = [one, other].map(|pod| board.pod(pod));
    one.asks_the_same_as(other) && one.labels().iter().eq(other.labels().iter()) && !one.has_resource_claims()
}

fn placement_of(pod: PodId, board: &Board) -> Option<Placement> {
    let node = board.cluster().node_at(board.trial_node_of(pod)?);
    Some(Placement { uid: board.pod(pod).uid().into(), node: node.name().into() })
}

/// By priority, and then the largest first. A pod that has preempted has made its own room.
fn pending_pods(board: &Board) -> Vec<PodId> {
    let env = board.env();
    let mut pods = Vec::from_iter(env.cache.pending_pods().map(|pod| board.pod(pod)));
    pods.retain(|pod| pod.state() == PodState::Pending && env.holds.nominated_node(pod.id()).is_none());
    pods.retain(|pod| board.limits().includes_scheduler_of(*pod) && !board.limits().passed_over.contains(pod.uid()));
    pods.sort_by_cached_key(|pod| {
        (Reverse(pod.priority()), Reverse(board.size_of(pod.id())), pod.created_at(), pod.namespace(), pod.name())
    });
    pods.iter().map(|pod| pod.id()).collect()
}

/// The pod, or its group in each domain that is worth a search. None if room is not what it lacks.
fn ways_to_place(pod: PodId, board: &mut Board, seen: &mut FxHashSet<PodId>) -> Vec<Applicant> {
    let formed = board.ask(pod, |framework| pre_enqueue(framework).and_then(|()| form_group(framework)));
    match formed {
        Ok(Formed::Alone) => vec![Applicant { pods: vec![pod], nodes: all_nodes(board) }],
        Ok(Formed::Group(group)) => {
            seen.extend(&group.members);
            ways_for_group(&group, board)
        }
        Ok(Formed::Rejected(_)) | Err(_) => Vec::new(),
    }
}

/// A pending pod may go to any node, also one that takes no part in moves.
fn all_nodes(board: &Board) -> Vec<NodeId> {
    let mut nodes = Vec::from_iter(board.env().cache.selected_nodes());
    nodes.sort_by_key(|node| board.cluster().node_at(*node).name());
    nodes
}

fn ways_for_group(group: &PodGroup, board: &Board) -> Vec<Applicant> {
    let mut pods =
        Vec::from_iter(group.members.iter().copied().filter(|pod| board.pod(*pod).state() == PodState::Pending));
    // Members that each need a domain of their own are beyond this search.
    if pods.len() < group.needed || !group.parts.is_empty() {
        return Vec::new();
    }
    pods.sort_by_key(|pod| (board.size_of(*pod), board.pod(*pod).name()));
    pods.truncate(group.needed);
    pods.reverse();

    let nodes = all_nodes(board);
    let mut domains = Vec::from_iter(group.domains.iter().filter(|domain| domain.capacity >= group.needed));
    domains.sort_by_key(|domain| Reverse(domain.room));
    let in_domain = domains
        .into_iter()
        .take(DOMAINS_TRIED)
        .map(|domain| nodes.iter().copied().filter(|node| domain.contains(*node)));
    in_domain.map(|nodes| Applicant { pods: pods.clone(), nodes: nodes.collect() }).collect()
}
