//! Choosing a domain: one that has room, or the one in which room costs least.

use std::cmp::Reverse;
use std::rc::Rc;

use berth_abi::{NodeId, PodId};

use super::applicant::Applicant;
use super::backtracking::Backtracking;
use super::filling::{Bounds, Miss, Trial};
use super::placer::{Obstacle, Placement, Placer};
use super::staging::Staging;
use super::totals::check_total;
use crate::framework::Status;
use crate::pod_group::{Domain, Scope};
use crate::preemption::{Departure, Leavers, Price, RoomSearch};

/// Once there is a plan, no further domain is tried after so many dry runs.
const ENOUGH_DRY_RUNS: usize = 2000;
/// So many members may be placed in all, to see whether the group can do without a victim.
const REPRIEVE_PLACEMENTS: usize = 5000;

pub(crate) struct Assignment {
    pub member: PodId,
    pub node: String,
}

/// What a trial found, kept after it was undone.
pub(crate) struct Plan {
    pub domain: Rc<Domain>,
    pub assignments: Vec<Assignment>,
    pub leavers: Leavers,
    pub price: Price,
}

impl Plan {
    fn of(domain: &Rc<Domain>, placements: &[Placement]) -> Self {
        let mut plan = Self {
            domain: Rc::clone(domain),
            assignments: Vec::new(),
            leavers: Leavers::default(),
            price: Price::FREE,
        };
        for placement in placements {
            plan.assignments.push(Assignment { member: placement.cycle.pod(), node: placement.node.clone() });
            plan.leavers.extend(&placement.leavers);
            plan.price = plan.price.plus(placement.price);
        }
        plan
    }
}

/// How a trial failed.
pub(crate) struct Shortfall {
    pub domain: Rc<Domain>,
    pub placed: usize,
    pub obstacle: Obstacle,
}

/// The trials of one phase of an attempt, which share a bound on backtracking.
pub(super) struct Planner<'p, 'a> {
    placer: &'p mut Placer<'a>,
    applicant: &'p Applicant,
    bounds: Bounds,
    /// The trials choose victims.
    is_preempting: bool,
    backtracking: Backtracking,
    closest: Option<Shortfall>,
}

pub(super) enum Total {
    Refused,
    Passed { is_owed_room: bool },
}

/// What the search for room that is free now ends with.
pub(super) enum Room {
    Found(Vec<Placement>),
    /// With the trial that came closest, if any was made.
    Lacking(Option<Shortfall>),
}

impl<'p, 'a> Planner<'p, 'a> {
    pub fn new(placer: &'p mut Placer<'a>, applicant: &'p Applicant) -> Self {
        let backtracking = Backtracking::new(&applicant.members, placer.env().cluster());
        Self { placer, applicant, bounds: Bounds::Room, is_preempting: false, backtracking, closest: None }
    }

    /// What the plugins say of the group's total, in the cluster as it now stands.
    pub fn judge_total(&mut self) -> Result<Total, Status> {
        let mut cycle = self.placer.begin_opening(self.applicant.fewest()[0])?;
        let total = self.placer.run(&mut cycle, |framework| match check_total(framework, self.applicant)? {
            Some(_) => Ok(Total::Refused),
            None => Ok(Total::Passed { is_owed_room: framework.cycle().uses_saved_room() }),
        });
        self.placer.abandon(cycle);
        total
    }

    /// Takes the first domain that has room for every member, or else the first that has room for enough.
    pub fn find_room(mut self) -> Result<Room, Status> {
        Ok(self.try_each_domain()?.map_or(Room::Lacking(self.closest), Room::Found))
    }

