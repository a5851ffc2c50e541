//! An entry of a pod's `status.nodeAllocatableResourceClaimStatuses`: what one claim takes of the node's own resources.

use std::collections::BTreeMap;

use berth_abi::Quantity;
use serde_json::{Value, json};

use crate::allocator::Refusal;
use crate::api::{AllocatedDevice, Allocation, Amount, Device, Mapping, Overhead};
use crate::inventory::Inventory;

const NO_CONSUMED_CAPACITY: &str = "a device maps a capacity to node allocatable resources, but is not shareable";

/// The amounts are kept in the form of the release that the devices are written for, as its API server knows no other.
#[derive(Default)]
pub struct ClaimStatus<'a> {
    /// Kubernetes 1.36.
    resources: BTreeMap<&'a str, Amount>,
    /// Kubernetes 1.37.
    mapping: BTreeMap<&'a str, Amount>,
    overhead: BTreeMap<&'a str, Overhead>,
    /// The requests whose devices take something.
    requests: Vec<&'a str>,
}

fn add(total: &mut Amount, quantity: Quantity) {
    total.0 = total.0 + quantity.max(Quantity::default());
}

impl<'a> ClaimStatus<'a> {
    pub fn of(allocation: &'a Allocation, inventory: &'a Inventory) -> Result<Self, Refusal> {
        let mut status = Self::default();
        for allocated in allocation.devices.results.iter().filter(|allocated| !allocated.admin_access) {
            if let Some(device) = inventory.device_of(allocated).filter(|device| device.takes_node_resources()) {
                status.requests.push(&allocated.request);
                status.add_device(device, allocated)?;
            }
        }
        Ok(status)
    }

    fn add_device(&mut self, device: &'a Device, allocated: &AllocatedDevice) -> Result<(), Refusal> {
        let taken = |mapping: &Mapping| mapping.taken_by(allocated).ok_or(Refusal::unschedulable(NO_CONSUMED_CAPACITY));
        for (name, mapping) in &device.node_allocatable_resource_mappings {
            add(self.resources.entry(name).or_default(), taken(mapping)?);
        }
        for (name, resource) in &device.node_allocatable_resources {
            if let Some(mapping) = &resource.mapping {
                add(self.mapping.entry(name).or_default(), taken(mapping)?);
            }
            if let Some(overhead) = &resource.overhead {
                let total = self.overhead.entry(name).or_default();
                add(&mut total.per_pod, overhead.per_pod.0);
                add(&mut total.per_container, overhead.per_container.0);
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        !self.is_for_one_pod() && self.overhead.is_empty()
    }

    pub fn has_request(&self, name: &str) -> bool {
        self.requests.contains(&name)
    }

    /// Kubernetes 1.36 refuses the entry unless a container's `resources.claims` names the claim.
    pub fn needs_reference(&self) -> bool {
        !self.resources.is_empty()
    }

    /// Pods may share a claim that has only overhead, since each of them then counts its own.
    pub fn is_for_one_pod(&self) -> bool {
        !self.resources.is_empty() || !self.mapping.is_empty()
    }

    pub fn to_json(&self, claim: &str, containers: &[&str]) -> Value {
        let mut entry = json!({"resourceClaimName": claim, "containers": containers});
        if !self.resources.is_empty() {
            entry["resources"] = json!(self.resources);
        }
        if !self.mapping.is_empty() {
            let mapping = |(name, quantity)| json!({"name": name, "quantity": quantity});
            entry["mapping"] = self.mapping.iter().map(mapping).collect();
        }
        if !self.overhead.is_empty() {
            let overhead = |(name, overhead): (_, &Overhead)| json!({"name": name, "perPod": overhead.per_pod, "perContainer": overhead.per_container});
            entry["overhead"] = self.overhead.iter().map(overhead).collect();
        }
        entry
    }
}
