//! What each team's pods use over the time of a replay.

use std::collections::BTreeMap;

use berth_abi::Pod;
use berth_objects::BuiltIn;
use berth_scheduler::{Millis, Scheduler};

use crate::report::replay::{ResourceSeconds, TeamUse};
use crate::report::usage::Usage;

const QUEUE: &str = "scheduling.volcano.sh/queue-name";

/// The queue that the pod's namespace names, or that the pod does, or else the namespace.
pub fn team_of<'a>(scheduler: &'a Scheduler, pod: Pod<'a>) -> &'a str {
    let namespace = scheduler.cluster().objects(BuiltIn::Namespace.kind()).get("", pod.namespace());
    let metadata = namespace.map(|namespace| namespace.document().get("metadata"));
    let of_namespace = ["labels", "annotations"].into_iter().find_map(|key| metadata?.get(key).get(QUEUE).as_str());
    of_namespace.or(pod.label(QUEUE)).or(pod.annotations().get(QUEUE)).unwrap_or(pod.namespace())
}

#[derive(Default)]
struct Account {
    usage: Usage,
    /// Until when `used` counts.
    counted_until: Millis,
    used: ResourceSeconds,
    evicted: usize,
}

impl Account {
    fn count_until(&mut self, now: Millis) {
        let seconds = now.saturating_sub(self.counted_until) as f64 / 1000.0;
        for (resource, amount) in self.usage.amounts() {
            *self.used.entry(resource.clone()).or_default() += *amount as f64 * seconds;
        }
        self.counted_until = now;
    }
}

#[derive(Default)]
pub struct Teams {
    accounts: BTreeMap<String, Account>,
}

impl Teams {
    fn account_of(&mut self, scheduler: &Scheduler, pod: Pod) -> &mut Account {
        let account = self.accounts.entry(team_of(scheduler, pod).into()).or_default();
        account.count_until(scheduler.now());
        account
    }

    pub fn add(&mut self, scheduler: &Scheduler, pod: Pod) {
        self.account_of(scheduler, pod).usage.add(scheduler, pod);
    }

    pub fn remove(&mut self, scheduler: &Scheduler, pod: Pod) {
        self.account_of(scheduler, pod).usage.remove(scheduler, pod);
    }

    pub fn count_eviction(&mut self, scheduler: &Scheduler, victim: Pod) {
        self.account_of(scheduler, victim).evicted += 1;
    }

    pub fn finish(self, end: Millis) -> BTreeMap<String, TeamUse> {
        let close = |(team, mut account): (String, Account)| {
            account.count_until(end.max(account.counted_until));
            (team, TeamUse { used: account.used, evicted: account.evicted })
        };
        self.accounts.into_iter().map(close).collect()
    }
}