    fn try_each_domain(&mut self) -> Result<Option<Vec<Placement>>, Status> {
        let group = &self.applicant.group;
        let mut goals = vec![self.applicant.members.len(), group.needed];
        goals.dedup();
        for goal in goals {
            for domain in group.domains.iter().filter(|domain| domain.room >= goal) {
                if let Some(placements) = self.try_domain(domain, goal, None)? {
                    return Ok(Some(placements));
                }
            }
        }
        // The group cannot fit the other domains, but may come closer in one than in any that was tried.
        let untried = group.domains.iter().rev().filter(|domain| domain.room < group.needed);
        match untried.max_by_key(|domain| (domain.level, domain.room)) {
            Some(domain) => self.try_domain(domain, group.needed, None),
            None => Ok(None),
        }
    }

    /// The cheapest plan in one of these domains, at the lowest level that has one.
    pub fn make_room(mut self, departure: Departure, mut domains: Vec<&Rc<Domain>>) -> Result<Option<Plan>, Status> {
        let group = &self.applicant.group;
        domains.retain(|domain| domain.capacity >= group.needed);
        domains.sort_by_key(|domain| (domain.level, Reverse(domain.room)));
        // A group that only waits takes the room that comes first, at any level.
        let keeps_to_level = departure == Departure::Eviction;
        self.is_preempting = departure == Departure::Eviction;

        let mut best: Option<Plan> = None;
        let mut dry_runs = 0;
        for domain in domains {
            let is_beyond = |plan: &Plan| keeps_to_level && plan.domain.level < domain.level;
            if best.as_ref().is_some_and(|plan| is_beyond(plan) || dry_runs > ENOUGH_DRY_RUNS) {
                break;
            }
            let mut room = RoomSearch::new(departure);
            let placements = self.try_domain(domain, group.needed, Some(&mut room))?;
            dry_runs += room.dry_runs();
            let Some(placements) = placements else { continue };
            let plan = Plan::of(domain, &placements);
            self.placer.undo_all(placements);
            if best.as_ref().is_none_or(|best| plan.price < best.price) {
                best = Some(plan);
            }
        }
        Ok(best)
    }

    /// A plan with no further victims, in a domain that has one of these nodes. The caller has set pods aside.
    pub fn confirm(mut self, nodes: &[NodeId]) -> Result<Option<Plan>, Status> {
        let has_a_node = |domain: &&Rc<Domain>| nodes.iter().any(|node| domain.contains(*node));
        let domains = Vec::from_iter(self.applicant.group.domains.iter().filter(has_a_node).cloned());
        self.first_plan_in(&domains)
    }

    /// Spares each victim without which the group still fits. A later member's victims may have freed enough for all.
    pub fn reprieve(mut self, plan: &mut Plan) -> Result<(), Status> {
        let cache = &self.placer.env().cache;
        let worth = |victim: &PodId| {
            let victim = cache.cluster().pod_at(*victim);
            (!cache.is_leaving(victim), victim.priority())
        };
        let mut sets = plan.leavers.sets();
        sets.sort_by_cached_key(|set| Reverse(set.iter().map(worth).max()));

        let mut trials_left = REPRIEVE_PLACEMENTS / self.applicant.group.needed;
        for spared in sets {
            let others = Vec::from_iter(plan.leavers.pods.iter().copied().filter(|other| !spared.contains(other)));
            if others.is_empty() || trials_left == 0 {
                break;
            }
            let mut domains = self.domains_opened_by(&others, &plan.domain);
            domains.truncate(trials_left);
            trials_left -= domains.len();
            let has_last_resort = others.iter().any(|victim| plan.leavers.last_resorts.contains(victim));
            let needs_guarantee = self.applicant.is_owed_room.get() && (has_last_resort || !self.outranks_all(&others));
            let aside = self.placer.set_aside(&others);
            let cheaper = self.plan_by_right(&domains, needs_guarantee);
            self.placer.put_back(aside);
            if let Some(Plan { domain, assignments, .. }) = cheaper? {
                (plan.domain, plan.assignments) = (domain, assignments);
                plan.leavers.pods = others;
            }
        }
        Ok(())
    }

