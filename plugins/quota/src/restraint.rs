//! What keeps evictions from going round in a circle.
//!
//! A guarantee beats priority between teams, and loses to it within one. So a workload that has been preempted, and that
//! comes back, evicts only for what it is strictly owed:
//!
//! - If it would borrow, it leaves alone the pods that hold its own team's `min`.
//! - Once it has preempted, it takes no alternative that would make it a borrower.
//! - It takes a pod that straddles another team's `min` only if enough is borrowed to make up what it lacks.

use berth_sdk::{Cycle, Pod, PodState};

use crate::amounts::Amounts;
use crate::elastic_quota::ElasticQuota;
use crate::gangs;
use crate::guarantee::Guarantee;
use crate::quotas::Quotas;
use crate::usage::{Usage, is_nominated};

/// What binds a pod whose workload has been preempted.
pub struct Restraint {
    would_borrow: bool,
    borrowed: Amounts,
}

impl Restraint {
    pub fn new(quota: Option<&ElasticQuota>, usage: &Usage, quotas: &Quotas) -> Self {
        Self {
            would_borrow: quota.is_some_and(|quota| would_borrow(quota, usage)),
            borrowed: borrowed_by_all(quotas, usage),
        }
    }

    /// Whether the pod's workload passes its team's `min` even with every pod of lower priority gone.
    pub fn would_borrow(&self) -> bool {
        self.would_borrow
    }

    /// What all teams together use beyond their `min`s.
    pub fn borrowed(&self) -> &Amounts {
        &self.borrowed
    }
}

/// Whether the pod has preempted, and so may take only the alternatives that stay within `min`.
pub fn must_stay_owed(cycle: &Cycle) -> bool {
    let pod = cycle.pod();
    // A gang that is partly bound takes what it can get.
    let is_bound = |member: &Pod| member.state() == PodState::Bound;
    is_nominated(pod, cycle) && !gangs::members_with(pod, cycle.cluster()).iter().any(is_bound)
}

fn would_borrow(quota: &ElasticQuota, usage: &Usage) -> bool {
    let cycle = usage.cycle();
    let pod = cycle.pod();
    let mut pending =
        if cycle.is_in_group() { gangs::members_with(pod, cycle.cluster()) } else { cycle.pods_to_place() };
    pending.retain(|member| !member.state().is_placed());
    let mut lower = usage.pods_below(pod);
    lower.retain(|other| !usage.is_leaving(*other));
    let mut used = usage.against_min(pod.namespace(), &pending);
    used.subtract(&usage.freed_by(&lower));
    Guarantee::of(&usage.demand_of(&pending), quota, &used, None, cycle.cluster()).is_none()
}

fn borrowed_by_all(quotas: &Quotas, usage: &Usage) -> Amounts {
    let mut borrowed = Amounts::default();
    for (namespace, quota) in quotas.all_valid(usage.cycle().cluster()) {
        let used = usage.certainly_against_min(namespace);
        for (resource, min) in quota.min.iter() {
            borrowed.add_one(resource, used.get(resource).saturating_sub(min).max(0));
        }
    }
    borrowed
}
