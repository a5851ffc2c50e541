//! Choosing a domain: one that has room, or the one in which room costs least.

use std::cmp::Reverse;
use std::rc::Rc;

use berth_abi::PodId;
use rustc_hash::FxHashSet;

use super::backtracking::Backtracking;
use super::filling::{Trial, fill};
use super::members::Members;
use super::placer::{Obstacle, Placement, Placer};
use crate::cache::SetAside;
use crate::framework::Status;
use crate::pod_group::{Domain, PodGroup, Scope, Seniority};
use crate::preemption::{BrokenQuorum, Departure, Price, RoomSearch};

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
    pub leavers: Vec<PodId>,
    broken_quorums: Vec<BrokenQuorum>,
    pub price: Price,
}

impl Plan {
    /// The leavers, in the sets that are spared together: each broken quorum, and each other pod by itself.
    fn sets_of_leavers(&self) -> Vec<FxHashSet<PodId>> {
        let quorums = self.broken_quorums.iter().map(|quorum| quorum.peers.iter().copied().collect());
        let mut sets: Vec<FxHashSet<PodId>> = quorums.collect();
        let single = self.leavers.iter().filter(|leaver| sets.iter().all(|set| !set.contains(leaver)));
        sets.extend(Vec::from_iter(single.map(|leaver| FxHashSet::from_iter([*leaver]))));
        sets
    }
}

fn assignments(placements: &[Placement]) -> Vec<Assignment> {
    placements.iter().map(|it| Assignment { member: it.cycle.pod(), node: it.node.clone() }).collect()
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
    group: &'p Rc<PodGroup>,
    members: &'p Members,
    seniority: Option<Seniority>,
    backtracking: Backtracking<'p>,
    closest: Option<Shortfall>,
}

/// What the search for room that is free now ends with.
pub(super) enum Room {
    Found(Vec<Placement>),
    /// With the trial that came closest, if any was made.
    Lacking(Option<Shortfall>),
}

impl<'p, 'a> Planner<'p, 'a> {
    pub fn new(
        placer: &'p mut Placer<'a>,
        group: &'p Rc<PodGroup>,
        members: &'p Members,
        seniority: Option<Seniority>,
    ) -> Self {
        let backtracking = Backtracking::new(members, placer.env().cluster());
        Self { placer, group, members, seniority, backtracking, closest: None }
    }

    /// Takes the first domain that has room for every member, or else the first that has room for enough.
    pub fn find_room(mut self) -> Result<Room, Status> {
        Ok(self.try_each_domain()?.map_or(Room::Lacking(self.closest), Room::Found))
    }

    fn try_each_domain(&mut self) -> Result<Option<Vec<Placement>>, Status> {
        let group = self.group;
        let mut goals = vec![self.members.len(), group.needed];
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

    /// The cheapest plan, at the lowest level that has one.
    pub fn make_room(mut self, departure: Departure) -> Result<Option<Plan>, Status> {
        let group = self.group;
        let mut domains = Vec::from_iter(group.domains.iter().filter(|domain| domain.capacity >= group.needed));
        domains.sort_by_key(|domain| (domain.level, Reverse(domain.room)));
        // A group that only waits takes the room that comes first, at any level.
        let keeps_to_level = departure == Departure::Eviction;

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
            let plan = Plan {
                domain: Rc::clone(domain),
                assignments: assignments(&placements),
                leavers: placements.iter().flat_map(|placement| &placement.leavers).map(SetAside::pod).collect(),
                broken_quorums: placements.iter().flat_map(|placement| placement.broken_quorums.clone()).collect(),
                price: placements.iter().fold(Price::FREE, |total, placement| total.plus(placement.price)),
            };
            self.placer.undo_all(placements);
            if best.as_ref().is_none_or(|best| plan.price < best.price) {
                best = Some(plan);
            }
        }
        Ok(best)
    }

    /// Spares each victim without which the group still fits. A later member's victims may have freed enough for all.
    pub fn reprieve(mut self, plan: &mut Plan) -> Result<(), Status> {
        let needed = self.group.needed;
        let cluster = self.placer.env().cluster();
        let mut sets = plan.sets_of_leavers();
        sets.sort_by_cached_key(|set| Reverse(set.iter().map(|victim| cluster.pod_at(*victim).priority()).max()));
        // The domain's bound on room holds for the cluster as it is, and not with the victims gone.
        let Domain { id, name, nodes, level, capacity, .. } = &*plan.domain;
        let domain = Rc::new(Domain {
            id: *id,
            name: name.clone(),
            nodes: nodes.clone(),
            level: *level,
            room: *capacity,
            capacity: *capacity,
        });

        for spared in sets.into_iter().take(REPRIEVE_PLACEMENTS / needed) {
            let others = Vec::from_iter(plan.leavers.iter().copied().filter(|other| !spared.contains(other)));
            if others.is_empty() {
                break;
            }
            let aside = self.placer.set_aside(&others);
            let outcome = self.try_domain(&domain, needed, None).map(|placements| {
                if let Some(placements) = placements {
                    plan.assignments = assignments(&placements);
                    plan.leavers = others;
                    self.placer.undo_all(placements);
                }
            });
            self.placer.put_back(aside);
            outcome?;
        }
        Ok(())
    }

    /// Places `goal` members in the domain, or leaves all as it was.
    fn try_domain(
        &mut self,
        domain: &Rc<Domain>,
        goal: usize,
        room: Option<&mut RoomSearch>,
    ) -> Result<Option<Vec<Placement>>, Status> {
        let scope = Scope {
            group: Rc::clone(self.group),
            domain: Rc::clone(domain),
            seniority: self.seniority,
            starts_later: room.as_deref().is_some_and(RoomSearch::waits_for_completion),
        };
        let mut trial = Trial { scope, goal, room, placements: Vec::new() };
        let outcome = self.fill_or_backtrack(&mut trial);
        if outcome.is_ok() && trial.placements.len() == goal {
            return Ok(Some(trial.placements));
        }
        self.placer.undo_all(trial.placements);
        outcome.map(|()| None)
    }

    fn fill_or_backtrack(&mut self, trial: &mut Trial) -> Result<(), Status> {
        let Some(obstacle) = fill(trial, self.members, self.placer)? else { return Ok(()) };
        let is_about_room = obstacle.condition_reason.is_none();
        let domain = Rc::clone(&trial.scope.domain);
        let bound = if trial.room.is_some() { domain.capacity } else { domain.room };
        if trial.room.is_none() {
            self.record(Shortfall { domain, placed: trial.placements.len(), obstacle });
        }
        let is_hopeless = !is_about_room || bound < trial.goal || trial.placements.is_empty();
        if !is_hopeless && self.members.may_need_backtracking() {
            self.placer.undo_all(std::mem::take(&mut trial.placements));
            self.backtracking.search(trial, self.placer)?;
        }
        Ok(())
    }

    /// A domain of a higher level is the last resort, and so what the message is about.
    fn record(&mut self, shortfall: Shortfall) {
        let rank = |it: &Shortfall| (it.domain.level, it.placed);
        if self.closest.as_ref().is_none_or(|closest| rank(closest) < rank(&shortfall)) {
            self.closest = Some(shortfall);
        }
    }
}
