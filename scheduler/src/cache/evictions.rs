//! The victims that are on their way out.

use berth_abi::{Node, Pod, PodId};
use berth_devices::{ClaimKey, Inventory};
use rustc_hash::FxHashMap;

use crate::clock::Millis;

/// A victim is waited for until this long after its grace period has ended.
const PATIENCE: Millis = 60_000;
/// On a node with this taint, no kubelet confirms that a pod has stopped.
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

/// A victim's claim. A controller frees it, some time after the victim has gone.
struct LeavingClaim {
    key: ClaimKey,
    victim: PodId,
    victim_uid: String,
    node: String,
    overdue_at: Millis,
}

impl LeavingClaim {
    fn is_held(&self, inventory: &Inventory) -> bool {
        inventory.claim(&self.key).is_some_and(|claim| claim.is_reserved_for(&self.victim_uid))
    }
}

#[derive(Default)]
pub(super) struct Evictions {
    /// When each victim was chosen, or first seen.
    victims: FxHashMap<PodId, Millis>,
    /// When the grace period of each terminating pod ends.
    deletion_times: FxHashMap<PodId, Millis>,
    claims: Vec<LeavingClaim>,
}

impl Evictions {
    pub fn victims(&self) -> impl Iterator<Item = PodId> {
        self.victims.keys().copied()
    }

    pub fn contains(&self, pod: PodId) -> bool {
        self.victims.contains_key(&pod)
    }

    /// `claims` are free once the victim has gone.
    pub fn begin(&mut self, victim: Pod, claims: Vec<ClaimKey>, inventory: &Inventory, now: Millis) {
        self.victims.insert(victim.id(), now);
        let Some(node) = victim.node() else { return };
        self.claims.retain(|claim| claim.is_held(inventory));
        let overdue_at = self.overdue_at(victim.id()).unwrap_or(now + PATIENCE);
        for key in claims {
            let victim_uid = victim.uid().into();
            self.claims.push(LeavingClaim {
                key,
                victim: victim.id(),
                victim_uid,
                node: node.name().into(),
                overdue_at,
            });
        }
    }

    pub fn set_deletion_time(&mut self, pod: PodId, time: Millis) {
        self.deletion_times.insert(pod, time);
        let Some(overdue_at) = self.overdue_at(pod) else { return };
        for claim in self.claims.iter_mut().filter(|claim| claim.victim == pod) {
            claim.overdue_at = claim.overdue_at.max(overdue_at);
        }
    }

    pub fn cancel(&mut self, victim: PodId) {
        self.victims.remove(&victim);
        self.claims.retain(|claim| claim.victim != victim);
    }

    /// The pod has gone. Its claims still count until they are freed.
    pub fn forget(&mut self, pod: PodId) {
        self.victims.remove(&pod);
        self.deletion_times.remove(&pod);
    }

    /// Whether the pod is a victim that cannot be expected to leave any more.
    pub fn is_stuck(&self, pod: Pod, now: Millis) -> bool {
        let is_unreachable = |node: Node| node.taints().iter().any(|taint| taint.key() == UNREACHABLE);
        self.overdue_at(pod.id()).is_some_and(|time| time <= now || pod.node().is_some_and(is_unreachable))
    }

    /// Whether a victim has gone from the node, and its devices are about to be freed.
    pub fn awaits_devices_on(&self, node: Node, inventory: &Inventory, now: Millis) -> bool {
        let mut on_node = self.claims.iter().filter(|claim| claim.node == node.name());
        on_node.any(|claim| !self.contains(claim.victim) && now < claim.overdue_at && claim.is_held(inventory))
    }

    /// `None` unless the pod is a victim and is terminating.
    fn overdue_at(&self, pod: PodId) -> Option<Millis> {
        let chosen_at = self.victims.get(&pod)?;
        Some(self.deletion_times.get(&pod)?.max(chosen_at).saturating_add(PATIENCE))
    }
}
