//! Asking what would fit if some pods had left, and others had their devices.

use std::sync::Arc;

use berth_abi::{Cluster, Node, Pod};

use crate::api::{Allocation, ClaimSpec, Request};
use crate::inventory::{ClaimKey, Inventory};
use crate::pod_claims::PodClaims;

/// The claims whose devices are free once this pod has gone, and those for whose UIDs `is_leaving`.
pub fn claims_freed_by(pod: Pod, inventory: &Inventory, is_leaving: impl Fn(&str) -> bool) -> Vec<ClaimKey> {
    let mut keys = PodClaims::keys_of(pod);
    keys.sort_unstable();
    keys.dedup();
    keys.retain(|key| {
        let consumers = inventory.claim(key).map_or(&[][..], |claim| claim.reserved_for());
        inventory.entry(key).is_some_and(|entry| !entry.counted().is_empty())
            && consumers.iter().all(|consumer| consumer.uid == pod.uid() || is_leaving(&consumer.uid))
    });
    keys
}

/// Changes to an inventory that must be [undone](Self::undo) before it is next updated.
#[derive(Default)]
#[must_use]
pub struct TrialAllocations {
    freed: Vec<ClaimKey>,
    taken: Vec<Arc<Allocation>>,
    node_resources: Vec<(String, i64)>,
}

impl TrialAllocations {
    /// Takes the devices of one allocation.
    pub fn of(allocation: &Allocation, inventory: &mut Inventory) -> Self {
        inventory.count_unheld(allocation, true);
        Self { taken: vec![Arc::new(allocation.clone())], ..Self::default() }
    }

    /// Frees the pod's claims that no pod uses which stays.
    pub fn remove(&mut self, pod: Pod, inventory: &mut Inventory, is_leaving: impl Fn(&str) -> bool) {
        for key in claims_freed_by(pod, inventory, is_leaving) {
            inventory.set_aside(&key, true);
            self.freed.push(key);
        }
    }

    /// Allocates what a pending pod lacks, and tells whether the node has that.
    pub fn add(
        &mut self,
        pod: Pod,
        json: Option<&str>,
        node: Node,
        cluster: Cluster,
        inventory: &mut Inventory,
    ) -> bool {
        let now = jiff::Timestamp::MIN;
        // A pod whose claims cannot be had on any node takes nothing.
        let Ok(claims) = PodClaims::new(pod, json, cluster, inventory, now) else { return true };
        let Ok(reservations) = claims.reserve(pod, node, inventory, &[], now) else { return false };
        if let Ok(Some(footprint)) = claims.footprint(&reservations, inventory) {
            self.node_resources.extend(footprint.excess_over(pod).map(|(name, amount)| (name.into(), amount)));
        }
        for reservation in reservations {
            if inventory.entry(&reservation.key).is_none_or(|entry| entry.allocation().is_none()) {
                inventory.count_unheld(&reservation.allocation, true);
                self.taken.push(reservation.allocation);
            }
        }
        true
    }

    /// What the added pods' devices take of the node's own resources.
    pub fn node_resources(&self) -> &[(String, i64)] {
        &self.node_resources
    }

    /// Has the next publication show the freed devices as they then are.
    pub fn mark_for_publishing(&self, inventory: &mut Inventory) {
        for key in &self.freed {
            inventory.mark_devices_of(key);
        }
    }

    pub fn undo(self, inventory: &mut Inventory) {
        for allocation in &self.taken {
            inventory.count_unheld(allocation, false);
        }
        for key in &self.freed {
            inventory.set_aside(key, false);
        }
    }
}

/// What a pod's claims ask for, to tell pods apart and to order them by size.
#[derive(Default, PartialEq)]
pub struct ClaimsOutline {
    pub devices: usize,
    /// What the pod gets depends on its node.
    pub has_alternatives: bool,
    specs: Vec<u8>,
}

impl ClaimsOutline {
    pub fn of(pod: Pod, inventory: &Inventory) -> Self {
        if pod.resource_claims().is_empty() {
            return Self::default();
        }
        let claims = Vec::from_iter(PodClaims::keys_of(pod).iter().filter_map(|key| inventory.claim(key)));
        let specs: Vec<&ClaimSpec> = claims.iter().map(|claim| claim.spec()).collect();
        let requests = specs.iter().flat_map(|spec| &spec.requests);
        let has_alternatives = requests.clone().any(Request::is_open);
        let wishes = requests.filter_map(Request::first_choice);
        let reaches = Vec::from_iter(claims.iter().map(|claim| claim.allocation().map(|it| &it.node_selector)));
        Self {
            devices: wishes.map(|wish| wish.count.max(1)).fold(0, usize::saturating_add),
            has_alternatives,
            specs: serde_json::to_vec(&(&specs, reaches)).unwrap_or_default(),
        }
    }
}
