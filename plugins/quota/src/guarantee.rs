//! Whether a team's `min` owes it what some pods ask for.

use berth_sdk::{Cluster, Node};

use crate::amounts::Amounts;
use crate::claims::Alternative;
use crate::demand::{Demand, devices_on, most_devices};
use crate::elastic_quota::ElasticQuota;

/// A demand that is for something which `min` promises, and that can stay within every such promise.
#[derive(Clone)]
pub struct Guarantee {
    /// What the demand comes to then.
    pub request: Amounts,
    /// The alternatives with which it would not be owed.
    pub unowed: Vec<Alternative>,
}

impl Guarantee {
    /// On one node, or with `None` on any.
    pub fn of(
        demand: &Demand,
        quota: &ElasticQuota,
        used: &Amounts,
        node: Option<Node>,
        cluster: Cluster,
    ) -> Option<Self> {
        let all = |class: &str| node.map_or_else(|| most_devices(cluster, class), |node| devices_on(node, class));
        let is_there = |it: &&Alternative| node.is_none() || all(&it.class) >= it.count.unwrap_or(1);
        let is_owed = |request: &Amounts| quota.promises_any_of(request) && quota.is_within_min(used, request);

        let mut guarantee = Self { request: demand.certain.clone(), unowed: Vec::new() };
        for alternatives in &demand.open {
            let mut chosen = None;
            for alternative in alternatives.iter().filter(is_there) {
                let request = guarantee.request.plus(&alternative.amounts(all, cluster));
                if is_owed(&request) {
                    chosen.get_or_insert(request);
                } else {
                    guarantee.unowed.push(alternative.clone());
                }
            }
            guarantee.request = chosen?;
        }
        is_owed(&guarantee.request).then_some(guarantee)
    }
}
