//! Whether a pod leaves enough of what has been promised to groups.

use berth_abi::Pod;

use super::view::HeldRoom;
use crate::cache::{Cache, Tally};
use crate::clock::Millis;

pub(crate) struct BrokenPromise {
    pub reason: String,
    pub until: Millis,
}

/// A promise that could not be kept if the pod were placed.
pub(crate) fn broken_promise(held: HeldRoom, cache: &Cache) -> Option<BrokenPromise> {
    for promise in held.promises() {
        for resource in promise.amounts.iter().map(|amount| amount.resource.as_str()) {
            if !leaves_enough(held, resource, cache) {
                let reason = format!("{resource} is kept for the further members of {}", promise.group);
                return Some(BrokenPromise { reason, until: promise.until });
            }
        }
    }
    None
}

/// What the pod must leave of a resource.
pub(crate) fn promised_amount(held: HeldRoom, resource: &str) -> i64 {
    held.promises().map(|promise| promise.amount_of(resource)).fold(0, i64::saturating_add)
}

/// What pods of lower priority hold counts as left, since the groups' members can evict them.
fn leaves_enough(held: HeldRoom, resource: &str, cache: &Cache) -> bool {
    let tally = Tally::of(resource, cache);
    let request = tally.taken_by([held.pod]);
    if request == 0 {
        return true;
    }
    let lacking = request.saturating_add(promised_amount(held, resource)).saturating_sub(tally.free());
    let is_outranked = |pod: &Pod| pod.priority() < held.pod.priority();
    let evictable = || tally.taken_by(tally.nodes().flat_map(|node| node.pods()).filter(is_outranked));
    lacking <= 0 || (held.promises().all(|promise| promise.may_preempt) && evictable() >= lacking)
}
