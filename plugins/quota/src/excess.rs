//! Holding a team, and those above it, to their `max`.

use std::rc::Rc;

use berth_sdk::{Cluster, Pod};

use crate::amounts::{Amounts, DEVICE_PREFIX, quantity};
use crate::claims::Alternative;
use crate::demand::{Demand, fewest_devices, is_on_a_node};
use crate::lineage::{Level, Lineage};
use crate::marks::{PREEMPTABLE, members_with};
use crate::teams::Team;
use crate::usage::Usage;

/// Every bound on what some pods may get.
pub struct Ceiling {
    levels: Vec<Level>,
    /// For pods that may not be evicted: all such pods of a team stay within its `min`.
    protected: Option<Level>,
}

/// By how much a demand would take one team past `max`.
pub struct Overrun {
    pub team: Rc<Team>,
    pub amounts: Amounts,
}

pub struct Excess {
    /// The pod's own team first. Empty if no eviction would help.
    pub overruns: Vec<Overrun>,
    pub message: String,
}

impl Ceiling {
    pub fn new(lineage: &Lineage) -> Self {
        Self { levels: lineage.levels().into(), protected: None }
    }

    pub fn for_protected(lineage: &Lineage, pods: &[Pod], demand: &Demand, usage: &Usage) -> Self {
        let team = &lineage.own().team;
        let cluster = usage.cycle().cluster();
        let request = demand.most(cluster);
        // A gang's leader may ask for nothing but CPUs, where `min` names only its workers' GPUs.
        let request_of_gang = || usage.demand_of(&members_with(usage.cycle().pod(), cluster)).most(cluster);
        let max = if team.promises_any_of(&request) || team.promises_any_of(&request_of_gang()) {
            team.strict_min(&request, cluster)
        } else {
            request.used().map(|(resource, _)| (resource, 0)).collect()
        };
        let protected = Level { team: Rc::clone(team), used: usage.protected_in(team, pods), max };
        Self { protected: Some(protected), ..Self::new(lineage) }
    }

    fn bounds(&self) -> impl Iterator<Item = &Level> + Clone {
        self.protected.iter().chain(&self.levels)
    }

    /// The least that the demand can do with: for each open request, the first alternative that stays within the bounds.
    /// Failing that, the one that stays within most of the nearest ones.
    fn least_of(&self, demand: &Demand, cluster: Cluster) -> Amounts {
        let all = |class: &str| fewest_devices(cluster, class);
        let amounts_of = |alternatives: &Vec<Alternative>| {
            let offered = Vec::from_iter(alternatives.iter().filter(|it| is_on_a_node(it, cluster)));
            let possible = if offered.is_empty() { alternatives.iter().collect() } else { offered };
            Vec::from_iter(possible.into_iter().map(|it| it.amounts(all, cluster)))
        };
        let bounds_passed = |before: &Amounts, option: &Amounts| {
            let is_kept = |level: &&Level| level.max.admits(&level.used.plus(before), option);
            self.bounds().skip_while(is_kept).count()
        };
        // No eviction makes room for more than a bound itself.
        let is_hopeless = |before: &Amounts, option: &Amounts| self.bounds().any(|it| !it.max.admits(before, option));
        let mut requests = Vec::from_iter(demand.open.iter().map(amounts_of));
        let mut total = demand.certain.clone();
        // The requests with the least choice go first.
        let nothing = Amounts::default();
        requests.sort_by_cached_key(|options| options.iter().filter(|it| bounds_passed(&nothing, it) == 0).count());
        for options in requests {
            let least = options.iter().min_by_key(|it| (is_hopeless(&total, it), bounds_passed(&total, it)));
            total.add(least.unwrap_or(&nothing));
        }
        total
    }

    /// `None` if the demand can stay within every bound.
    pub fn excess(&self, demand: &Demand, cluster: Cluster) -> Option<Excess> {
        let request = self.least_of(demand, cluster);
        if let Some(message) = self.protected.as_ref().and_then(|level| describe_protected(level, &request)) {
            return Some(Excess { overruns: Vec::new(), message });
        }
        let message = self.levels.iter().find_map(|level| describe(level, &request))?;
        let overrun = |level: &Level| Overrun { team: Rc::clone(&level.team), amounts: past_max(level, &request) };
        let overruns = self.levels.iter().map(overrun).filter(|overrun| !overrun.amounts.is_nothing()).collect();
        Some(Excess { overruns, message })
    }

    /// For each class that the open requests name, how many devices the bounds leave to the pods.
    pub fn device_limits<'d>(&self, demand: &'d Demand, cluster: Cluster) -> Vec<(&'d str, u32)> {
        self.bounds().flat_map(|level| device_limits(demand, &level.max, &level.used, cluster)).collect()
    }
}

fn past_max(Level { used, max, .. }: &Level, request: &Amounts) -> Amounts {
    let limited = request.used().filter(|(resource, _)| max.named(resource).is_some());
    let totals = limited.map(|(resource, amount)| (resource, used.get(resource).saturating_add(amount)));
    Amounts::from_iter(totals).beyond(max)
}

fn describe(level: &Level, request: &Amounts) -> Option<String> {
    let past = past_max(level, request);
    let (resource, _) = past.used().next()?;
    let title = &level.team.title;
    let [used, amount, max] = [&level.used, request, &level.max].map(|it| quantity(resource, it.get(resource)));
    let mut problem = format!("{title} has no room for {amount} more {resource}: {used} is used, and max is {max}");
    if level.team.terms.max.named(resource) != level.max.named(resource) {
        problem += ", since the rest is guaranteed to other queues";
    }
    if level.used.get(resource) > level.max.get(resource) {
        problem += ". The team is past its max, as after a resize or a lowered quota";
    }
    Some(problem)
}

fn describe_protected(level: &Level, request: &Amounts) -> Option<String> {
    let past = past_max(level, request);
    let (resource, _) = past.used().next()?;
    let title = &level.team.title;
    let [used, amount, min] = [&level.used, request, &level.max].map(|it| quantity(resource, it.get(resource)));
    Some(format!(
        "{title} has no room for {amount} more {resource} that may not be evicted ({PREEMPTABLE} is false): \
         such pods cannot borrow, they use {used}, and min is {min}"
    ))
}

/// For each class that the pod's open requests name, how many devices the bounds leave to the pod.
pub fn device_limits<'d>(
    demand: &'d Demand,
    bounds: &Amounts,
    used: &Amounts,
    cluster: Cluster,
) -> Vec<(&'d str, u32)> {
    let mut limits = Vec::new();
    for Alternative { class, .. } in demand.open.iter().flatten() {
        let taken = used.plus(&demand.certain);
        let names = Alternative { class: class.clone(), count: Some(1) }.amounts(|_| 1, cluster);
        let left = names.used().filter_map(|(name, _)| Some(bounds.named(name)?.saturating_sub(taken.get(name))));
        let Some(left) = left.min() else { continue };
        // The limit covers the claims' other requests too.
        let most = left.max(0).saturating_add(demand.unallocated.get(&format!("{DEVICE_PREFIX}{class}")));
        limits.push((&**class, most.try_into().unwrap_or(u32::MAX)));
    }
    limits
}
