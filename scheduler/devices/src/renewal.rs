//! A running pod's claims as its replacement would have them: with no devices yet.

use std::sync::Arc;

use berth_abi::Pod;

use crate::api::Claim;
use crate::extended;
use crate::inventory::{ClaimKey, Inventory};
use crate::trial::claims_freed_by;

/// A change to an inventory that must be [undone](Self::undo).
#[derive(Default)]
#[must_use]
pub struct RenewedClaims {
    before: Vec<(ClaimKey, Option<Arc<Claim>>)>,
}

/// No real claim has a space in its name.
fn name_of_copy(claim: &str) -> String {
    format!("{claim} (renewed)")
}

/// `None` for the claim of a pod's extended resources, which the scheduler makes anew.
fn renew(key: &ClaimKey, pod: Pod, inventory: &Inventory) -> Option<Arc<Claim>> {
    let claim = inventory.claim(key).filter(|_| *key != extended::key_of(pod))?;
    claim.without_status().ok().map(Arc::new)
}

impl RenewedClaims {
    /// Frees the pod's devices, so that the pod itself can be placed again.
    pub fn in_place(pod: Pod, inventory: &mut Inventory) -> Self {
        let mut renewed = Self::default();
        for key in claims_freed_by(pod, inventory, |_| false) {
            let claim = renew(&key, pod, inventory);
            renewed.set(key, claim, inventory);
        }
        renewed
    }

    /// Leaves the pod its devices, and adds copies of its claims under [other names](Self::name_for).
    pub fn beside(pod: Pod, inventory: &mut Inventory) -> Self {
        let mut renewed = Self::default();
        for key in claims_freed_by(pod, inventory, |_| false) {
            let claim = renew(&key, pod, inventory);
            renewed.set(ClaimKey::new(&key.namespace, &name_of_copy(&key.name)), claim, inventory);
        }
        renewed
    }

    /// The name of a claim's copy. `None` if the claim is shared with pods that stay.
    pub fn name_for(&self, claim: &str) -> Option<String> {
        Some(name_of_copy(claim)).filter(|name| self.before.iter().any(|(key, _)| key.name == *name))
    }

    pub fn undo(self, inventory: &mut Inventory) {
        for (key, claim) in self.before {
            inventory.swap_claim(&key, claim);
        }
    }

    fn set(&mut self, key: ClaimKey, claim: Option<Arc<Claim>>, inventory: &mut Inventory) {
        let before = inventory.swap_claim(&key, claim);
        self.before.push((key, before));
    }
}
