//! A bounded depth-first search for a packing, for members that differ or depend on each other.

use std::cmp::Reverse;

use berth_abi::{Cluster, NodeId, Resources};

use super::filling::Trial;
use super::members::Member;
use super::trial::{Search, Step};
use crate::framework::{Opening, Status, thousandths_of};
use crate::scheduler::state::Scheduler;

/// Checking so many nodes costs about as much as placing a member.
pub const NODES_PER_STEP: usize = 100;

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

impl Scheduler {
    /// It ends with the trial's goal reached, or with its steps or its choices used up.
    pub(super) fn backtrack(&mut self, search: &mut Search, trial: &mut Trial) -> Result<(), Status> {
        let members = search.members.in_order_for(trial.goal);
        let step_cost = 1 + trial.scope.domain.size(self.cluster()) / NODES_PER_STEP;
        // The other domains get the rest.
        let reserve = if search.group.domains.len() > 1 { search.steps_left / 2 } else { 0 };

        let mut levels = vec![self.open_level(members[0], Vec::new(), search, trial)?];
        while trial.placements.len() < trial.goal && search.steps_left > reserve {
            let depth = levels.len();
            let Some(level) = levels.last_mut() else { break };
            let may_be_left_out = trial.placements.len() + (members.len() - depth) >= trial.goal;
            if !self.advance(level, members[depth - 1], may_be_left_out, trial)? {
                levels.pop();
                self.retract(levels.last_mut(), trial);
                continue;
            }
            search.steps_left = search.steps_left.saturating_sub(step_cost);
            if let Some(&next) = members.get(depth).filter(|_| trial.placements.len() < trial.goal) {
                let is_twin = next.shape == members[depth - 1].shape && search.members.are_independent();
                let exhausted = if is_twin { level.exhausted.clone() } else { Vec::new() };
                levels.push(self.open_level(next, exhausted, search, trial)?);
            }
        }
        Ok(())
    }

    /// Makes the level's next choice, and tells whether it had one.
    fn advance(
        &mut self,
        level: &mut Level,
        member: Member,
        may_be_left_out: bool,
        trial: &mut Trial,
    ) -> Result<bool, Status> {
        while let Some(opening) = level.untried.pop() {
            if let Step::Placed(placement) = self.place_in(member.pod, &trial.scope, &opening)? {
                trial.placements.push(*placement);
                level.chosen = Some(opening.node);
                return Ok(true);
            }
        }
        let leaves_out = may_be_left_out && !level.is_left_out;
        level.is_left_out = true;
        Ok(leaves_out)
    }

    fn retract(&mut self, level: Option<&mut Level>, trial: &mut Trial) {
        if let Some(level) = level
            && let Some(node) = level.chosen.take()
            && let Some(placement) = trial.placements.pop()
        {
            level.exhausted.push(node);
            self.undo(placement);
        }
    }

    /// The fullest node that fits is tried first, and the openings last.
    fn open_level(
        &mut self,
        member: Member,
        exhausted: Vec<NodeId>,
        search: &Search,
        trial: &mut Trial,
    ) -> Result<Level, Status> {
        let mut attempt = self.begin_member(member.pod, &trial.scope)?;
        let mut feasible = Vec::new();
        let openings = self.run_plugins(&mut attempt.cycle, |framework| {
            feasible = framework.nodes_in_scope();
            feasible.retain(|node| !exhausted.contains(node));
            let diagnosis = framework.find_feasible(&mut feasible)?;
            let Some(room) = &mut trial.room else { return Ok(Vec::new()) };
            room.forget_nodes();
            framework.openings(&diagnosis, room)
        });
        self.abandon_member(attempt);

        let cluster = self.cluster();
        let fullness = |node: &NodeId| {
            let node = cluster.node_at(*node);
            (thousandths_of(node.requested(), node.allocatable()), Reverse(node.allocatable().cpu_millis))
        };
        feasible.sort_by_cached_key(|node| Reverse(fullness(node)));
        if search.members.are_plain() && trial.room.is_none() {
            feasible.dedup_by(|one, other| have_equal_room(*one, *other, cluster));
        }
        let mut untried = Vec::from_iter(feasible.into_iter().map(Opening::free).chain(openings?));
        untried.reverse();
        Ok(Level { untried, exhausted, chosen: None, is_left_out: false })
    }
}
