//! The workloads that have been preempted.

use berth_sdk::{Cycle, GangName, Pod};
use rustc_hash::FxHashMap;

/// In milliseconds.
const MEMORY: i64 = 24 * 3600 * 1000;
const MAX_WORKLOADS: usize = 10_000;

#[derive(Default)]
pub struct Evictees {
    /// When each workload was last seen to be preempted.
    seen_at: FxHashMap<String, i64>,
}

/// What a pod has in common with its replacement.
fn workload_of(pod: Pod) -> Option<String> {
    let of_owner = || Some(format!("{}/{}", pod.namespace(), pod.owner()?.name()));
    pod.gang().map(GangName::key).or_else(of_owner)
}

impl Evictees {
    pub fn refresh(&mut self, cycle: &Cycle) {
        let now = cycle.now();
        self.seen_at.extend(cycle.cluster().preempted_pods().filter_map(workload_of).map(|workload| (workload, now)));
        if self.seen_at.len() > MAX_WORKLOADS {
            self.seen_at.retain(|_, seen_at| *seen_at == now);
        }
    }

    pub fn has(&self, pod: Pod, now: i64) -> bool {
        let seen_at = workload_of(pod).and_then(|workload| self.seen_at.get(&workload));
        seen_at.is_some_and(|seen_at| now - seen_at < MEMORY)
    }
}
