//! What keeps evictions from going round in a circle.
//!
//! A guarantee beats priority between teams, and loses to it within one. So a workload that has been preempted, and that
//! comes back, evicts only for what it is strictly owed:
//!
//! - If it would borrow, it leaves alone the pods that hold its own team's `min`.
//! - Once it has preempted, it takes no alternative that would make it a borrower.
//! - It takes a pod that straddles another team's `min` only if enough is borrowed to make up what it lacks.

use std::rc::Rc;

use berth_sdk::{Cycle, Pod, PodState};

use crate::amounts::Amounts;
use crate::guarantee::Petition;
use crate::lineage::Lineage;
use crate::marks;
use crate::teams::Team;
use crate::usage::{Usage, is_nominated};

/// Whether the pod has preempted, and so may take only the alternatives that stay within `min`.
pub fn must_stay_owed(cycle: &Cycle) -> bool {
    let pod = cycle.pod();
    // A gang that is partly bound takes what it can get.
    let is_bound = |member: &Pod| member.state() == PodState::Bound;
    is_nominated(pod, cycle) && !marks::members_with(pod, cycle.cluster()).iter().any(is_bound)
}

/// How many teams, from the pod's own upwards, its workload takes past their `min` even with its team's pods of lower
/// priority gone.
pub fn levels_borrowed_from(team: &Rc<Team>, usage: &Usage) -> usize {
    let cycle = usage.cycle();
    let pod = cycle.pod();
    let mut pending =
        if cycle.is_in_group() { marks::members_with(pod, cycle.cluster()) } else { cycle.pods_to_place() };
    pending.retain(|member| !member.state().is_placed());
    let mut lower = usage.pods_below(team, pod.priority());
    lower.retain(|other| !usage.is_leaving(*other));
    let lineage = &Lineage::against_min(team, &pending, usage).without(&usage.freed_by(&lower));
    let demand = &usage.demand_of(&pending);
    let borrows =
        |level: &usize| Petition { demand, lineage, level: *level }.guarantee(None, cycle.cluster()).is_none();
    (0..lineage.levels().len()).take_while(borrows).count()
}

/// What the siblings of the debtor, and those of each team above it, use beyond their `min`s.
pub fn borrowed_around(debtor: &Rc<Team>, usage: &Usage) -> Amounts {
    let is_sibling = |team: &&Rc<Team>| {
        let has_parent_above = |parent: &Rc<Team>| parent.index != debtor.index && debtor.is_within(parent);
        team.is_readable && !debtor.is_within(team) && team.parent.as_ref().is_none_or(has_parent_above)
    };
    let mut borrowed = Amounts::default();
    for team in usage.teams().all().iter().filter(is_sibling) {
        let used = usage.certainly_against_min(team);
        for (resource, min) in team.terms.min.iter() {
            borrowed.add_one(resource, used.get(resource).saturating_sub(min).max(0));
        }
    }
    borrowed
}
