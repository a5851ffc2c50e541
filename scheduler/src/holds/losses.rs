//! Room that Berth made by preemption, and that another scheduler then took.
//!
//! Preempting for it again would only evict the next pods that the other scheduler puts there.

use berth_abi::PodId;
use rustc_hash::FxHashMap;

use crate::clock::Millis;

/// For so long, no other pod preempts on the node either.
const PAUSE: Millis = 10 * 60 * 1000;

#[derive(Default)]
pub(crate) struct Losses {
    /// Until when each pod evicts nobody.
    pods: FxHashMap<PodId, Millis>,
    /// Until when each node is left alone.
    nodes: FxHashMap<String, Millis>,
}

impl Losses {
    /// Without the guard the pod would lose again, so it waits until the guard is in effect.
    pub fn record(&mut self, preemptor: PodId, node: &str, is_guarded: bool, now: Millis) {
        self.pods.insert(preemptor, if is_guarded { now + PAUSE } else { Millis::MAX });
        self.nodes.retain(|_, until| *until > now);
        self.nodes.insert(node.into(), now + PAUSE);
    }

    pub fn has_lost(&self, preemptor: PodId, now: Millis) -> bool {
        self.pods.get(&preemptor).is_some_and(|until| *until > now)
    }

    pub fn was_lost_on(&self, node: &str, now: Millis) -> bool {
        !self.nodes.is_empty() && self.nodes.get(node).is_some_and(|until| *until > now)
    }

    /// The pod is no longer pending. If it has been bound to a node that is left alone, there was room after all.
    pub fn forget(&mut self, pod: PodId, bound_to: Option<&str>) {
        if self.pods.remove(&pod).is_some()
            && let Some(node) = bound_to
        {
            self.nodes.remove(node);
        }
    }

    /// Forgets every loss, and gives the pods that may preempt again.
    pub fn clear(&mut self) -> Vec<PodId> {
        self.nodes.clear();
        self.pods.drain().map(|(pod, _)| pod).collect()
    }
}
