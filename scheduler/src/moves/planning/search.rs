//! The cheapest moves after which some pending pods fit.
//!
//! A quick search first takes, for each pod, the node from which the fewest pods must go. A thorough search then looks for
//! anything cheaper, at one cost after another. It also moves pods to make room for the pods that move.

use std::cmp::Reverse;

use berth_abi::{NodeId, PodId};

use super::board::Board;
use super::sizes::Room;
use crate::framework::dry_run::DryRun;
use crate::framework::filter::find_feasible;
use crate::framework::pre_filter::pre_filter;
use crate::framework::{Framework, Status};

/// The quick search looks at so many nodes for a pod, and tries to clear so many of those.
const NODES_EXAMINED: usize = 100;
const OPENINGS_TRIED: usize = 20;
/// The thorough search goes no further than this cost, and tries so many places for a pod that fits several.
const MAX_DEPTH: u64 = 8;
const PLACES_TRIED: usize = 6;
/// Steps of the thorough search, for one cost and for one plan. A step among so many nodes counts double.
const STEPS_PER_DEPTH: usize = 3000;
const STEPS_PER_PLAN: usize = 100_000;
const NODES_PER_STEP: usize = 50;

/// Pending pods that must all be placed, the largest first, and the nodes that they may go to.
pub(super) struct Applicant {
    pub pods: Vec<PodId>,
    pub nodes: Vec<NodeId>,
}

/// What the thorough searches of one plan may still spend.
pub(super) struct Effort {
    steps_left: usize,
}

impl Effort {
    pub fn for_plan() -> Self {
        Self { steps_left: STEPS_PER_PLAN }
    }
}

#[derive(Clone, Copy)]
struct Step {
    pod: PodId,
    node: NodeId,
}

struct Solution {
    steps: Vec<Step>,
    cost: u64,
}

/// A pod that needs a new place.
#[derive(Clone, Copy)]
struct Goal {
    pod: PodId,
    /// The node that is being cleared for the pod.
    node: Option<NodeId>,
    /// The node's earlier pods have been tried as blockers already.
    next_blocker: usize,
}

impl Goal {
    fn anywhere(pod: PodId) -> Self {
        Self { pod, node: None, next_blocker: 0 }
    }
}

/// Makes the moves and placements of the cheapest way, and gives their pods in order. `None` if there is no way.
pub(super) fn cheapest_way(
    ways: &[Applicant],
    most_moves: usize,
    board: &mut Board,
    effort: &mut Effort,
) -> Option<Vec<PodId>> {
    let mut best: Option<Solution> = None;
    for applicant in ways {
        let mut search = Search { board, applicant, most_moves, steps: Vec::new(), steps_left: 0 };
        if search.is_hopeless() {
            continue;
        }
        let quick = search.quickly().filter(|found| best.as_ref().is_none_or(|best| found.cost < best.cost));
        best = quick.or(best);
        let below = best.as_ref().map_or(MAX_DEPTH + 1, |best| best.cost.min(MAX_DEPTH + 1));
        best = search.thoroughly(below, effort).or(best);
    }
    let steps = best?.steps;
    if steps.iter().all(|step| board.put(step.pod, vec![step.node]).is_ok()) {
        return Some(steps.iter().map(|step| step.pod).collect());
    }
    for step in steps.iter().rev() {
        board.take_back(step.pod);
    }
    None
}

struct Search<'s, 'a> {
    board: &'s mut Board<'a>,
    applicant: &'s Applicant,
    most_moves: usize,
    /// What has been done so far.
    steps: Vec<Step>,
    steps_left: usize,
}

/// What both searches use.
impl Search<'_, '_> {
    fn is_pending(&self, pod: PodId) -> bool {
        self.applicant.pods.contains(&pod)
    }

    fn nodes_for(&self, pod: PodId) -> &[NodeId] {
        if self.is_pending(pod) { &self.applicant.nodes } else { self.board.mobility().nodes() }
    }

