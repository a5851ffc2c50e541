//! Whether another scheduler's allocation of devices collides with Berth's work.

use berth_devices::api::{Allocation, Claim};
use berth_devices::{ClaimKey, TrialAllocations};

use super::bindings::Preemptors;
use crate::framework::Environment;

/// The claims that Berth has allocated, and that compete for devices of which there is too little. The claims in `gone`
/// hold nothing any more.
pub(super) fn colliding_claims(
    key: &ClaimKey,
    allocation: &Allocation,
    gone: &[ClaimKey],
    env: &mut Environment,
) -> Vec<ClaimKey> {
    // If Berth is writing to the same claim, only one of the two writes can be stored.
    let absent = [gone, std::slice::from_ref(key)].concat();
    if !env.cache.inventory_mut().would_overcommit(allocation, &absent) {
        return Vec::new();
    }
    let mut ours = env.cache.inventory().claims_competing_with(allocation);
    ours.retain(|other| !absent.contains(other) && is_ours(other, env));
    ours
}

fn is_ours(key: &ClaimKey, env: &Environment) -> bool {
    let inventory = env.cache.inventory();
    let consumers = inventory.claim(key).map_or(&[][..], |claim| claim.reserved_for());
    let mut pods = consumers.iter().filter_map(|consumer| env.cache.pod_by_uid(&consumer.uid));
    inventory.is_held(key) || pods.any(|pod| env.profile_of(pod).is_some())
}

/// Whether the allocation takes devices that pods of ours are preempting for on this node.
pub(super) fn takes_held_devices(claim: &Claim, allocation: &Allocation, node: &str, env: &mut Environment) -> bool {
    let cluster = env.cluster();
    let consumers = claim.reserved_for().iter().filter_map(|consumer| env.cache.pod_by_uid(&consumer.uid));
    let priority = consumers.map(|pod| cluster.pod_at(pod).priority()).max().unwrap_or(0);
    let Some(node) = cluster.node(node) else { return false };
    let Preemptors { nominees, victims } = Preemptors::against(priority, node, env);
    let node = node.id();
    let mut are_served = |taken: Option<&Allocation>| {
        let taken = taken.map(|allocation| TrialAllocations::of(allocation, env.cache.inventory_mut()));
        let served = env.cache.try_devices(node, &nominees, &victims);
        let are_served = served.is_some();
        for trial in served.into_iter().chain(taken) {
            trial.undo(env.cache.inventory_mut());
        }
        are_served
    };
    !nominees.is_empty() && are_served(None) && !are_served(Some(allocation))
}
