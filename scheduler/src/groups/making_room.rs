//! What a group that does not fit does about it: wait for its victims, choose new ones, or save up room.

use std::rc::Rc;

use berth_abi::{Node, NodeId};
use berth_devices::PodClaims;

use super::applicant::Applicant;
use super::placer::Placer;
use super::planning::{Plan, Planner, Total};
use super::setback::Wait;
use crate::cache::SetAside;
use crate::framework::Status;
use crate::holds::SavedRoom;
use crate::pod_group::{Domain, Seniority};
use crate::preemption::{Blocker, Departure, Leavers, Prospects};

/// A total may pass on the strength of devices that no node has free, so that a further blocker must go.
const SEARCHES_AMONG_BLOCKERS: usize = 4;

pub(super) struct RoomMaker<'p, 'a> {
    applicant: &'p Applicant,
    placer: &'p mut Placer<'a>,
}

impl<'p, 'a> RoomMaker<'p, 'a> {
    pub fn new(applicant: &'p Applicant, placer: &'p mut Placer<'a>) -> Self {
        Self { applicant, placer }
    }

    /// For a group for which no domain has room.
    pub fn arrange_room(mut self, blockers: &[Blocker]) -> Result<Wait, Status> {
        if let Some(wait) = self.await_victims()? {
            return Ok(wait);
        }
        if let Some(mut plan) = self.plan_evictions()? {
            self.planner().reprieve(&mut plan)?;
            return Ok(Wait::ForVictims(Box::new(plan)));
        }
        match self.plan_with_blockers_gone(blockers)? {
            Some(plan) => Ok(Wait::ForVictims(Box::new(plan))),
            None => self.save_room(),
        }
    }

    /// For a group whose total a plugin has refused.
    pub fn evict_blockers(mut self, blockers: &[Blocker]) -> Result<Wait, Status> {
        if let Some(wait) = self.await_victims()? {
            return Ok(wait);
        }
        let plan = self.plan_with_blockers_gone(blockers)?;
        Ok(plan.map_or(Wait::WithNothing, |plan| Wait::ForVictims(Box::new(plan))))
    }

    /// A guarantee covers only some of the members' alternatives, and priority alone may make room for the others.
    fn plan_evictions(&mut self) -> Result<Option<Plan>, Status> {
        let plan = self.make_room(Departure::Eviction)?;
        if plan.is_some() || !self.applicant.is_owed_room.get() || !self.applicant.members.have_alternatives() {
            return Ok(plan);
        }
        self.applicant.is_owed_room.set(false);
        let plan = self.make_room(Departure::Eviction)?;
        self.applicant.is_owed_room.set(plan.is_none());
        Ok(plan)
    }

    fn plan_with_blockers_gone(&mut self, blockers: &[Blocker]) -> Result<Option<Plan>, Status> {
        let was_owed_room = self.applicant.is_owed_room.get();
        let mut aside = Vec::new();
        let plan = self.plan_without(blockers, &mut aside);
        self.placer.put_back(aside);
        let Some(mut plan) = plan? else {
            self.applicant.is_owed_room.set(was_owed_room);
            return Ok(None);
        };
        self.planner().reprieve(&mut plan)?;
        Ok(Some(plan))
    }

    /// Tries only the domains that are not hopeless.
    fn make_room(&mut self, departure: Departure) -> Result<Option<Plan>, Status> {
        let Applicant { group, members, .. } = self.applicant;
        let cluster = self.placer.env().cluster();
        let prospects = Prospects::new(departure, &Vec::from_iter(members.pods()), self.placer.env());
        let is_worth_a_trial = |domain: &&Rc<Domain>| {
            let has_room = domain.room >= group.needed;
            let may_help = |node: Node| (has_room || prospects.has_leaver(node)) && prospects.may_hold_a_member(node);
            match &domain.nodes {
                // The room that is lacking may be outside the domain.
                _ if !group.is_confined() => true,
                Some(nodes) => nodes.iter().any(|node| may_help(cluster.node_at(*node))),
                None => cluster.nodes().any(may_help),
            }
        };
        let domains = group.domains.iter().filter(is_worth_a_trial).collect();
        self.planner().make_room(departure, domains)
    }