    /// Headroom is kept only against pods that move.
    fn room_for(&self, pod: PodId, node: NodeId) -> Room<'_> {
        if self.is_pending(pod) { Room::on(self.board.cluster().node_at(node), 0) } else { self.board.room_on(node) }
    }

    /// Whether the pods need more than is idle in the whole cluster.
    fn is_hopeless(&self) -> bool {
        let requests = || self.applicant.pods.iter().map(|pod| self.board.pod(*pod).requests());
        let rooms = || self.board.cluster().nodes().map(|node| Room::on(node, 0));
        let mut resources = requests().take(1).flat_map(|request| super::sizes::amounts_in(request));
        resources.any(|(resource, _)| {
            let needed = requests().map(|request| request.get(resource)).fold(0, i64::saturating_add);
            let idle = rooms().filter_map(|room| room.of(resource)).map(|free| free.max(0)).reduce(i64::saturating_add);
            idle.is_some_and(|idle| idle < needed) && ["cpu", "memory"].contains(&resource)
        })
    }

    /// The nodes that seem to have room, the tightest first, so that larger gaps stay whole.
    fn places_for(&self, pod: PodId) -> Vec<NodeId> {
        let request = self.board.pod(pod).requests();
        let mut nodes =
            Vec::from_iter(self.nodes_for(pod).iter().copied().filter(|node| self.room_for(pod, *node).holds(request)));
        let needs_devices = self.board.pod(pod).has_resource_claims();
        let lacks_devices =
            |node: NodeId| needs_devices && !self.board.cluster().node_at(node).devices().any(|it| it.is_available());
        let leftover = |node: NodeId| self.board.scale().leftover(&self.room_for(pod, node), request);
        nodes.sort_by_cached_key(|node| (lacks_devices(*node), leftover(*node)));
        nodes
    }

    fn blockers_on(&self, node: NodeId) -> Vec<PodId> {
        self.board.mobility().tenants_of(node).iter().copied().filter(|pod| self.board.is_movable(*pod)).collect()
    }

    /// At least so many pods must leave the node for this pod. `None` if all that may would not do.
    fn fewest_blockers(&self, pod: PodId, node: NodeId) -> Option<u64> {
        let blockers = self.blockers_on(node);
        let mut fewest = 0;
        for (resource, mut lack) in self.room_for(pod, node).lacks(self.board.pod(pod).requests()) {
            let mut amounts = Vec::from_iter(blockers.iter().map(|it| self.board.pod(*it).requests().get(resource)));
            amounts.sort_unstable_by_key(|amount| Reverse(*amount));
            let is_enough = |amount: &i64| {
                lack -= amount;
                lack <= 0
            };
            fewest = fewest.max(amounts.iter().position(is_enough)? + 1);
        }
        (!blockers.is_empty()).then_some(fewest.max(1) as u64)
    }

    /// The nodes that could be cleared for the pod, with the fewest blockers of each, the most promising first.
    fn targets_for(&self, pod: PodId) -> Vec<(u64, NodeId)> {
        let home = self.board.pod(pod).node().map(|node| node.id());
        let others = self.nodes_for(pod).iter().copied().filter(|node| Some(*node) != home);
        let mut targets = Vec::from_iter(others.filter_map(|node| Some((self.fewest_blockers(pod, node)?, node))));
        let claimants =
            |node: NodeId| self.board.cluster().node_at(node).pods().filter(|it| it.has_resource_claims()).count();
        let needs_devices = self.board.pod(pod).has_resource_claims();
        targets.sort_by_cached_key(|(fewest, node)| (*fewest, if needs_devices { claimants(*node) } else { 0 }));
        targets
    }

    fn cost_of(&self, pods: &[PodId]) -> u64 {
        pods.iter().filter_map(|pod| self.board.mobility().cost_of(*pod)).sum()
    }

    fn put(&mut self, pod: PodId, nodes: Vec<NodeId>) -> bool {
        let moves = self.steps.iter().filter(|step| !self.is_pending(step.pod)).count();
        if nodes.is_empty() || (!self.is_pending(pod) && moves >= self.most_moves) {
            return false;
        }
        let Ok(node) = self.board.put(pod, nodes) else { return false };
        self.steps.push(Step { pod, node });
        true
    }

    fn undo_to(&mut self, length: usize) {
        for step in self.steps.split_off(length).into_iter().rev() {
            self.board.take_back(step.pod);
        }
    }

    /// Leaves the board as it was.
    fn finish(&mut self, is_solved: bool) -> Option<Solution> {
        let steps = self.steps.clone();
        let cost = self.cost_of(&Vec::from_iter(steps.iter().map(|step| step.pod)));
        self.undo_to(0);
        is_solved.then_some(Solution { steps, cost })
    }
}

