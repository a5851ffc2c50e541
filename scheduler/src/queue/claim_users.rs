//! Which pending pods name each resource claim, so that a change to one retries only those.

use berth_abi::PodId;
use berth_devices::ClaimKey;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(super) struct ClaimUsers {
    by_claim: FxHashMap<ClaimKey, FxHashSet<PodId>>,
    by_pod: FxHashMap<PodId, Vec<ClaimKey>>,
}

impl ClaimUsers {
    pub fn set(&mut self, pod: PodId, claims: Vec<ClaimKey>) {
        for claim in self.by_pod.remove(&pod).unwrap_or_default() {
            if self.by_claim.get_mut(&claim).is_some_and(|pods| pods.remove(&pod) && pods.is_empty()) {
                self.by_claim.remove(&claim);
            }
        }
        for claim in &claims {
            self.by_claim.entry(claim.clone()).or_default().insert(pod);
        }
        if !claims.is_empty() {
            self.by_pod.insert(pod, claims);
        }
    }

    pub fn of(&self, claim: &ClaimKey) -> impl Iterator<Item = PodId> {
        self.by_claim.get(claim).into_iter().flatten().copied()
    }
}
