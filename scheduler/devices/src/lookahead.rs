//! Evaluating a pod's selectors before its attempt, so that a costly one delays no other pod.

use berth_abi::Pod;
use berth_cel::Budget;

use crate::api::Claim;
use crate::inventory::{ClaimKey, Inventory};
use crate::selector::ClassDevices;

/// What one pod's selectors may take of the scheduling thread at a time: some milliseconds.
const ALLOWANCE: Budget = Budget::new(100_000);

/// Whether the selectors of the pod's claims have judged every device of their classes. If not, another thread
/// goes on with them, and the claim is among the inventory's news when that is done.
pub fn judge_devices_for(pod: Pod, inventory: &Inventory) -> bool {
    let mut allowance = ALLOWANCE;
    let mut are_judged = true;
    for name in pod.resource_claims().iter().filter_map(|reference| reference.claim_name()) {
        let key = ClaimKey::new(pod.namespace(), name);
        if let Some(claim) = inventory.claim(&key).filter(|claim| claim.allocation().is_none()) {
            are_judged &= judge_for_claim(key, claim, inventory, &mut allowance);
        }
    }
    are_judged
}

fn judge_for_claim(key: ClaimKey, claim: &Claim, inventory: &Inventory, allowance: &mut Budget) -> bool {
    let selectors = &inventory.policies().selectors;
    let numbering = inventory.indexes().numbering();
    let mut awaited = Vec::new();
    for wish in claim.spec().requests.iter().flat_map(|request| request.exactly.iter().chain(&request.first_available))
    {
        let name = &wish.device_class_name;
        // The attempt reports a selector that does not compile.
        for selector in selectors.compile_all(&wish.selectors).unwrap_or_default() {
            let members = inventory.pools().flat_map(|pool| &pool.devices).filter(|it| it.classes.contains(name));
            let class = ClassDevices { name, numbering, devices: members.map(|listed| listed.subject(numbering)) };
            if !selectors.judge_ahead(&selector, class, allowance) {
                awaited.push(selector);
            }
        }
    }
    let are_judged = awaited.is_empty();
    if !are_judged {
        inventory.waiting_claims().add(key, awaited);
    }
    are_judged
}
