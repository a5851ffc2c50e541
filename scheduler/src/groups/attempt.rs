//! One attempt to place a group.

use std::cmp::Reverse;
use std::rc::Rc;

use berth_abi::PodId;

use super::members::Members;
use super::placer::{Obstacle, Placement, Placer};
use super::planning::{Planner, Room};
use super::setback::{Setback, Wait};
use crate::action::NodeReport;
use crate::binding::Permitted;
use crate::framework::binding::PermitWait;
use crate::framework::form_group::check_total;
use crate::framework::{self, Cycle, Environment, Status};
use crate::holds::SavedRoom;
use crate::pod_group::{PodGroup, Seniority};
use crate::preemption::Departure;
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
    group: Rc<PodGroup>,
    members: Members,
    /// `None` if the group saves no room.
    seniority: Option<Seniority>,
    timing: Timing,
}

impl GroupAttempt {
    /// `pods` are the members that can be tried now, in their order of arrival.
    pub fn new(group: PodGroup, pods: &[PodId], timing: Timing, env: &Environment, queue: &Queue) -> Self {
        let seniority = seniority_of(&group, pods, env, queue);
        let members = Members::new(pods, &group.unconfined, &env.cache);
        Self { group: Rc::new(group), members, seniority, timing }
    }

    pub fn group(&self) -> &PodGroup {
        &self.group
    }

    pub fn pods(&self) -> impl Iterator<Item = PodId> {
        self.members.pods()
    }

    /// `opening` is the cycle that formed the group.
    pub fn decide(&self, opening: &mut Cycle, env: &mut Environment, queue: &Queue, memos: &mut Memos) -> Decision {
        if let Some(setback) = self.check(opening, env) {
            return Decision::Setback(setback);
        }
        // The members may use the instances of the opening cycle.
        opening.share_instances();
        let mut placer = Placer::new(env, queue, memos);
        self.place(&mut placer).unwrap_or_else(|status| Decision::Setback(Setback::Error(status)))
    }

    /// What keeps the group waiting, whatever room there is.
    fn check(&self, opening: &mut Cycle, env: &mut Environment) -> Option<Setback> {
        let needed = self.group.needed;
        if self.members.len() < needed {
            return Some(Setback::TooFewMembers { ready: self.members.len() });
        }
        let fewest = Vec::from_iter(self.members.in_order_for(needed)[..needed].iter().map(|member| member.pod));
        match framework::run(opening, env, |framework| check_total(framework, &fewest)) {
            Ok(refusal) => Some(Setback::Refused(Obstacle::of_diagnosis(opening.pod(), &refusal?, 0))),
            Err(status) => Some(Setback::Error(status)),
        }
    }

    fn planner<'p, 'a>(&'p self, placer: &'p mut Placer<'a>) -> Planner<'p, 'a> {
        Planner::new(placer, &self.group, &self.members, self.seniority)
    }

    fn place(&self, placer: &mut Placer) -> Result<Decision, Status> {
        let shortfall = match self.planner(placer).find_room()? {
            Room::Found(placements) => return self.permit(placements, placer),
            Room::Lacking(shortfall) => shortfall,
        };
        let is_about_room = shortfall.as_ref().is_some_and(|it| it.obstacle.condition_reason.is_none());
        let wait = match self.timing {
            _ if shortfall.as_ref().is_some_and(|it| it.obstacle.gives_way()) => Wait::AsBefore,
            _ if !is_about_room => Wait::WithNothing,
            Timing::Early => Wait::AsBefore,
            Timing::Due => self.arrange_room(placer)?,
        };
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
                        Ok(Decision::Setback(Setback::Refused(obstacle)))
                    };
                }
            }
        }
        if waits.iter().any(|own| !own.is_empty()) {
            for own in &mut waits {
                own.push(PermitWait { plugin: self.group.plugin, timeout: self.group.timeout });
            }
        }
        let member = |(Placement { cycle, node, report, .. }, waits)| PlacedMember {
            permitted: Permitted { cycle, node, waits },
            report,
        };
        Ok(Decision::Placed(placements.into_iter().zip(waits).map(member).collect()))
    }

    fn arrange_room(&self, placer: &mut Placer) -> Result<Wait, Status> {
        if self.awaits_victims(placer.env()) {
            return Ok(Wait::AsBefore);
        }
        if let Some(mut plan) = self.planner(placer).make_room(Departure::Eviction)? {
            self.planner(placer).reprieve(&mut plan)?;
            return Ok(Wait::ForVictims(Box::new(plan)));
        }
        Ok(self.plan_saved_room(placer)?.map_or(Wait::WithNothing, Wait::Saving))
    }

    fn awaits_victims(&self, env: &Environment) -> bool {
        let mut nominated = self.pods().filter_map(|pod| env.cluster().node(env.holds.nominated_node(pod)?));
        nominated.any(|node| env.cache.is_being_vacated(node, i32::MAX))
    }

    fn plan_saved_room(&self, placer: &mut Placer) -> Result<Option<SavedRoom>, Status> {
        let may_save = |seniority: &Seniority| placer.env().holds.may_save_for(&self.group.name, *seniority);
        let Some(seniority) = self.seniority.filter(may_save) else { return Ok(None) };
        let Some(plan) = self.planner(placer).make_room(Departure::Completion)? else { return Ok(None) };
        let mut room = SavedRoom::new(&self.group.name, seniority, plan.price.latest_end());
        for assignment in &plan.assignments {
            room.add(assignment.member, &assignment.node);
        }
        Ok(placer.env().holds.would_keep(&room).then_some(room))
    }
}

fn seniority_of(group: &PodGroup, pods: &[PodId], env: &Environment, queue: &Queue) -> Option<Seniority> {
    let priority = pods.iter().map(|pod| env.cluster().pod_at(*pod).priority()).min()?;
    let arrival = queue.arrival_of(*pods.first()?)?;
    Some(Seniority { priority: Reverse(priority), since: group.saving_since?, arrival })
}
