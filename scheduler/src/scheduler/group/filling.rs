//! One trial in one domain: each member goes to its best node, or else to the cheapest opening.

use std::rc::Rc;

use berth_abi::PodId;

use super::trial::{Obstacle, Placement, Search, Shortfall, Step};
use crate::framework::{Domain, RoomSearch, Scope, Status};
use crate::scheduler::selection::Choice;
use crate::scheduler::state::Scheduler;

/// So many openings are tried for a member. A second is needed only if a plugin's dry run has misled.
const OPENINGS_TRIED: usize = 3;

/// A trial under way. It must be handed on or undone.
pub struct Trial<'a> {
    pub scope: Scope,
    /// How many members are to be placed.
    pub goal: usize,
    /// `None` if no pod may leave.
    pub room: Option<&'a mut RoomSearch>,
    pub placements: Vec<Placement>,
}

impl Scheduler {
    /// Places `goal` members in the domain, or leaves all as it was.
    pub(super) fn try_domain(
        &mut self,
        search: &mut Search,
        domain: &Rc<Domain>,
        goal: usize,
        room: Option<&mut RoomSearch>,
    ) -> Result<Option<Vec<Placement>>, Status> {
        let mut trial = Trial { scope: search.scope(domain, room.as_deref()), goal, room, placements: Vec::new() };
        let outcome = self.fill_or_backtrack(search, &mut trial);
        if outcome.is_ok() && trial.placements.len() == goal {
            return Ok(Some(trial.placements));
        }
        self.undo_all(trial.placements);
        outcome.map(|()| None)
    }

    fn fill_or_backtrack(&mut self, search: &mut Search, trial: &mut Trial) -> Result<(), Status> {
        let Some(obstacle) = self.fill(search, trial)? else { return Ok(()) };
        let is_about_room = obstacle.condition_reason.is_none();
        let domain = Rc::clone(&trial.scope.domain);
        let bound = if trial.room.is_some() { domain.capacity } else { domain.room };
        if trial.room.is_none() {
            search.record(Shortfall { domain, placed: trial.placements.len(), obstacle });
        }
        let is_hopeless = !is_about_room || bound < trial.goal || trial.placements.is_empty();
        if !is_hopeless && search.members.may_need_backtracking() {
            self.undo_all(std::mem::take(&mut trial.placements));
            self.backtrack(search, trial)?;
        }
        Ok(())
    }

    /// Gives what stopped the first member that did not fit, if the goal is missed.
    fn fill(&mut self, search: &Search, trial: &mut Trial) -> Result<Option<Obstacle>, Status> {
        let mut first_obstacle = None;
        let mut last_shape = None;
        let mut blocked_shape = None;
        for member in search.members.in_order_for(trial.goal) {
            if blocked_shape == Some(member.shape) {
                continue;
            }
            if let Some(room) = trial.room.as_mut().filter(|_| last_shape != Some(member.shape)) {
                room.forget_nodes();
            }
            last_shape = Some(member.shape);
            match self.place_member(member.pod, trial)? {
                Step::Placed(placement) => trial.placements.push(*placement),
                Step::Blocked(obstacle) => {
                    first_obstacle.get_or_insert(obstacle);
                    blocked_shape = last_shape;
                }
            }
            if trial.placements.len() == trial.goal {
                return Ok(None);
            }
        }
        Ok(first_obstacle)
    }

    fn place_member(&mut self, member: PodId, trial: &mut Trial) -> Result<Step, Status> {
        let mut attempt = self.begin_member(member, &trial.scope)?;
        let reported = match self.choose(&mut attempt.cycle) {
            Ok(reported) => reported,
            Err(status) => {
                self.abandon_member(attempt);
                return Err(status);
            }
        };
        let diagnosis = match reported.choice {
            Choice::Node(node) => {
                let mut step = self.reserve_member(attempt, node)?;
                if let Step::Placed(placement) = &mut step {
                    placement.report = reported.nodes;
                }
                return Ok(step);
            }
            Choice::NoneFits(diagnosis) => diagnosis,
            Choice::NoNodes => Default::default(),
        };

        let openings = match &mut trial.room {
            Some(room) => self.run_plugins(&mut attempt.cycle, |framework| framework.openings(&diagnosis, room)),
            None => Ok(Vec::new()),
        };
        self.abandon_member(attempt);
        for opening in openings?.iter().take(OPENINGS_TRIED) {
            let step = self.place_in(member, &trial.scope, opening)?;
            if let (Step::Placed(_), Some(room)) = (&step, &mut trial.room) {
                room.count_against_budgets(&opening.leavers, self.cache.cluster());
                return Ok(step);
            }
        }
        Ok(Step::Blocked(Obstacle::of_diagnosis(member, &diagnosis, diagnosis.rejections().len())))
    }
}
