//! Room that Berth made by preemption, and that another scheduler then took.
//!
//! Preempting for it again would only evict the next pods that the other scheduler puts there.

use berth_abi::PodId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::clock::Millis;

/// For so long, no other pod preempts on the node either.
const NODE_PAUSE: Millis = 10 * 60 * 1000;

#[derive(Default)]
pub(crate) struct Losses {
    pods: FxHashSet<PodId>,
    /// Until when each node is left alone.
    nodes: FxHashMap<String, Millis>,
}

impl Losses {
    pub fn record(&mut self, preemptor: PodId, node: &str, now: Millis) {
        self.pods.insert(preemptor);
        self.nodes.retain(|_, until| *until > now);
        self.nodes.insert(node.into(), now + NODE_PAUSE);
    }

    pub fn has_lost(&self, preemptor: PodId) -> bool {
        self.pods.contains(&preemptor)
    }

    pub fn was_lost_on(&self, node: &str, now: Millis) -> bool {
        !self.nodes.is_empty() && self.nodes.get(node).is_some_and(|until| *until > now)
    }

    pub fn forget(&mut self, pod: PodId) {
        self.pods.remove(&pod);
    }

    /// Forgets every loss, and gives the pods that may preempt again.
    pub fn clear(&mut self) -> Vec<PodId> {
        self.nodes.clear();
        self.pods.drain().collect()
    }
}
