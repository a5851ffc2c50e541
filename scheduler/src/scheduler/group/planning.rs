//! Choosing a domain: one that has room, or the one in which room costs least.

use std::cmp::Reverse;
use std::rc::Rc;

use berth_abi::PodId;

use super::trial::{Placement, Search};
use crate::framework::{Departure, Domain, Price, RoomSearch, Status};
use crate::scheduler::state::Scheduler;

/// Once there is a plan, no further domain is tried after so many dry runs.
const ENOUGH_DRY_RUNS: usize = 2000;
/// So many members may be placed in all, to see whether the group can do without a victim.
const REPRIEVE_PLACEMENTS: usize = 5000;

pub struct Assignment {
    pub member: PodId,
    pub node: String,
}

/// What a trial found, kept after it was undone.
pub struct Plan {
    pub domain: Rc<Domain>,
    pub assignments: Vec<Assignment>,
    pub leavers: Vec<PodId>,
    pub price: Price,
}

fn assignments(placements: &[Placement]) -> Vec<Assignment> {
    placements.iter().map(|it| Assignment { member: it.cycle.pod(), node: it.node.clone() }).collect()
}

impl Scheduler {
    /// The first domain that takes every member, or else the first that takes enough.
    pub(super) fn find_room(&mut self, search: &mut Search) -> Result<Option<Vec<Placement>>, Status> {
        let group = Rc::clone(&search.group);
        let mut goals = vec![search.members.len(), group.needed];
        goals.dedup();
        for goal in goals {
            for domain in group.domains.iter().filter(|domain| domain.room >= goal) {
                if let Some(placements) = self.try_domain(search, domain, goal, None)? {
                    return Ok(Some(placements));
                }
            }
        }
        // It cannot fit, but may come closer than any that was tried.
        let untried = group.domains.iter().rev().filter(|domain| domain.room < group.needed);
        match untried.max_by_key(|domain| (domain.level, domain.room)) {
            Some(domain) => self.try_domain(search, domain, group.needed, None),
            None => Ok(None),
        }
    }

    /// The cheapest plan, at the lowest level that has one.
    pub(super) fn make_room(&mut self, search: &mut Search, departure: Departure) -> Result<Option<Plan>, Status> {
        let group = Rc::clone(&search.group);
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
            let placements = self.try_domain(search, domain, group.needed, Some(&mut room))?;
            dry_runs += room.dry_runs();
            let Some(placements) = placements else { continue };
            let plan = Plan {
                domain: Rc::clone(domain),
                assignments: assignments(&placements),
                leavers: placements.iter().flat_map(Placement::leavers).collect(),
                price: placements.iter().fold(Price::FREE, |total, placement| total.plus(placement.price)),
            };
            self.undo_all(placements);
            if best.as_ref().is_none_or(|best| plan.price < best.price) {
                best = Some(plan);
            }
        }
        Ok(best)
    }

    /// Spares each victim without which the group still fits. A later member's victims may have freed enough for all.
    pub(super) fn reprieve(&mut self, search: &mut Search, plan: &mut Plan) -> Result<(), Status> {
        let needed = search.group.needed;
        let mut victims = plan.leavers.clone();
        victims.sort_by_key(|victim| Reverse(self.cluster().pod_at(*victim).priority()));
        // The bound is for the cluster as it is.
        let Domain { id, name, nodes, level, capacity, .. } = &*plan.domain;
        let domain = Rc::new(Domain {
            id: *id,
            name: name.clone(),
            nodes: nodes.clone(),
            level: *level,
            room: *capacity,
            capacity: *capacity,
        });

        for victim in victims.into_iter().take(REPRIEVE_PLACEMENTS / needed) {
            let others = Vec::from_iter(plan.leavers.iter().copied().filter(|other| *other != victim));
            if others.is_empty() {
                break;
            }
            let aside = self.set_aside(&others);
            let outcome = self.try_domain(search, &domain, needed, None).map(|placements| {
                if let Some(placements) = placements {
                    plan.assignments = assignments(&placements);
                    plan.leavers = others;
                    self.undo_all(placements);
                }
            });
            self.put_back(aside);
            outcome?;
        }
        Ok(())
    }
}
