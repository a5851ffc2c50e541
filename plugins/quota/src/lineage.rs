//! A pod's team and the teams above it, each with what it uses and may use.

use std::rc::Rc;

use berth_sdk::Pod;

use crate::amounts::Amounts;
use crate::device_names::under_both_names;
use crate::teams::Team;
use crate::usage::Usage;

#[derive(Clone)]
pub struct Level {
    pub team: Rc<Team>,
    pub used: Amounts,
    /// The team's `max`, lowered so that its siblings keep their guarantees.
    pub max: Amounts,
}

/// The pod's own team is the first.
#[derive(Clone)]
pub struct Lineage(Vec<Level>);

/// As in Volcano, a team may have what its parent may, less what is guaranteed to its siblings.
pub fn real_max(team: &Rc<Team>, usage: &Usage) -> Amounts {
    let mut max = team.terms.max.clone();
    if team.lineage().all(|team| team.withheld.is_nothing()) {
        return max;
    }
    let mut of_parent = under_both_names(usage.capacity().clone(), usage.cycle().cluster());
    if let Some(parent) = &team.parent {
        of_parent.lower(&real_max(parent, usage));
    }
    let left = team.withheld.used().map(|(resource, withheld)| {
        let rest = of_parent.get(resource) - withheld;
        (resource, rest.max(team.terms.guarantee.get(resource)))
    });
    max.lower(&left.collect());
    max
}

impl Lineage {
    /// With what counts against `max`, but for the pods that are being placed.
    pub fn against_max(team: &Rc<Team>, own: &[Pod], usage: &Usage) -> Self {
        let level = |team: &Rc<Team>| Level {
            team: Rc::clone(team),
            used: usage.against_max(team, own),
            max: real_max(team, usage),
        };
        Self(team.lineage().map(level).collect())
    }

    /// With what counts against `min`: the same, without the pods that are leaving.
    pub fn against_min(team: &Rc<Team>, own: &[Pod], usage: &Usage) -> Self {
        Self::against_max(team, own, usage).without_leaving(usage)
    }

    pub fn without_leaving(mut self, usage: &Usage) -> Self {
        for level in &mut self.0 {
            level.used.subtract(&usage.freed_by(&usage.leaving_pods(&level.team)));
        }
        self
    }

    /// As if some pods of the first team, which hold this much, were gone.
    pub fn without(mut self, amounts: &Amounts) -> Self {
        for level in &mut self.0 {
            level.used.subtract(amounts);
        }
        self
    }

    pub fn levels(&self) -> &[Level] {
        &self.0
    }

    pub fn own(&self) -> &Level {
        &self.0[0]
    }
}