    /// The domain that is planned, and those of its level in which the victims free room too.
    fn domains_opened_by(&self, victims: &[PodId], planned: &Rc<Domain>) -> Vec<Rc<Domain>> {
        let cluster = self.placer.env().cluster();
        let nodes = Vec::from_iter(victims.iter().filter_map(|victim| Some(cluster.pod_at(*victim).node()?.id())));
        let outside = Vec::from_iter(nodes.into_iter().filter(|node| !planned.contains(*node)));
        let is_opened =
            |domain: &&Rc<Domain>| domain.level == planned.level && outside.iter().any(|node| domain.contains(*node));
        std::iter::once(planned).chain(self.applicant.group.domains.iter().filter(is_opened)).cloned().collect()
    }

    fn outranks_all(&self, victims: &[PodId]) -> bool {
        let priority_of = |pod: PodId| self.placer.env().cluster().pod_at(pod).priority();
        let priority = priority_of(self.applicant.fewest()[0]);
        victims.iter().all(|victim| priority_of(*victim) < priority)
    }

    /// The group may be owed room only with a victim gone that is now spared.
    fn plan_by_right(&mut self, domains: &[Rc<Domain>], needs_guarantee: bool) -> Result<Option<Plan>, Status> {
        self.is_preempting = needs_guarantee;
        if needs_guarantee && !matches!(self.judge_total()?, Total::Passed { is_owed_room: true }) {
            return Ok(None);
        }
        self.first_plan_in(domains)
    }

    fn first_plan_in(&mut self, domains: &[Rc<Domain>]) -> Result<Option<Plan>, Status> {
        for domain in domains {
            if let Some(plan) = self.plan_as_it_stands(domain)? {
                return Ok(Some(plan));
            }
        }
        Ok(None)
    }

    /// For a cluster in which pods have been set aside, and no more may leave.
    fn plan_as_it_stands(&mut self, domain: &Rc<Domain>) -> Result<Option<Plan>, Status> {
        self.bounds = Bounds::Capacity;
        if let Total::Refused = self.judge_total()? {
            return Ok(None);
        }
        let Some(placements) = self.try_domain(domain, self.applicant.group.needed, None)? else { return Ok(None) };
        let plan = Plan::of(domain, &placements);
        self.placer.undo_all(placements);
        Ok(Some(plan))
    }

    /// Places `goal` members in the domain, or leaves all as it was.
    fn try_domain(
        &mut self,
        domain: &Rc<Domain>,
        goal: usize,
        room: Option<&mut RoomSearch>,
    ) -> Result<Option<Vec<Placement>>, Status> {
        let starts_later = room.as_deref().is_some_and(RoomSearch::waits_for_completion);
        let scope = Scope { starts_later, is_preempting: self.is_preempting, ..self.applicant.scope(domain) };
        let mut trial = Trial { scope, goal, room, placements: Vec::new() };
        let Applicant { members, stages, .. } = self.applicant;
        let outcome = if stages.is_empty() {
            self.backtracking.fill(&mut trial, members, self.bounds, self.placer)
        } else {
            Staging::new(self.applicant, self.bounds, &mut trial, &mut self.backtracking, self.placer).search()
        };
        if outcome.is_ok() && trial.placements.len() == goal {
            return Ok(Some(trial.placements));
        }
        self.placer.undo_all(trial.placements);
        if let Some(Miss { placed, obstacle }) = outcome? {
            self.record(Shortfall { domain: Rc::clone(domain), placed, obstacle });
        }
        Ok(None)
    }

    /// A domain of a higher level is the last resort, and so what the message is about.
    fn record(&mut self, shortfall: Shortfall) {
        let rank = |it: &Shortfall| (it.domain.level, it.placed);
        if self.closest.as_ref().is_none_or(|closest| rank(closest) < rank(&shortfall)) {
            self.closest = Some(shortfall);
        }
    }
}
