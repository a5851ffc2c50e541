//! Whether a team's `min` owes it what some pods ask for.

use berth_sdk::{Cluster, Node};

use crate::amounts::Amounts;
use crate::claims::Alternative;
use crate::demand::{Demand, devices_on, fewest_devices, is_on, is_on_a_node};
use crate::elastic_quota::ElasticQuota;

/// A demand that is for something which `min` promises, and that can stay within every such promise.
#[derive(Clone)]
pub struct Guarantee {
    request: Amounts,
}

impl Guarantee {
    /// What the demand comes to, with the alternatives that stay within `min`.
    pub fn request(&self) -> &Amounts {
        &self.request
    }

    /// On one node, or with `None` on any.
    pub fn of(
        demand: &Demand,
        quota: &ElasticQuota,
        used: &Amounts,
        node: Option<Node>,
        cluster: Cluster,
    ) -> Option<Self> {
        Self::find(demand, quota, used, node, cluster, |request| quota.promises_any_of(request))
    }

    /// For a member of a group that is owed room as a whole. The member itself need not ask for anything promised.
    pub fn of_member(
        demand: &Demand,
        quota: &ElasticQuota,
        used: &Amounts,
        node: Node,
        cluster: Cluster,
    ) -> Option<Self> {
        Self::of(demand, quota, used, Some(node), cluster)
            .or_else(|| Self::find(demand, quota, used, Some(node), cluster, |_| true))
    }

    fn find(
        demand: &Demand,
        quota: &ElasticQuota,
        used: &Amounts,
        node: Option<Node>,
        cluster: Cluster,
        is_promised: impl Fn(&Amounts) -> bool,
    ) -> Option<Self> {
        let all = |class: &str| node.map_or_else(|| fewest_devices(cluster, class), |node| devices_on(node, class));
        let is_there = |it: &&Alternative| node.map_or_else(|| is_on_a_node(it, cluster), |node| is_on(it, node));
        let is_owed = |request: &Amounts| is_promised(request) && quota.is_within_min(used, request);
        let is_allowed = |request: &Amounts| quota.is_within_max(used, request);

        let mut request = demand.certain.clone();
        for alternatives in &demand.open {
            let with = |alternative: &Alternative| request.plus(&alternative.amounts(all, cluster));
            request = alternatives.iter().filter(is_there).map(with).filter(is_allowed).find(is_owed)?;
        }
        is_owed(&request).then_some(Self { request })
    }
}