/// The quick search.
impl Search<'_, '_> {
    fn quickly(&mut self) -> Option<Solution> {
        let applicant = self.applicant;
        let is_solved =
            applicant.pods.iter().all(|pod| self.put(*pod, self.places_for(*pod)) || self.clear_a_node_for(*pod));
        self.finish(is_solved)
    }

    fn clear_a_node_for(&mut self, pod: PodId) -> bool {
        if self.most_moves == 0 {
            return false;
        }
        let start = self.steps.len();
        for (node, blockers) in self.openings_for(pod).into_iter().take(OPENINGS_TRIED) {
            let mut move_away = |blocker: &PodId| {
                let mut places = self.places_for(*blocker);
                places.retain(|place| *place != node);
                self.put(*blocker, places)
            };
            if blockers.iter().all(&mut move_away) && self.put(pod, vec![node]) {
                return true;
            }
            self.undo_to(start);
        }
        false
    }

    /// Nodes that the pod fits once these pods have moved, the cheapest first.
    fn openings_for(&mut self, pod: PodId) -> Vec<(NodeId, Vec<PodId>)> {
        let with_blockers = |(_, node): (u64, NodeId)| {
            let mut blockers = self.blockers_on(node);
            blockers.sort_by_cached_key(|it| {
                (Reverse(self.cost_of(&self.board.mobility().with_peers(*it))), self.board.size_of(*it))
            });
            (node, blockers)
        };
        let targets = Vec::from_iter(self.targets_for(pod).into_iter().map(with_blockers));
        let mut openings = self.board.ask(pod, |framework| examine(framework, targets)).unwrap_or_default();
        for (_, blockers) in &mut openings {
            let mut with_peers = Vec::from_iter(blockers.iter().flat_map(|it| self.board.mobility().with_peers(*it)));
            with_peers
                .sort_by_cached_key(|it| (Reverse(self.board.size_of(*it)), self.board.pod(*it).name().to_owned()));
            with_peers.dedup();
            *blockers = with_peers;
        }
        openings.sort_by_cached_key(|(_, blockers)| self.cost_of(blockers));
        openings
    }
}

/// On each node, takes all the blockers off, and puts back in their order those beside which the cycle's pod still fits.
fn examine(framework: &mut Framework, targets: Vec<(NodeId, Vec<PodId>)>) -> Result<Vec<(NodeId, Vec<PodId>)>, Status> {
    let mut allowed = Vec::from_iter(targets.iter().map(|(node, _)| *node));
    pre_filter(framework, &mut allowed)?;
    allowed.sort_unstable();
    let mut openings = Vec::new();
    for (node, blockers) in targets.into_iter().filter(|(node, _)| allowed.binary_search(node).is_ok()) {
        let needed = DryRun::with(framework, node, |run| {
            run.remove_pods(&blockers)?;
            if run.rejection()?.is_some() {
                return Ok(None);
            }
            let mut needed = Vec::new();
            for blocker in blockers {
                run.add_pods(&[blocker])?;
                if run.rejection()?.is_some() {
                    run.remove_pods(&[blocker])?;
                    needed.push(blocker);
                }
            }
            Ok(Some(needed))
        })?;
        openings.extend(needed.map(|needed| (node, needed)));
        if openings.len() == NODES_EXAMINED {
            break;
        }
    }
    Ok(openings)
}

