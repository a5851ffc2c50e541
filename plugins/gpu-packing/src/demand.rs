//! What a pod asks of a node and of its GPUs.

use berth_sdk::{Cycle, Device, DeviceRequest, DeviceSet, Quantity};

/// GPUs are measured in thousandths, so that devices of different sizes can be added up.
pub const WHOLE: u32 = 1000;

/// A number of devices, and how much of each is taken.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amounts {
    pub count: usize,
    /// By the capacity's name.
    pub capacities: Vec<(String, Quantity)>,
}

impl Amounts {
    /// The part of the device that the amounts take; `None` if the device lacks something that is needed.
    pub fn part_of(&self, device: &Device) -> Option<u32> {
        let mut largest = 0;
        for (name, amount) in &self.capacities {
            let total = device.capacities().iter().find(|capacity| capacity.name() == name)?.total();
            if *amount > total {
                return None;
            }
            largest = largest.max((thousandths(*amount, total).ceil() as u32).max(1));
        }
        Some(if device.is_shareable() && largest > 0 { largest } else { WHOLE })
    }
}

fn thousandths(part: Quantity, total: Quantity) -> f64 {
    f64::from(WHOLE) * part.millis() as f64 / total.millis().max(1) as f64
}

/// What is left of the capacity of which least is.
pub fn free_part(device: &Device) -> u32 {
    let parts = device.capacities().iter().map(|capacity| thousandths(capacity.left(), capacity.total()) as u32);
    match device {
        _ if !device.is_available() => 0,
        _ if !device.is_allocated() => WHOLE,
        _ => parts.min().unwrap_or(WHOLE),
    }
}

/// One request of the pod being placed, or one alternative of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    pub amounts: Amounts,
    pub accepted: DeviceSet,
}

impl Request {
    /// `None` for a request for all devices, which leaves nothing to choose.
    pub fn new(request: DeviceRequest) -> Option<Self> {
        let capacities = request.capacities().map(|(name, amount)| (name.into(), amount)).collect();
        Some(Self { amounts: Amounts { count: request.count()?, capacities }, accepted: request.accepted() })
    }

    pub fn part_of(&self, device: &Device) -> Option<u32> {
        self.amounts.part_of(device).filter(|_| self.accepted.contains(device))
    }
}

/// All that the cost of placing a pod depends on.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Demand {
    pub cpu_millis: i64,
    pub memory: i64,
    /// Each request's alternatives, in order.
    pub requests: Vec<Vec<Request>>,
}

impl Demand {
    pub fn of(cycle: &Cycle) -> Self {
        let mut requests: Vec<Vec<Request>> = Vec::new();
        let mut last_parent = None;
        for request in cycle.device_requests() {
            let parent = Some([request.claim(), request.name().split('/').next().unwrap_or_default()]);
            match requests.last_mut().filter(|_| parent == last_parent) {
                Some(alternatives) => alternatives.extend(Request::new(request)),
                None => requests.push(Vec::from_iter(Request::new(request))),
            }
            last_parent = parent;
        }
        let resources = cycle.pod().requests();
        Self { cpu_millis: resources.cpu_millis, memory: resources.memory, requests }
    }
}
