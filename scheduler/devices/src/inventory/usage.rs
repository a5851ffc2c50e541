//! What allocations take of one device.

use std::collections::BTreeMap;

use berth_abi::Quantity;

use crate::api::{AllocatedDevice, Capacity, Device, qualify};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Take,
    GiveBack,
}

#[derive(Default)]
pub struct Usage {
    /// More than one if another scheduler has made a mistake.
    exclusive: i32,
    shares: i32,
    /// A capacity in the driver's domain is here under both its names.
    consumed: BTreeMap<String, Quantity>,
}

impl Usage {
    pub const NONE: &Self = &Self { exclusive: 0, shares: 0, consumed: BTreeMap::new() };

    pub fn record(&mut self, allocated: &AllocatedDevice, direction: Direction) {
        let count = if allocated.share_id.is_some() { &mut self.shares } else { &mut self.exclusive };
        *count += if direction == Direction::Take { 1 } else { -1 };
        for (name, amount) in &allocated.consumed_capacity {
            let (domain, id) = qualify(name, &allocated.driver);
            let short_name = (domain == allocated.driver).then(|| id.to_string());
            for name in short_name.into_iter().chain([format!("{domain}/{id}")]) {
                let total = self.consumed.entry(name).or_default();
                *total = if direction == Direction::Take { *total + amount.0 } else { *total - amount.0 };
            }
        }
    }

    pub fn is_unused(&self) -> bool {
        self.exclusive == 0 && self.shares == 0
    }

    /// Whether the device can have no further allocation, however small.
    pub fn excludes_others(&self, device: &Device) -> bool {
        if device.allow_multiple_allocations { self.exclusive > 0 } else { !self.is_unused() }
    }

    /// Whether the device has been given more often than it can be. `None` is for a device that no slice lists.
    pub fn exceeds(&self, device: Option<&Device>) -> bool {
        let is_over = |(name, capacity): (&String, &Capacity)| self.consumed(name) > capacity.value.0;
        (self.exclusive > 0 && self.exclusive + self.shares > 1)
            || device.is_some_and(|device| device.capacity.iter().any(is_over))
    }

    pub fn consumed(&self, capacity: &str) -> Quantity {
        self.consumed.get(capacity).copied().unwrap_or_default()
    }
}
