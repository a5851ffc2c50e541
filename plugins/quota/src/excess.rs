//! By how much a pod would take its team past `max`.

use berth_sdk::{Cluster, Pod};

use crate::amounts::{Amounts, quantity};
use crate::elastic_quota::ElasticQuota;
use crate::ledger::Ledger;

#[derive(Clone)]
pub struct Excess {
    /// Only the resources that were past `max` at first. They fall as a dry run removes the team's pods.
    amounts: Amounts,
    message: String,
}

impl Excess {
    /// `None` if the request stays within `max`.
    pub fn of(quota: &ElasticQuota, used: &Amounts, request: &Amounts) -> Option<Self> {
        let mut amounts = Amounts::default();
        let mut message = None;
        for (resource, amount) in request.used() {
            let Some(max) = quota.max.named(resource) else { continue };
            let total = used.get(resource).saturating_add(amount);
            if total > max {
                amounts.add_one(resource, total - max);
                message.get_or_insert_with(|| {
                    let [used, amount, max] = [used.get(resource), amount, max].map(|it| quantity(resource, it));
                    format!(
                        "{} has no room for {amount} more {resource}: {used} is used, and max is {max}",
                        quota.title
                    )
                });
            }
        }
        Some(Self { amounts, message: message? })
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn is_left(&self) -> bool {
        self.amounts.used().next().is_some()
    }

    pub fn remove(&mut self, freed: &Amounts) {
        self.amounts.subtract(&freed.only_those_of(&self.amounts));
    }

    pub fn put_back(&mut self, freed: &Amounts) {
        self.amounts.add(&freed.only_those_of(&self.amounts));
    }

    /// Whether some node has enough of the team's own pods of lower priority.
    pub fn yields_to_preemption(&self, pod: Pod, ledger: &Ledger, cluster: Cluster) -> bool {
        let is_evictable = |other: &Pod| other.namespace() == pod.namespace() && other.priority() < pod.priority();
        let mut nodes = cluster.nodes().filter(|node| ledger.has_pods_below(pod, *node));
        pod.may_preempt()
            && nodes.any(|node| {
                let mut excess = self.clone();
                for victim in node.pods().filter(is_evictable) {
                    excess.remove(&ledger.freed_by(victim, cluster));
                }
                !excess.is_left()
            })
    }
}
