//! A bounded depth-first search for a packing, for members that differ or depend on each other.

use std::cmp::Reverse;

use berth_abi::{Cluster, NodeId, Resources};

use super::filling::{Bounds, Miss, Trial, fill};
use super::members::{Member, Members};
use super::placer::{Placer, Step};
use crate::framework::Status;
use crate::framework::filter::find_feasible;
use crate::preemption::{Opening, thousandths_of};

/// Checking so many nodes costs about as much as placing a member.
const NODES_PER_STEP: usize = 100;
/// What each phase of an attempt may spend, beyond one pass over the members.
const STEPS: usize = 3000;

/// What placing one member among so many nodes costs.
fn step_cost(nodes: usize) -> usize {
    1 + nodes / NODES_PER_STEP
}

/// The choice of a node for one member.
struct Level {
    /// The next to try is last.
    untried: Vec<Opening>,
    /// The nodes on which this member, or an equal one just before it, has led nowhere.
    exhausted: Vec<NodeId>,
    /// `None` before the first choice, and while the member is left out.
    chosen: Option<NodeId>,
    is_left_out: bool,
}

fn are_equal(one: Resources, other: Resources) -> bool {
    let standard = |it: Resources| [it.cpu_millis, it.memory, it.ephemeral_storage, it.pods];
    standard(one) == standard(other) && one.scalars() == other.scalars()
}

fn have_equal_room(one: NodeId, other: NodeId, cluster: Cluster) -> bool {
    let [one, other] = [one, other].map(|node| cluster.node_at(node));
    are_equal(one.allocatable(), other.allocatable()) && are_equal(one.requested(), other.requested())
}

/// The search, and the work that it may still do in this phase of the attempt.
pub(super) struct Backtracking {
    steps_left: usize,
}

impl Backtracking {
    pub fn new(members: &Members, cluster: Cluster) -> Self {
        Self { steps_left: STEPS + 2 * members.len() * step_cost(cluster.nodes().len()) }
    }

    /// Takes so many steps for another search, and tells whether there were any left.
    pub fn spend(&mut self, steps: usize) -> bool {
        self.steps_left = self.steps_left.saturating_sub(steps);
        self.steps_left > 0
    }

    /// Puts each member on its best node, and searches only if that fails. The result is that of the first way.
    pub fn fill(
        &mut self,
        trial: &mut Trial,
        members: &Members,
        bounds: Bounds,
        placer: &mut Placer,
    ) -> Result<Option<Miss>, Status> {
        let Some(miss) = fill(trial, members, placer)? else { return Ok(None) };
        // Where members get different devices on different nodes, so may a quota have room for the rest.
        let is_about_room = miss.obstacle.condition_reason.is_none() || members.have_alternatives();
        let bounds = if trial.room.is_some() { Bounds::Capacity } else { bounds };
        let is_hopeless = !is_about_room || bounds.of(&trial.scope.domain) < trial.goal || miss.placed == 0;
        // One member's victims can bring their team down to its guarantee, and so protect the victims of the next.
        let reclaims = trial.room.is_some() && trial.scope.is_preempting && trial.scope.is_owed_room;
        if !is_hopeless && (members.may_need_backtracking() || reclaims) {
            placer.undo_all(std::mem::take(&mut trial.placements));
            self.search(trial, members, placer)?;
        }
        // A small member may reclaim a gang that has borrowed too little for a large one, and so make room for both.
        if reclaims && trial.placements.len() < trial.goal && members.differ() && members.are_independent() {
            let mut smallest_first = members.in_order_for(trial.goal);
            smallest_first[..trial.goal].reverse();
            placer.undo_all(std::mem::take(&mut trial.placements));
            self.search_in_order(trial, members, &smallest_first, placer)?;
        }
        Ok(Some(miss))
    }

    /// Goes on until the trial's goal is reached, or the steps or the choices are used up.
    pub fn search(&mut self, trial: &mut Trial, all: &Members, placer: &mut Placer) -> Result<(), Status> {
        self.search_in_order(trial, all, &all.in_order_for(trial.goal), placer)
    }

