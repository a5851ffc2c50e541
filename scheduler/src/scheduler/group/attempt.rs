//! One attempt to place a group: from the queue to its nodes, or back.

use std::cmp::Reverse;
use std::rc::Rc;
use std::time::Duration;

use berth_abi::{PodId, PodState};

use super::backtracking::NODES_PER_STEP;
use super::members::Members;
use super::planning::Plan;
use super::trial::{GroupAttempt, Obstacle, Search};
use super::waiting::{Setback, Wait};
use crate::framework::{Cycle, Departure, Group, Status};
use crate::saved_room::{SavedRoom, Seniority};
use crate::scheduler::attempt::Timing;
use crate::scheduler::state::Scheduler;

/// What each phase of an attempt may spend on backtracking, beyond one pass over the members.
const BACKTRACKING_STEPS: usize = 3000;

impl Scheduler {
    /// `cycle` is that of the member whose turn it was.
    pub(in crate::scheduler) fn attempt_group(
        &mut self,
        mut cycle: Cycle,
        group: Group,
        timing: Timing,
        started: Duration,
    ) {
        // What a trial does to devices is dropped, and must take no real news with it.
        self.deliver_events();
        let pods = self.gather_members(&group, &cycle);
        let search = Search {
            seniority: self.seniority_of(&group, &pods),
            group: Rc::new(group),
            members: Members::new(&pods, &self.cache),
            steps_left: 0,
            closest: None,
        };
        let mut attempt = GroupAttempt { search, timing, started };

        let setback = match self.check_group(&mut cycle, &attempt.search) {
            Ok(None) => {
                // Its instances are free for the members.
                self.run_plugins(&mut cycle, |framework| framework.share_instances());
                self.place_group(&mut attempt)
            }
            other => other,
        };
        self.metrics().algorithm_duration.observe(self.runtime.elapsed_since(started).as_secs_f64());
        if let Some(setback) = setback.unwrap_or_else(|status| Some(Setback::Error(status))) {
            self.requeue_group(&attempt, &cycle, setback);
        }
        self.end_cycle(cycle);
    }

    /// Takes out of the queue the members that can be tried now, and gives them in their order of arrival.
    fn gather_members(&mut self, group: &Group, cycle: &Cycle) -> Vec<PodId> {
        let mut pods = Vec::from_iter(group.members.iter().copied().filter(|pod| self.pending.contains_key(pod)));
        pods.sort_by_key(|pod| self.pending[pod].arrival);
        pods.retain(|&pod| {
            let has_same_profile = self.profile_of(pod).is_some_and(|profile| Rc::ptr_eq(profile, cycle.profile()));
            if !has_same_profile || self.cache.state_of(pod) != PodState::Pending {
                return false;
            }
            let has_been_admitted = pod == cycle.pod() || self.queue.is_active(pod);
            self.queue.remove(pod);
            has_been_admitted || self.admit(pod)
        });
        pods
    }

    fn seniority_of(&self, group: &Group, pods: &[PodId]) -> Option<Seniority> {
        let priority = pods.iter().map(|pod| self.cluster().pod_at(*pod).priority()).min()?;
        let arrival = self.pending.get(pods.first()?)?.arrival;
        Some(Seniority { priority: Reverse(priority), since: group.saving_since?, arrival })
    }

    /// What keeps the group waiting, whatever room there is.
    fn check_group(&mut self, cycle: &mut Cycle, search: &Search) -> Result<Option<Setback>, Status> {
        let needed = search.group.needed;
        if search.members.len() < needed {
            return Ok(Some(Setback::TooFewMembers));
        }
        let fewest = Vec::from_iter(search.members.in_order_for(needed)[..needed].iter().map(|member| member.pod));
        let refusal = self.run_plugins(cycle, |framework| framework.check_total(&fewest))?;
        Ok(refusal.map(|diagnosis| Setback::Refused(Obstacle::of_diagnosis(cycle.pod(), &diagnosis, 0))))
    }

    fn refill_steps(&self, search: &mut Search) {
        let step_cost = 1 + self.cluster().nodes().len() / NODES_PER_STEP;
        search.steps_left = BACKTRACKING_STEPS + 2 * search.members.len() * step_cost;
    }

    /// `None` once the group is on its way to being bound.
    fn place_group(&mut self, attempt: &mut GroupAttempt) -> Result<Option<Setback>, Status> {
        self.refill_steps(&mut attempt.search);
        if let Some(placements) = self.find_room(&mut attempt.search)? {
            return self.permit_group(attempt, placements);
        }
        let shortfall = attempt.search.closest.take();
        let is_about_room = shortfall.as_ref().is_some_and(|it| it.obstacle.condition_reason.is_none());
        let wait = match attempt.timing {
            _ if !is_about_room => Wait::WithNothing,
            Timing::Early => Wait::AsBefore,
            Timing::Due => self.arrange_room(attempt)?,
        };
        Ok(Some(Setback::NoRoom { shortfall, wait }))
    }

    fn arrange_room(&mut self, attempt: &mut GroupAttempt) -> Result<Wait, Status> {
        let search = &mut attempt.search;
        let mut nominated = search.members.pods().filter_map(|pod| self.cluster().node(self.nominator.node_of(pod)?));
        if nominated.any(|node| self.cache.is_being_vacated(node, i32::MAX)) {
            return Ok(Wait::AsBefore);
        }
        drop(nominated);

        self.refill_steps(search);
        if let Some(mut plan) = self.make_room(search, Departure::Eviction)? {
            self.refill_steps(search);
            self.reprieve(search, &mut plan)?;
            return Ok(Wait::ForVictims(plan));
        }

        Ok(self.plan_saved_room(search)?.map_or(Wait::WithNothing, Wait::Saving))
    }

    fn plan_saved_room(&mut self, search: &mut Search) -> Result<Option<SavedRoom>, Status> {
        let Some(seniority) = search.seniority else { return Ok(None) };
        if !self.nominator.saved_rooms().has_place_for(&search.group.name, seniority) {
            return Ok(None);
        }
        self.refill_steps(search);
        let plan = self.make_room(search, Departure::Completion)?;
        let saved = plan.map(|plan| saved_room(&search.group, seniority, &plan));
        Ok(saved.filter(|saved| self.nominator.saved_rooms().would_keep(saved)))
    }
}

fn saved_room(group: &Group, seniority: Seniority, plan: &Plan) -> SavedRoom {
    let mut saved = SavedRoom::new(&group.name, seniority, plan.price.latest_end);
    for assignment in &plan.assignments {
        saved.add(assignment.member, &assignment.node);
    }
    saved
}
