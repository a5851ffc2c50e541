//! What a device takes of its node's own resources, such as CPU and memory.

use berth_abi::Quantity;
use serde::Deserialize;

use super::allocation::AllocatedDevice;
use super::common::{Amount, qualify};

/// An entry of `nodeAllocatableResources`, which Kubernetes 1.37 has in place of `nodeAllocatableResourceMappings`.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeResource {
    pub mapping: Option<Mapping>,
    pub overhead: Option<Overhead>,
}

/// The device is itself some of the resource, so its claim can have only one pod.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mapping {
    capacity_key: String,
    #[serde(rename = "allocationMultiplier", alias = "capacityMultiplier", alias = "deviceMultiplier")]
    multiplier: Option<Amount>,
}

/// What each pod that uses the device needs beside it.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Overhead {
    pub per_pod: Amount,
    pub per_container: Amount,
}

impl Mapping {
    /// `None` if the amount goes by consumed capacity, and the allocation states none.
    pub fn taken_by(&self, allocated: &AllocatedDevice) -> Option<Quantity> {
        let multiplier = self.multiplier.map_or(Quantity::from_units(1), |amount| amount.0);
        if self.capacity_key.is_empty() {
            return Some(multiplier);
        }
        if allocated.consumed_capacity.is_empty() {
            return None;
        }
        let key = qualify(&self.capacity_key, &allocated.driver);
        let consumed = allocated.consumed_capacity.iter().find(|(name, _)| qualify(name, &allocated.driver) == key);
        Some(consumed.map_or(Quantity::default(), |(_, amount)| product(amount.0, multiplier)))
    }
}

/// Rounded up. A negative factor counts as 0.
fn product(one: Quantity, other: Quantity) -> Quantity {
    let [one, other] = [one, other].map(|factor| u128::try_from(factor.millis()).unwrap_or(0));
    Quantity::from_millis((one * other).div_ceil(1000).try_into().unwrap_or(i64::MAX))
}
