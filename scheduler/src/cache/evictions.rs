//! The victims that are on their way out.

use berth_abi::{Node, Pod, PodId};
use berth_devices::{ClaimKey, Inventory, claims_freed_by};
use rustc_hash::FxHashSet;

/// A victim's claim. A controller frees it, some time after the victim has gone.
struct LeavingClaim {
    key: ClaimKey,
    victim_uid: String,
    node: String,
}

impl LeavingClaim {
    fn is_held(&self, inventory: &Inventory) -> bool {
        inventory.claim(&self.key).is_some_and(|claim| claim.is_reserved_for(&self.victim_uid))
    }
}

#[derive(Default)]
pub(super) struct Evictions {
    victims: FxHashSet<PodId>,
    claims: Vec<LeavingClaim>,
}

impl Evictions {
    pub fn victims(&self) -> impl Iterator<Item = PodId> {
        self.victims.iter().copied()
    }

    pub fn contains(&self, pod: PodId) -> bool {
        self.victims.contains(&pod)
    }

    pub fn begin(&mut self, victim: Pod, inventory: &Inventory) {
        if !self.victims.insert(victim.id()) {
            return;
        }
        let Some(node) = victim.node() else { return };
        self.claims.retain(|claim| claim.is_held(inventory));
        for key in claims_freed_by(victim, inventory) {
            self.claims.push(LeavingClaim { key, victim_uid: victim.uid().into(), node: node.name().into() });
        }
    }

    pub fn cancel(&mut self, victim: Pod) {
        self.victims.remove(&victim.id());
        self.claims.retain(|claim| claim.victim_uid != victim.uid());
    }

    /// The pod has gone. Its claims still count until they are freed.
    pub fn forget(&mut self, pod: PodId) {
        self.victims.remove(&pod);
    }

    pub fn are_under_way_on(&self, node: Node, below_priority: i32, inventory: &Inventory) -> bool {
        node.pods().any(|pod| pod.priority() < below_priority && self.victims.contains(&pod.id()))
            || self.claims.iter().any(|claim| claim.node == node.name() && claim.is_held(inventory))
    }
}
