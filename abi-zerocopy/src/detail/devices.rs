//! Devices, and a pod's claims on them.

use super::accessors::accessors;
use crate::document::{Document, Value};
use crate::quantity::Quantity;
use crate::record::record;

record! {
    /// A device of Dynamic Resource Allocation, such as a GPU, and what is left of it.
    pub struct Device;

    pub struct DeviceData {
        pub attributes: Document,
        pub driver: String,
        pub pool: String,
        pub name: String,
        pub classes: Vec<String>,
        pub capacities: Vec<CapacityData>,
        pub index: u32,
        pub is_shareable: bool,
        pub is_allocated: bool,
        pub is_available: bool,
        pub is_tainted: bool,
    }
}

accessors!(Device {
    /// The driver that publishes it.
    driver: &str,
    /// Its pool.
    pool: &str,
    /// Its name in the pool.
    name: &str,
    /// Whether several claims can each have a part of its capacities.
    is_shareable: bool,
    /// Whether any claim has it, or a part of it. That includes the pods that are still being bound.
    is_allocated: bool,
    /// Whether a further claim could have it, or a part that is [left](Capacity::left).
    is_available: bool,
    /// Whether only a request that tolerates its taints can have it.
    is_tainted: bool,
});

impl Device {
    /// A small number, unique among devices. It may change whenever the device's pool does.
    #[inline]
    pub fn index(&self) -> usize {
        self.index.to_native() as usize
    }

    /// The names of the DeviceClasses that select it.
    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.classes.iter().map(|name| name.as_str())
    }

    /// Whether the DeviceClass of this name selects it.
    pub fn is_in_class(&self, class: &str) -> bool {
        self.classes.iter().any(|name| name == class)
    }

    /// A mapping of its attributes, named as in its ResourceSlice. A version is a string.
    pub fn attributes(&self) -> Value<'_> {
        self.attributes.value()
    }

    /// Its capacities, sorted by name.
    #[inline]
    pub fn capacities(&self) -> &[Capacity] {
        &self.capacities
    }
}

record! {
    /// One capacity of a device, such as its memory.
    pub struct Capacity;

    pub struct CapacityData {
        pub name: String,
        /// In thousandths.
        pub total: i64,
        /// In thousandths.
        pub left: i64,
    }
}

accessors!(Capacity {
    /// Its name, as in the ResourceSlice.
    name: &str,
});

impl Capacity {
    /// How much the device has.
    #[inline]
    pub fn total(&self) -> Quantity {
        Quantity::from_millis(self.total.into())
    }

    /// How much a further claim could have.
    #[inline]
    pub fn left(&self) -> Quantity {
        Quantity::from_millis(self.left.into())
    }
}

record! {
    /// An entry of a pod's `spec.resourceClaims`.
    pub struct ResourceClaim;

    pub struct ResourceClaimData {
        pub name: String,
        pub claim_name: String,
        pub is_generated: bool,
    }
}

accessors!(ResourceClaim {
    /// Its name within the pod.
    name: &str,
    /// Whether the claim is made from a template, for this pod alone.
    is_generated: bool,
});

impl ResourceClaim {
    /// The name of the ResourceClaim in the pod's namespace; `None` until it has been made from its template.
    pub fn claim_name(&self) -> Option<&str> {
        Some(self.claim_name.as_str()).filter(|name| !name.is_empty())
    }
}
