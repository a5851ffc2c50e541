//! A quota on a resource that no node has limits nothing, and is most likely mistyped.

use berth_sdk::{EventType, Level};
use rustc_hash::FxHashMap;

use crate::amounts::Amounts;
use crate::device_names::under_both_names;
use crate::teams::Team;
use crate::usage::Usage;

/// A quota is looked at when it is new or has changed, and again after so many milliseconds.
const INTERVAL: i64 = 30 * 60 * 1000;
const MAX_NAMED: usize = 5;

#[derive(Default)]
pub struct Warnings {
    since: i64,
    /// What each quota named when it was last looked at since then, by its title.
    checked: FxHashMap<String, [Amounts; 2]>,
}

fn exists(resource: &str, usage: &Usage) -> bool {
    under_both_names(Amounts::from_iter([(resource, 1)]), usage.cycle().cluster())
        .used()
        .any(|(name, _)| usage.capacity().get(name) > 0)
}

impl Warnings {
    pub fn check(&mut self, quota: &Team, usage: &Usage) {
        let cycle = usage.cycle();
        if cycle.now() >= self.since + INTERVAL {
            *self = Self { since: cycle.now(), ..Self::default() };
        }
        let is_checked =
            self.checked.get(&quota.title).is_some_and(|[min, max]| *min == quota.terms.min && *max == quota.terms.max);
        if is_checked || cycle.cluster().nodes().len() == 0 {
            return;
        }
        self.checked.insert(quota.title.clone(), [quota.terms.min.clone(), quota.terms.max.clone()]);

        let named = quota.terms.min.plus(&quota.terms.max);
        let unknown = named.iter().map(|(resource, _)| resource).filter(|resource| !exists(resource, usage));
        let unknown = Vec::from_iter(unknown.take(MAX_NAMED));
        if !unknown.is_empty() {
            let text = format!("{} names {}, which no node has", quota.title, unknown.join(", "));
            cycle.log(Level::Warn, &text);
            cycle.event(EventType::Warning, "QuotaResourceUnknown", &text);
        }
    }
}
