//! A pod that looks for victims, and what it may take.

use std::rc::Rc;

use berth_sdk::{Cycle, Node, Victim};

use crate::amounts::Amounts;
use crate::demand::Demand;
use crate::guarantee::Petition;
use crate::lineage::Lineage;
use crate::restraint::{borrowed_around, levels_borrowed_from, must_stay_owed};
use crate::stakes::Holdings;
use crate::teams::Team;
use crate::usage::Usage;
use crate::victims::{Eviction, Right};

/// In the store: the level that owes the group which is being tried. Its members' cycles cannot tell by themselves.
const OWING_LEVEL: &str = "owing-level";

pub fn remember_owing_level(level: usize, cycle: &Cycle) {
    if owing_level_of_group(cycle) != level {
        cycle.store_set(OWING_LEVEL, &[level as u8]);
    }
}

fn owing_level_of_group(cycle: &Cycle) -> usize {
    cycle.store().get(OWING_LEVEL).and_then(<[u8]>::first).map_or(0, |level| usize::from(*level))
}

/// A member asks the team that owes its whole group.
pub fn petition_of<'p>(demand: &'p Demand, lineage: &'p Lineage, cycle: &Cycle) -> Option<Petition<'p>> {
    if cycle.is_group_owed_room() != Some(true) {
        return Petition::to_nearest_debtor(demand, lineage, cycle.cluster());
    }
    Some(Petition { demand, lineage, level: owing_level_of_group(cycle).min(lineage.levels().len() - 1) })
}

/// What limits a preemptor, whatever its team uses.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Its workload has been preempted.
    pub is_restrained: bool,
    /// The pods that started later have not had their least running time.
    pub started_by: i64,
}

impl Limits {
    pub fn right_of(self, petition: Petition, usage: &Usage) -> Right {
        let cluster = usage.cycle().cluster();
        let debtor = Rc::clone(&petition.debtor().team);
        Right {
            unpromised: debtor.unpromised(&petition.demand.most(cluster), cluster),
            straddling_limit: self.is_restrained.then(|| borrowed_around(&debtor, usage)),
            started_by: self.started_by,
            debtor,
        }
    }
}

/// A guarantee that the pod may have, on some nodes.
struct Hope {
    level: usize,
    right: Right,
}

/// What is the same on every node.
pub struct Preemptor {
    demand: Demand,
    /// The most that the pod could take.
    request: Amounts,
    /// `None` if the pod has no team.
    lineage: Option<Lineage>,
    hope: Option<Hope>,
    /// The `min` of so many of its own teams, from the nearest on, stands in the way of a pod that is restrained.
    levels_spared: usize,
    /// The pod is kept from some alternatives while it is nominated, and must try them before it evicts again.
    has_untried_alternatives: bool,
}

impl Preemptor {
    pub fn new(team: Option<&Rc<Team>>, may_be_owed: bool, limits: Limits, usage: &Usage) -> Self {
        let cycle = usage.cycle();
        let pod = cycle.pod();
        let demand = usage.demand_of(&[pod]);
        let lineage = team.map(|team| Lineage::against_min(team, &[pod], usage));
        let hopeful = lineage.as_ref().filter(|_| may_be_owed && cycle.is_group_owed_room() != Some(false));
        let petition = hopeful.and_then(|lineage| petition_of(&demand, lineage, cycle));
        Self {
            hope: petition.map(|petition| Hope { level: petition.level, right: limits.right_of(petition, usage) }),
            levels_spared: team.filter(|_| limits.is_restrained).map_or(0, |team| levels_borrowed_from(team, usage)),
            has_untried_alternatives: !demand.open.is_empty() && limits.is_restrained && must_stay_owed(cycle),
            request: demand.most(cycle.cluster()),
            demand,
            lineage,
        }
    }

    /// Replaces the victims that priority allows with those that the quotas allow.
    pub fn edit<'a>(
        &self,
        victims: &mut Vec<Victim<'a>>,
        node: Node<'a>,
        holdings: &mut Holdings,
        usage: &Usage<'_, 'a>,
    ) {
        let guarantee = self.guarantee_on(node, usage.cycle());
        if guarantee.is_some() && self.has_untried_alternatives {
            return victims.clear();
        }
        if guarantee.is_none() && victims.is_empty() {
            return;
        }
        let hope = self.hope.as_ref().filter(|_| guarantee.is_some());
        let levels_spared = hope.map_or(self.levels_spared, |hope| hope.level.min(self.levels_spared));
        let levels = self.lineage.iter().flat_map(Lineage::levels);
        let eviction = Eviction {
            usage,
            node,
            request: guarantee.as_ref().unwrap_or(&self.request),
            right: hope.map(|hope| &hope.right),
            home_teams: levels.skip(levels_spared).map(|level| &*level.team).collect(),
        };
        eviction.edit(victims, holdings);
    }

    fn guarantee_on(&self, node: Node, cycle: &Cycle) -> Option<Amounts> {
        let petition =
            Petition { demand: &self.demand, lineage: self.lineage.as_ref()?, level: self.hope.as_ref()?.level };
        if cycle.is_in_group() {
            petition.guarantee_of_member(node, cycle.cluster())
        } else {
            petition.guarantee(Some(node), cycle.cluster())
        }
    }
}
