//! Holding a team to its `max`.

use berth_sdk::{Cluster, Pod};

use crate::amounts::{Amounts, DEVICE_PREFIX, quantity};
use crate::claims::Alternative;
use crate::demand::{Demand, fewest_devices, is_on_a_node};
use crate::elastic_quota::ElasticQuota;
use crate::usage::{Usage, is_nominated};

/// By how much a demand would take its team past `max`.
pub struct Excess {
    amounts: Amounts,
    message: String,
}

/// The least that the demand can do with: for each open request, the first alternative that stays within `max`.
fn least_of(demand: &Demand, quota: &ElasticQuota, used: &Amounts, cluster: Cluster) -> Amounts {
    let all = |class: &str| fewest_devices(cluster, class);
    let amounts_of = |alternatives: &Vec<Alternative>| {
        let offered = Vec::from_iter(alternatives.iter().filter(|it| is_on_a_node(it, cluster)));
        let possible = if offered.is_empty() { alternatives.iter().collect() } else { offered };
        Vec::from_iter(possible.into_iter().map(|it| it.amounts(all, cluster)))
    };
    let mut requests = Vec::from_iter(demand.open.iter().map(amounts_of));
    let mut total = demand.certain.clone();
    // The requests with the least choice go first.
    requests.sort_by_cached_key(|options| options.iter().filter(|it| quota.is_within_max(used, it)).count());
    for options in requests {
        let before = used.plus(&total);
        total.add(options.iter().find(|option| quota.is_within_max(&before, option)).unwrap_or(&options[0]));
    }
    total
}

fn describe(quota: &ElasticQuota, resource: &str, used: i64, amount: i64) -> String {
    let max = quota.max.get(resource);
    let title = &quota.title;
    let is_past = used > max;
    let [used, amount, max] = [used, amount, max].map(|it| quantity(resource, it));
    let problem = format!("{title} has no room for {amount} more {resource}: {used} is used, and max is {max}");
    if is_past { problem + ". The team is past its max, as after a resize or a lowered quota" } else { problem }
}

impl Excess {
    /// `None` if the demand can stay within `max`.
    pub fn of(demand: &Demand, quota: &ElasticQuota, used: &Amounts, cluster: Cluster) -> Option<Self> {
        let mut amounts = Amounts::default();
        let mut message = None;
        for (resource, amount) in least_of(demand, quota, used, cluster).used() {
            let total = used.get(resource).saturating_add(amount);
            if let Some(max) = quota.max.named(resource).filter(|max| total > *max) {
                amounts.add_one(resource, total - max);
                message.get_or_insert_with(|| describe(quota, resource, used.get(resource), amount));
            }
        }
        Some(Self { amounts, message: message? })
    }

    pub fn into_message(self) -> String {
        self.message
    }

    /// The team's pods whose leaving would help, the lowest priority first. None, unless they are enough together.
    pub fn blockers<'a>(&self, demand: &Demand, usage: &Usage<'_, 'a>) -> Vec<Pod<'a>> {
        let cycle = usage.cycle();
        let pod = cycle.pod();
        let mut pods = if pod.may_preempt() { usage.pods_below(pod) } else { Vec::new() };
        // A pod that can only wait for others to stop has no reason to preempt them.
        if pods.is_empty() && !is_nominated(pod, cycle) {
            return pods;
        }
        pods.retain(|other| !usage.is_leaving(*other));
        pods.sort_by_key(Pod::priority);
        pods.splice(..0, usage.leaving_pods(pod.namespace()));
        // With alternatives, room in another class may do as well.
        if !demand.open.is_empty() {
            return pods;
        }
        pods.retain(|other| usage.held_by(&[*other]).overlaps(&self.amounts));
        if usage.freed_by(&pods).covers(&self.amounts) { pods } else { Vec::new() }
    }
}

/// For each class that the pod's open requests name, how many devices the bounds leave to the pod.
pub fn device_limits<'d>(
    demand: &'d Demand,
    bounds: &Amounts,
    used: &Amounts,
    cluster: Cluster,
) -> Vec<(&'d str, u32)> {
    let mut limits = Vec::new();
    let taken = used.plus(&demand.certain);
    for Alternative { class, .. } in demand.open.iter().flatten() {
        let names = Alternative { class: class.clone(), count: Some(1) }.amounts(|_| 1, cluster);
        let left = names.used().filter_map(|(name, _)| Some(bounds.named(name)?.saturating_sub(taken.get(name))));
        let Some(left) = left.min() else { continue };
        // The limit covers the claims' other requests too.
        let most = left.max(0).saturating_add(demand.unallocated.get(&format!("{DEVICE_PREFIX}{class}")));
        limits.push((&**class, most.try_into().unwrap_or(u32::MAX)));
    }
    limits
}

/// The team's pods of lower priority whose leaving would raise one of these limits, the lowest priority first.
pub fn holders_of_limited<'a>(limits: &[(&str, u32)], usage: &Usage<'_, 'a>) -> Vec<Pod<'a>> {
    let pod = usage.cycle().pod();
    if limits.is_empty() || !pod.may_preempt() {
        return Vec::new();
    }
    let mut limited = Amounts::default();
    for (class, _) in limits {
        limited.add_devices(class, 1);
    }
    let mut pods = usage.pods_below(pod);
    pods.retain(|other| usage.held_by(&[*other]).overlaps(&limited));
    pods.sort_by_key(Pod::priority);
    pods
}
