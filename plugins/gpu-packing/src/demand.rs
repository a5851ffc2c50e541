//! What a pod asks of a node and of its GPUs.

use std::rc::Rc;

use berth_sdk::{Cycle, Device, DeviceRequest, DeviceSet, Quantity};

use crate::gpu::{Gpu, Kinds, WHOLE, thousandths};

/// A number of devices, and how much of each is taken.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amounts {
    pub count: usize,
    /// By the capacity's name.
    pub capacities: Vec<(String, Quantity)>,
}

impl Amounts {
    pub fn whole(count: usize) -> Self {
        Self { count, capacities: Vec::new() }
    }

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

/// Which GPUs will do.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Accepted {
    Devices(DeviceSet),
    /// The units of this extended resource.
    Advertised(Rc<str>),
}

/// One request of the pod being placed, or one alternative of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    pub amounts: Amounts,
    pub accepted: Accepted,
}

impl Request {
    /// `None` for a request for all devices, which leaves nothing to choose.
    pub fn new(request: DeviceRequest) -> Option<Self> {
        let capacities = request.capacities().map(|(name, amount)| (name.into(), amount)).collect();
        let amounts = Amounts { count: request.count()?, capacities };
        Some(Self { amounts, accepted: Accepted::Devices(request.accepted()) })
    }

    pub fn part_of(&self, gpu: &Gpu) -> Option<u32> {
        match (&self.accepted, gpu) {
            (Accepted::Devices(accepted), Gpu::Device(device)) if accepted.contains(device) => {
                self.amounts.part_of(device)
            }
            (Accepted::Advertised(wanted), Gpu::Advertised(name)) if wanted == name => Some(WHOLE),
            _ => None,
        }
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
    pub fn of(cycle: &Cycle, kinds: &Kinds) -> Self {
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
        for (name, count) in kinds.extended_in(resources) {
            requests.push(vec![Request {
                amounts: Amounts::whole(count),
                accepted: Accepted::Advertised(Rc::clone(name)),
            }]);
        }
        Self { cpu_millis: resources.cpu_millis, memory: resources.memory, requests }
    }
}
