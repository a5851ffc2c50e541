//! The rules that moves keep.

use std::collections::BTreeMap;

use super::services::{budget_allows, unavailable_in};
use super::world::World;
use crate::model::Pod;
use crate::model::rules::Verdict;

/// By then a pod has stopped, its claim is free, and a backoff has passed.
const MAX_OUTAGE: i64 = 60_000;

/// How often each rule had something to say.
#[derive(Debug, Default)]
pub struct MoveCounts {
    evictions: usize,
    with_budgets: usize,
    with_devices: usize,
    in_gangs: usize,
    kept_promises: usize,
}

impl MoveCounts {
    pub fn has_some_of_each(&self) -> bool {
        self.with_budgets.min(self.with_devices).min(self.in_gangs).min(self.kept_promises) > 0
    }
}

/// A pod that has been evicted to be moved.
struct Promise {
    pod: Pod,
    due: i64,
}

#[derive(Default)]
pub struct MoveReferee {
    promises: Vec<Promise>,
    /// By workload and rank, the node that the pod was last moved from, and the id of its replacement once that exists.
    origins: BTreeMap<(usize, usize), Origin>,
    /// Until when no move is held to its promise, because of a fault that is not Berth's.
    excused_until: i64,
}

struct Origin {
    node: usize,
    replacement: usize,
}

fn replacement_of<'w>(moved: &Pod, world: &'w World) -> Option<&'w Pod> {
    world.cluster.pods.iter().find(|pod| pod.workload == moved.workload && pod.rank == moved.rank && pod.id > moved.id)
}

impl MoveReferee {
    /// A node has gone, a write has failed, or the like. Moves that start just afterwards may not know of it.
    pub fn excuse(&mut self, now: i64) {
        self.promises.clear();
        self.excused_until = now + 1;
    }

    /// For a move that the scheduler has started while it knew the truth.
    pub fn check_request(pod: &Pod, world: &World) -> Verdict {
        let is_alone = world.cluster.workload_of(pod).is_gang() || unavailable_in(pod.workload, world) == 0;
        let has_pending = world.cluster.pods.iter().any(|other| other.workload == pod.workload && other.node.is_none());
        if !budget_allows(pod.workload, world) || !(is_alone || has_pending) {
            return Err(format!("{pod:?} is to be moved, and its workload cannot spare it"));
        }
        Ok(())
    }

    pub fn note_eviction(&mut self, pod: &Pod, destination: usize, world: &World, counts: &mut MoveCounts) -> Verdict {
        counts.evictions += 1;
        counts.with_budgets += usize::from(!pod.workload.is_multiple_of(3));
        counts.with_devices += usize::from(pod.holds[1] + pod.holds[2] > 0);
        counts.in_gangs += usize::from(world.cluster.workload_of(pod).is_gang());
        let origin = self.origins.get(&(pod.workload, pod.rank));
        if origin.is_some_and(|origin| origin.replacement == pod.id && origin.node == destination) {
            return Err(format!("{pod:?} is moved back to node {destination}"));
        }
        if world.now >= self.excused_until {
            self.promises.push(Promise { pod: pod.clone(), due: world.now + MAX_OUTAGE });
        }
        Ok(())
    }

    pub fn check_state(&mut self, world: &World, counts: &mut MoveCounts) -> Verdict {
        for Promise { pod, due } in std::mem::take(&mut self.promises) {
            match replacement_of(&pod, world).filter(|replacement| replacement.node.is_some()) {
                Some(replacement) => {
                    counts.kept_promises += 1;
                    let origin = Origin { node: pod.node.unwrap(), replacement: replacement.id };
                    self.origins.insert((pod.workload, pod.rank), origin);
                }
                None if world.now > due => {
                    return Err(format!("{pod:?} was moved, and its replacement is left pending"));
                }
                None => self.promises.push(Promise { pod, due }),
            }
        }
        Ok(())
    }

    /// Nothing has happened for a long time.
    pub fn check_settled(world: &World) -> Verdict {
        let is_marked = |pod: &&Pod| {
            world.store.get(&world.key_of("Pod", pod)).unwrap()["metadata"]["annotations"]["berth/moving-to"]
                .is_string()
        };
        world.cluster.running().find(is_marked).map_or(Ok(()), |pod| Err(format!("{pod:?} is still being moved")))
    }
}
