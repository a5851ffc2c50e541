//! The resources that nodes are scored by.

use berth_sdk::{Amount, Cycle, Node, Resources};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ResourceSpec {
    pub name: String,
    pub weight: i64,
}

/// No resources means CPU and memory, and no weight means 1.
pub fn with_defaults(mut specs: Vec<ResourceSpec>) -> Vec<ResourceSpec> {
    if specs.is_empty() {
        specs.extend(["cpu", "memory"].map(|name| ResourceSpec { name: name.into(), weight: 1 }));
    }
    for spec in specs.iter_mut().filter(|spec| spec.weight == 0) {
        spec.weight = 1;
    }
    specs
}

pub fn amount(amounts: &[Amount], name: &str) -> Option<i64> {
    amounts.iter().find(|amount| amount.name() == name).map(Amount::value)
}

/// What the pod asks of a resource that nodes are scored by.
#[derive(Clone, Hash)]
pub struct ScoredRequest {
    amount: i64,
    /// The class whose devices stand for the resource, on a node that has none of its own.
    class: Option<String>,
}

impl ScoredRequest {
    /// Kubernetes scores a class's devices from 1.36 on.
    pub fn new(cycle: &Cycle, resource: &str, amount: i64) -> Self {
        let backed = cycle.device_requests().find(|request| request.extended_resource() == Some(resource));
        let class = backed.filter(|_| cycle.cluster().is_at_least(36)).map(|request| request.class().into());
        Self { amount, class }
    }

    #[inline]
    pub fn amount(&self) -> i64 {
        self.amount
    }

    /// As [`Resource::usage`]. A device counts as used if any claim has a part of it.
    pub fn usage(&self, resource: &Resource, node: Node) -> (i64, i64) {
        let Some(class) = self.class.as_ref().filter(|_| resource.of(node.allocatable()) == 0) else {
            return resource.usage(node, self.amount);
        };
        let devices = || node.devices().filter(|device| device.is_in_class(class));
        let allocated = devices().filter(|device| device.is_allocated()).count() as i64;
        (allocated.saturating_add(self.amount), devices().count() as i64)
    }
}

/// A resource to score by.
#[derive(PartialEq)]
pub enum Resource {
    Cpu,
    Memory,
    EphemeralStorage,
    Scalar(String),
}

impl Resource {
    pub fn new(name: &str) -> Self {
        match name {
            "cpu" => Self::Cpu,
            "memory" => Self::Memory,
            "ephemeral-storage" => Self::EphemeralStorage,
            _ => Self::Scalar(name.into()),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::EphemeralStorage => "ephemeral-storage",
            Self::Scalar(name) => name,
        }
    }

    #[inline]
    pub fn of(&self, resources: Resources) -> i64 {
        match self {
            Self::Cpu => resources.cpu_millis,
            Self::Memory => resources.memory,
            Self::EphemeralStorage => resources.ephemeral_storage,
            Self::Scalar(name) => amount(resources.scalars(), name).unwrap_or(0),
        }
    }

    /// What the node would have requested with `request` added, and what it has. A capacity of 0
    /// leaves the resource out of the score, as is due to a scalar that the pod does not ask for.
    #[inline]
    pub fn usage(&self, node: Node, request: i64) -> (i64, i64) {
        if request == 0 && matches!(self, Self::Scalar(_)) {
            return (0, 0);
        }
        (self.of(node.requested()).saturating_add(request), self.of(node.allocatable()))
    }
}