    fn search_in_order(
        &mut self,
        trial: &mut Trial,
        all: &Members,
        members: &[Member],
        placer: &mut Placer,
    ) -> Result<(), Status> {
        let step_cost = step_cost(trial.scope.domain.size(placer.env().cluster()));
        // The other domains get the rest.
        let reserve = if trial.scope.group.domains.len() > 1 { self.steps_left / 2 } else { 0 };

        let mut levels = vec![open_level(all, members[0], Vec::new(), trial, placer)?];
        while trial.placements.len() < trial.goal && self.steps_left > reserve {
            let depth = levels.len();
            let Some(level) = levels.last_mut() else { break };
            let may_be_left_out = trial.placements.len() + (members.len() - depth) >= trial.goal;
            if !level.advance(members[depth - 1], may_be_left_out, trial, placer)? {
                levels.pop();
                if let Some(level) = levels.last_mut() {
                    level.retract(trial, placer);
                }
                continue;
            }
            self.steps_left = self.steps_left.saturating_sub(step_cost);
            if let Some(&next) = members.get(depth).filter(|_| trial.placements.len() < trial.goal) {
                let is_twin =
                    next.shape == members[depth - 1].shape && all.are_independent() && !all.have_alternatives();
                // With other victims, the same node may lead somewhere.
                let may_evict = trial.room.as_deref().is_some_and(|room| !room.waits_for_completion());
                let exhausted = if is_twin && !may_evict { level.exhausted.clone() } else { Vec::new() };
                levels.push(open_level(all, next, exhausted, trial, placer)?);
            }
        }
        Ok(())
    }
}

/// The fullest node that fits is tried first, and the openings last.
fn open_level(
    all: &Members,
    member: Member,
    exhausted: Vec<NodeId>,
    trial: &mut Trial,
    placer: &mut Placer,
) -> Result<Level, Status> {
    let mut cycle = placer.begin(member.pod, &trial.scope)?;
    let mut feasible = Vec::new();
    let openings = placer.run(&mut cycle, |framework| {
        feasible = framework.nodes_in_scope();
        feasible.retain(|node| !exhausted.contains(node));
        let diagnosis = find_feasible(framework, &mut feasible)?;
        let Some(room) = &mut trial.room else { return Ok(Vec::new()) };
        room.forget_nodes();
        room.openings(framework, &diagnosis)
    });
    placer.abandon(cycle);

    let cluster = placer.env().cluster();
    let fullness = |node: &NodeId| {
        let node = cluster.node_at(*node);
        (thousandths_of(node.requested(), node.allocatable()), Reverse(node.allocatable().cpu_millis))
    };
    let refusals = |node: &NodeId| placer.env().refusals.binding_count(member.pod, cluster.node_at(*node).name());
    feasible.sort_by_cached_key(|node| (refusals(node), Reverse(fullness(node))));
    if all.are_plain() && trial.room.is_none() {
        feasible.dedup_by(|one, other| have_equal_room(*one, *other, cluster));
    }
    let mut untried = Vec::from_iter(feasible.into_iter().map(Opening::free).chain(openings?));
    untried.reverse();
    Ok(Level { untried, exhausted, chosen: None, is_left_out: false })
}

impl Level {
    /// Makes the next choice, and tells whether there was one.
    fn advance(
        &mut self,
        member: Member,
        may_be_left_out: bool,
        trial: &mut Trial,
        placer: &mut Placer,
    ) -> Result<bool, Status> {
        while let Some(opening) = self.untried.pop() {
            if let Step::Placed(placement) = placer.place_in(member.pod, &trial.scope, &opening)? {
                trial.placements.push(*placement);
                self.chosen = Some(opening.node);
                return Ok(true);
            }
        }
        let leaves_out = may_be_left_out && !self.is_left_out;
        self.is_left_out = true;
        Ok(leaves_out)
    }

    /// Undoes the current choice, which has led nowhere.
    fn retract(&mut self, trial: &mut Trial, placer: &mut Placer) {
        if let Some(node) = self.chosen.take()
            && let Some(placement) = trial.placements.pop()
        {
            self.exhausted.push(node);
            placer.undo(placement);
        }
    }
}
