//! A pod that looks for victims, and what it may take.

use std::rc::Rc;

use berth_sdk::{Cycle, Node, Victim};

use crate::amounts::Amounts;
use crate::demand::Demand;
use crate::elastic_quota::ElasticQuota;
use crate::guarantee::Guarantee;
use crate::restraint::{Restraint, must_stay_owed};
use crate::stakes::Team;
use crate::usage::Usage;
use crate::victims::{Eviction, Right};

/// What is the same on every node.
pub struct Preemptor {
    demand: Demand,
    /// The most that the pod could take.
    request: Amounts,
    unpromised: Amounts,
    /// The quota whose `min` the pod may take back.
    quota: Option<Rc<ElasticQuota>>,
    used: Amounts,
    restraint: Option<Restraint>,
    /// The pod is kept from some alternatives while it is nominated, and must try them before it evicts again.
    has_untried_alternatives: bool,
}

impl Preemptor {
    pub fn new(quota: Option<Rc<ElasticQuota>>, restraint: Option<Restraint>, usage: &Usage) -> Self {
        let cycle = usage.cycle();
        let pod = cycle.pod();
        let demand = usage.demand_of(&[pod]);
        let request = demand.most(cycle.cluster());
        let quota = quota.filter(|_| cycle.is_group_owed_room() != Some(false));
        Self {
            unpromised: quota.as_ref().map(|quota| quota.unpromised(&request, cycle.cluster())).unwrap_or_default(),
            has_untried_alternatives: !demand.open.is_empty() && restraint.is_some() && must_stay_owed(cycle),
            used: usage.against_min(pod.namespace(), &[pod]),
            request,
            demand,
            quota,
            restraint,
        }
    }

    /// Replaces the victims that priority allows with those that the quotas allow.
    pub fn edit<'a>(
        &self,
        victims: &mut Vec<Victim<'a>>,
        node: Node<'a>,
        usage: &Usage<'_, 'a>,
        team_of: impl FnMut(&str) -> Option<Rc<Team>>,
    ) {
        let guarantee = self.guarantee_on(node, usage.cycle());
        if guarantee.is_some() && self.has_untried_alternatives {
            return victims.clear();
        }
        if guarantee.is_none() && victims.is_empty() {
            return;
        }
        let quota = self.quota.as_ref().filter(|_| guarantee.is_some());
        let eviction = Eviction {
            usage,
            node,
            request: guarantee.as_ref().map_or(&self.request, Guarantee::request),
            guarantee: quota.map(|quota| Right {
                title: &quota.title,
                unpromised: &self.unpromised,
                straddling_limit: self.restraint.as_ref().map(Restraint::borrowed),
            }),
            spares_own_min: guarantee.is_none() && self.restraint.as_ref().is_some_and(Restraint::would_borrow),
        };
        eviction.edit(victims, team_of);
    }

    fn guarantee_on(&self, node: Node, cycle: &Cycle) -> Option<Guarantee> {
        let quota = self.quota.as_ref()?;
        if cycle.is_in_group() {
            Guarantee::of_member(&self.demand, quota, &self.used, node, cycle.cluster())
        } else {
            Guarantee::of(&self.demand, quota, &self.used, Some(node), cycle.cluster())
        }
    }
}
