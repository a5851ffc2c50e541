//! Whether the `min` of a pod's team, or of a team above it, owes it what it asks for.

use berth_sdk::{Cluster, Node};

use crate::amounts::Amounts;
use crate::claims::Alternative;
use crate::demand::{Demand, devices_on, fewest_devices, is_on, is_on_a_node};
use crate::lineage::{Level, Lineage};

/// Some pods' demand on one level of their lineage.
#[derive(Clone, Copy)]
pub struct Petition<'p> {
    pub demand: &'p Demand,
    pub lineage: &'p Lineage,
    /// 0 is the pods' own team.
    pub level: usize,
}

impl<'p> Petition<'p> {
    /// To the nearest team that owes the demand. One whose `min` names all its devices comes before any that does not.
    pub fn to_nearest_debtor(demand: &'p Demand, lineage: &'p Lineage, cluster: Cluster) -> Option<Self> {
        let petitions = (0..lineage.levels().len()).map(|level| Self { demand, lineage, level });
        let mut granted = petitions.filter(|petition| petition.guarantee(None, cluster).is_some()).peekable();
        let nearest = granted.next()?;
        if granted.peek().is_none() {
            return Some(nearest);
        }
        let request = demand.most(cluster);
        let names_all = |petition: &Self| petition.debtor().team.unpromised(&request, cluster).is_nothing();
        [nearest].into_iter().chain(granted).find(names_all).or(Some(nearest))
    }

    pub fn debtor(self) -> &'p Level {
        &self.lineage.levels()[self.level]
    }

    /// What the demand comes to, with alternatives that stay within `min`: on one node, or with `None` on any. There is no
    /// guarantee unless the demand is for something that `min` promises, and can stay within every such promise.
    pub fn guarantee(self, node: Option<Node>, cluster: Cluster) -> Option<Amounts> {
        self.find(node, cluster, |request| self.debtor().team.promises_any_of(request))
    }

    /// For a member of a group that is owed room as a whole. The member itself need not ask for anything promised.
    pub fn guarantee_of_member(self, node: Node, cluster: Cluster) -> Option<Amounts> {
        self.guarantee(Some(node), cluster).or_else(|| self.find(Some(node), cluster, |_| true))
    }

    pub fn is_within_min(self, request: &Amounts) -> bool {
        let Level { team, used, .. } = self.debtor();
        team.terms.min.admits(used, request)
    }

    fn find(self, node: Option<Node>, cluster: Cluster, is_promised: impl Fn(&Amounts) -> bool) -> Option<Amounts> {
        let all = |class: &str| node.map_or_else(|| fewest_devices(cluster, class), |node| devices_on(node, class));
        let is_there = |it: &&Alternative| node.map_or_else(|| is_on_a_node(it, cluster), |node| is_on(it, node));
        let is_owed = |request: &Amounts| is_promised(request) && self.is_within_min(request);
        // Room below a higher team's `max` can be taken back.
        let own_levels = &self.lineage.levels()[..=self.level];
        let is_allowed = |request: &Amounts| own_levels.iter().all(|level| level.max.admits(&level.used, request));

        let mut request = self.demand.certain.clone();
        for alternatives in &self.demand.open {
            let with = |alternative: &Alternative| request.plus(&alternative.amounts(all, cluster));
            request = alternatives.iter().filter(is_there).map(with).filter(is_allowed).find(is_owed)?;
        }
        is_owed(&request).then_some(request)
    }
}