/// The thorough search: depth first, over a stack of goals whose last is next.
impl Search<'_, '_> {
    fn thoroughly(&mut self, below: u64, effort: &mut Effort) -> Option<Solution> {
        let goals = Vec::from_iter(self.applicant.pods.iter().rev().copied().map(Goal::anywhere));
        let below = if self.most_moves == 0 { below.min(1) } else { below };
        for budget in 0..below {
            let allowance = STEPS_PER_DEPTH.min(effort.steps_left);
            self.steps_left = allowance;
            let is_solved = self.solve(&goals, budget);
            effort.steps_left -= allowance - self.steps_left;
            if is_solved {
                return self.finish(true);
            }
        }
        None
    }

    /// Meets all the goals for at most this much more, or leaves the board as it was.
    fn solve(&mut self, goals: &[Goal], budget: u64) -> bool {
        let Some((&goal, rest)) = goals.split_last() else { return true };
        let step_cost = if goal.node.is_some() { 1 } else { 1 + self.nodes_for(goal.pod).len() / NODES_PER_STEP };
        self.steps_left = self.steps_left.saturating_sub(step_cost);
        if self.steps_left == 0 {
            return false;
        }
        match goal.node {
            None => self.solve_anywhere(goal.pod, rest, budget),
            Some(node) => self.solve_on(node, goal, rest, budget),
        }
    }

    fn put_and_solve(&mut self, pod: PodId, node: NodeId, rest: &[Goal], budget: u64) -> Option<bool> {
        let start = self.steps.len();
        if !self.room_for(pod, node).holds(self.board.pod(pod).requests()) || !self.put(pod, vec![node]) {
            return None;
        }
        let is_solved = self.solve(rest, budget);
        if !is_solved {
            self.undo_to(start);
        }
        Some(is_solved)
    }

    fn solve_anywhere(&mut self, pod: PodId, rest: &[Goal], budget: u64) -> bool {
        let mut places = self.places_for(pod);
        if !places.is_empty() && self.board.ask(pod, |framework| find_feasible(framework, &mut places)).is_err() {
            return false;
        }
        // A node that is being cleared is the last resort.
        places.sort_by_key(|node| rest.iter().any(|goal| goal.node == Some(*node)));
        let home = self.board.pod(pod).node().map(|node| node.id());
        for &node in places.iter().filter(|node| Some(**node) != home).take(PLACES_TRIED) {
            if self.put_and_solve(pod, node, rest, budget) == Some(true) {
                return true;
            }
        }
        let targets = if budget == 0 { Vec::new() } else { self.targets_for(pod) };
        let mut targets = targets.into_iter().filter(|(fewest, node)| *fewest <= budget && !places.contains(node));
        targets
            .any(|(_, node)| self.solve(&[rest, &[Goal { pod, node: Some(node), next_blocker: 0 }]].concat(), budget))
    }

    fn solve_on(&mut self, node: NodeId, goal: Goal, rest: &[Goal], budget: u64) -> bool {
        if let Some(is_solved) = self.put_and_solve(goal.pod, node, rest, budget) {
            return is_solved;
        }
        if self.fewest_blockers(goal.pod, node).is_none_or(|fewest| fewest > budget) {
            return false;
        }
        let tenants = self.board.mobility().tenants_of(node);
        for (position, &blocker) in tenants.iter().enumerate().skip(goal.next_blocker) {
            let movers = self.board.mobility().with_peers(blocker);
            let is_free =
                |pod: &PodId| self.board.is_movable(*pod) && rest.iter().chain([&goal]).all(|it| it.pod != *pod);
            let Some(left) = budget.checked_sub(self.cost_of(&movers)).filter(|_| movers.iter().all(is_free)) else {
                continue;
            };
            let mut goals = rest.to_vec();
            goals.push(Goal { next_blocker: position + 1, ..goal });
            goals.extend(movers.into_iter().map(Goal::anywhere));
            if self.solve(&goals, left) {
                return true;
            }
        }
        false
    }
}