    fn planner(&mut self) -> Planner<'_, 'a> {
        Planner::new(self.placer, self.applicant)
    }

    /// Sets blockers aside until the group's total passes, and then looks for room.
    fn plan_without(&mut self, blockers: &[Blocker], aside: &mut Vec<SetAside>) -> Result<Option<Plan>, Status> {
        let preemptor = self.applicant.fewest()[0];
        let mut evicted = Leavers::default();
        let mut searches = 0;
        for blocker in blockers {
            let leavers = blocker.leavers(preemptor, self.placer.env());
            if leavers.pods.iter().any(|pod| self.applicant.group.has_member(*pod)) {
                continue;
            }
            aside.extend(self.placer.set_aside(&leavers.pods));
            evicted.extend(&leavers);
            if let Total::Passed { is_owed_room } = self.planner().judge_total()? {
                self.applicant.is_owed_room.set(is_owed_room);
                // The blockers may have left room in any domain.
                let domains = self.applicant.group.domains.iter().collect();
                if let Some(mut plan) = self.planner().make_room(Departure::Eviction, domains)? {
                    plan.leavers.extend(&evicted);
                    return Ok(Some(plan));
                }
                searches += 1;
                if searches == SEARCHES_AMONG_BLOCKERS {
                    break;
                }
            }
        }
        Ok(None)
    }

    /// `None` unless the group has preempted, and would still fit once the victims that are leaving have gone.
    fn await_victims(&mut self) -> Result<Option<Wait>, Status> {
        let env = self.placer.env();
        let nominated =
            self.applicant.members.pods().filter_map(|pod| env.cluster().node(env.holds.nominated_node(pod)?));
        let nominated = Vec::from_iter(nominated);
        if nominated.iter().any(|node| env.cache.awaits_devices_on(*node, env.now())) {
            return Ok(Some(Wait::AsBefore));
        }
        let awaits_claims = |pod| PodClaims::are_being_deallocated(env.cluster().pod_at(pod), env.cache.inventory());
        if !nominated.is_empty() && self.applicant.members.pods().any(awaits_claims) {
            return Ok(Some(Wait::AsBefore));
        }
        let nodes: Vec<NodeId> = nominated.iter().map(|node| node.id()).collect();
        let victims = if nodes.is_empty() { Vec::new() } else { env.cache.departing_victims(env.now()) };
        if victims.is_empty() {
            return Ok(None);
        }
        let aside = self.placer.set_aside(&victims);
        let plan = self.planner().confirm(&nodes);
        self.placer.put_back(aside);
        Ok(plan?.map(|plan| Wait::ForVictims(Box::new(plan))))
    }

    fn save_room(&mut self) -> Result<Wait, Status> {
        let group = &self.applicant.group;
        let env = self.placer.env();
        let may_save = |seniority: &Seniority| env.holds.may_save_for(&group.name, *seniority);
        let Some(seniority) = self.applicant.seniority.filter(may_save) else { return Ok(Wait::WithNothing) };
        if let Some(pause) = env.holds.saving_pause_of(group, env.now()) {
            return Ok(Wait::ToSave { pause });
        }
        let Some(plan) = self.make_room(Departure::Completion)? else { return Ok(Wait::WithNothing) };
        let env = self.placer.env();
        let mut room = SavedRoom::new(group, seniority, plan.leavers.pods, plan.price.latest_end(), env.now());
        if group.completion_limit.is_some() {
            room.set_waiting_members(group.placed_members(&env.cache).iter().map(|member| member.id()));
        }
        for assignment in &plan.assignments {
            room.add(assignment.member, &assignment.node);
        }
        Ok(env.holds.accept(room).map_or(Wait::WithNothing, |room| Wait::Saving(Box::new(room))))
    }
}
