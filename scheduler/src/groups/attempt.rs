//! One attempt to place a group.

use berth_abi::PodId;

use super::applicant::Applicant;
use super::likeness::likeness;
use super::making_room::RoomMaker;
use super::placer::{Obstacle, Placement, Placer};
use super::planning::{Planner, Room};
use super::release::release;
use super::setback::{Setback, Wait};
use super::totals::{check_total, scarce_resource};
use crate::action::NodeReport;
use crate::binding::Permitted;
use crate::clock::Millis;
use crate::framework::binding::PermitWait;
use crate::framework::{self, Cycle, Environment, Status};
use crate::pod_group::PodGroup;
use crate::preemption::{Blocker, DeadEnd, Departure, Prospects, evictable_blockers};
use crate::queue::{Queue, Timing};
use crate::reuse::Memos;

pub(crate) enum Decision {
    /// These members are assumed, and go on to their bindings.
    Placed(Vec<PlacedMember>),
    /// Nothing has changed.
    Setback(Setback),
}

pub(crate) struct PlacedMember {
    pub permitted: Permitted,
    /// Empty unless the scheduler explains.
    pub report: Vec<NodeReport>,
}

pub(crate) struct GroupAttempt {
    applicant: Applicant,
    timing: Timing,
    /// When the group is released, if it is partly placed.
    deadline: Option<Millis>,
    /// After a setback: equal for the groups that fit nowhere for as long as this one does not.
    likeness: Option<u64>,
}

impl GroupAttempt {
    /// `pods` are the members that can be tried now, in their order of arrival.
    pub fn new(group: PodGroup, pods: &[PodId], timing: Timing, env: &Environment, queue: &mut Queue) -> Self {
        let since = queue.set_awaited(pods, group.completion_limit.is_some(), env.now());
        let deadline = group.completion_limit.map(|limit| since.saturating_add(limit));
        Self { applicant: Applicant::new(group, pods, env, queue), timing, deadline, likeness: None }
    }

    pub fn group(&self) -> &PodGroup {
        &self.applicant.group
    }

    pub fn deadline(&self) -> Option<Millis> {
        self.deadline
    }

    pub fn likeness(&self) -> Option<u64> {
        self.likeness
    }

    /// After a setback, for a group that only lacks room.
    pub fn dead_end(&self, env: &Environment) -> Option<DeadEnd> {
        self.likeness?;
        let members = Vec::from_iter(self.pods());
        let departures = [Departure::Completion, Departure::Eviction];
        DeadEnd::find(departures.map(|departure| Prospects::new(departure, &members, env)).into(), env.cache.snapshot())
    }

    pub fn pods(&self) -> impl Iterator<Item = PodId> {
        self.applicant.members.pods()
    }

    /// `opening` is the cycle that formed the group.
    pub fn decide(&mut self, opening: &mut Cycle, env: &mut Environment, queue: &Queue, memos: &mut Memos) -> Decision {
        // Members that fit and then fail to be bound would otherwise be tried for ever.
        let has_failed_late = |deadline| self.pods().any(|pod| queue.has_erred_since(pod, deadline));
        if self.deadline.is_some_and(has_failed_late)
            && let Some(release) = release(self.group(), opening.pod(), env)
        {
            return Decision::Setback(Setback::Released(release));
        }
        let setback = match self.try_to_place(opening, env, queue, memos) {
            Ok(Decision::Setback(setback)) => setback,
            Ok(placed) => return placed,
            Err(status) => Setback::Error(status),
        };
        let gives_up = self.deadline.is_some_and(|deadline| deadline <= env.now()) && !setback.may_end_soon();
        let release = gives_up.then(|| release(self.group(), opening.pod(), env)).flatten();
        Decision::Setback(release.map_or(setback, Setback::Released))
    }

    fn try_to_place(
        &mut self,
        opening: &mut Cycle,
        env: &mut Environment,
        queue: &Queue,
        memos: &mut Memos,
    ) -> Result<Decision, Status> {
        if self.applicant.members.len() < self.group().needed {
            return Ok(Decision::Setback(Setback::TooFewMembers { ready: self.applicant.members.len() }));
        }
        let refusal = framework::run(opening, env, |framework| check_total(framework, &self.applicant))?;
        self.applicant.is_owed_room.set(opening.uses_saved_room());
        let may_evict = self.timing == Timing::Due;
        let blockers = if may_evict { framework::run(opening, env, evictable_blockers)? } else { Vec::new() };
        // The members may use the instances of the opening cycle.
        opening.share_instances();

        let mut placer = Placer::new(env, queue, memos);
        if let Some(obstacle) = refusal {
            let wait = match self.timing {
                Timing::Early => Wait::AsBefore,
                Timing::Due => RoomMaker::new(&self.applicant, &mut placer).evict_blockers(&blockers)?,
            };
            return Ok(Decision::Setback(Setback::Refused { obstacle, wait }));
        }
        if let Some(resource) = scarce_resource(&self.applicant, &mut placer)? {
            return Ok(Decision::Setback(Setback::Scarce(resource)));
        }
        let decision = self.place(&blockers, &mut placer)?;
        if let Decision::Setback(setback) = &decision
            && blockers.is_empty()
        {
            self.likeness = likeness(&self.applicant, setback, &mut placer)?;
        }
        Ok(decision)
    }

    fn place(&self, blockers: &[Blocker], placer: &mut Placer) -> Result<Decision, Status> {
        let shortfall = match Planner::new(placer, &self.applicant).find_room()? {
            Room::Found(placements) => return self.permit(placements, placer),
            Room::Lacking(shortfall) => shortfall,
        };
        let is_about_room = shortfall.as_ref().is_some_and(|it| it.obstacle.condition_reason.is_none());
        let wait = match self.timing {
            _ if shortfall.as_ref().is_some_and(|it| it.obstacle.gives_way()) => Wait::AsBefore,
            _ if !is_about_room => Wait::WithNothing,
            Timing::Early => Wait::AsBefore,
            Timing::Due => RoomMaker::new(&self.applicant, placer).arrange_room(blockers)?,
        };
        // A group that has given up its guarantee may use the idle room that the guarantee kept it from.
        if matches!(&wait, Wait::ForVictims(plan) if plan.leavers.pods.is_empty())
            && let Room::Found(placements) = Planner::new(placer, &self.applicant).find_room()?
        {
            return self.permit(placements, placer);
        }
        Ok(Decision::Setback(Setback::NoRoom { shortfall, wait }))
    }

    /// Runs every member's Permit. If a plugin has one member wait, all wait; if it rejects one, the trial is undone.
    fn permit(&self, mut placements: Vec<Placement>, placer: &mut Placer) -> Result<Decision, Status> {
        let mut waits = Vec::new();
        for placement in &mut placements {
            match placer.permit(placement) {
                Ok(own) => waits.push(own),
                Err(status) => {
                    let obstacle = Obstacle::of_status(placement.cycle.pod(), &status);
                    placer.undo_all(placements);
                    return if status.is_error() {
                        Err(status)
                    } else {
                        Ok(Decision::Setback(Setback::refused(obstacle)))
                    };
                }
            }
        }
        if waits.iter().any(|own| !own.is_empty()) {
            for own in &mut waits {
                own.push(PermitWait { plugin: self.group().plugin, timeout: self.group().timeout });
            }
        }
        let member = |(Placement { cycle, node, report, .. }, waits)| PlacedMember {
            permitted: Permitted { cycle, node, waits },
            report,
        };
        Ok(Decision::Placed(placements.into_iter().zip(waits).map(member).collect()))
    }
}
