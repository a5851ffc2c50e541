//! One trial in one domain: each member goes to its best node, or else to the cheapest opening.

use berth_abi::PodId;

use super::members::Members;
use super::placer::{Obstacle, Placement, Placer, Step};
use crate::framework::{Diagnosis, Status};
use crate::pod_group::{Domain, Scope};
use crate::preemption::RoomSearch;
use crate::selection::Choice;

/// So many openings are tried for a member. A second is needed only if a plugin's dry run has misled.
const OPENINGS_TRIED: usize = 3;

/// A trial under way. Its placements must be handed on or undone.
pub(super) struct Trial<'a> {
    pub scope: Scope,
    /// How many members are to be placed.
    pub goal: usize,
    /// `None` if no pod may leave.
    pub room: Option<&'a mut RoomSearch>,
    pub placements: Vec<Placement>,
}

/// How far a trial has come that missed its goal.
pub(super) struct Miss {
    pub placed: usize,
    /// What stopped the first member that did not fit.
    pub obstacle: Obstacle,
}

/// Which of a domain's bounds holds.
#[derive(Clone, Copy)]
pub(super) enum Bounds {
    /// The cluster is as the plugin saw it.
    Room,
    /// Pods have been set aside since.
    Capacity,
}

impl Bounds {
    pub fn of(self, domain: &Domain) -> usize {
        match self {
            Self::Room => domain.room,
            Self::Capacity => domain.capacity,
        }
    }
}

/// Places members until the goal is reached.
pub(super) fn fill(trial: &mut Trial, members: &Members, placer: &mut Placer) -> Result<Option<Miss>, Status> {
    let mut first_obstacle = None;
    let mut last_shape = None;
    let mut blocked_shape = None;
    for member in members.in_order_for(trial.goal) {
        if blocked_shape == Some(member.shape) {
            continue;
        }
        if let Some(room) = trial.room.as_mut().filter(|_| last_shape != Some(member.shape)) {
            room.forget_nodes();
        }
        last_shape = Some(member.shape);
        match place_member(member.pod, trial, placer)? {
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
    Ok(first_obstacle.map(|obstacle| Miss { placed: trial.placements.len(), obstacle }))
}

fn place_member(pod: PodId, trial: &mut Trial, placer: &mut Placer) -> Result<Step, Status> {
    let mut member = placer.begin(pod, &trial.scope)?;
    let selection = match placer.select_node(&mut member) {
        Ok(selection) => selection,
        Err(status) => {
            placer.abandon(member);
            return Err(status);
        }
    };
    let diagnosis = match selection.choice {
        Choice::Node(node) => {
            let mut step = placer.reserve(member, node)?;
            if let Step::Placed(placement) = &mut step {
                placement.report = selection.report;
            }
            return Ok(step);
        }
        Choice::NoneFits(no_fit) => no_fit.diagnosis,
        Choice::NoNodes => Diagnosis::default(),
    };

    let openings = match &mut trial.room {
        Some(room) => placer.run(&mut member, |framework| room.openings(framework, &diagnosis)),
        None => Ok(Vec::new()),
    };
    placer.abandon(member);
    for opening in openings?.iter().take(OPENINGS_TRIED) {
        let step = placer.place_in(pod, &trial.scope, opening)?;
        if let (Step::Placed(_), Some(room)) = (&step, &mut trial.room) {
            room.count_against_budgets(&opening.leavers.pods, placer.env().cluster());
            return Ok(step);
        }
    }
    Ok(Step::Blocked(Obstacle::of_diagnosis(pod, &diagnosis, diagnosis.rejections().len())))
}
