use berth_devices::{ClaimKey, Inventory};

/// A victim's claim. A controller frees it, some time after the victim has gone.
pub(super) struct LeavingClaim {
    pub key: ClaimKey,
    pub victim_uid: String,
    pub node: String,
}

impl LeavingClaim {
    pub fn is_held(&self, inventory: &Inventory) -> bool {
        inventory.claim(&self.key).is_some_and(|claim| claim.is_reserved_for(&self.victim_uid))
    }
}
