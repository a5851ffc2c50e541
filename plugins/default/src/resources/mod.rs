//! NodeResourcesFit and NodeResourcesBalancedAllocation, and the resources that they score.

mod balanced;
mod fit;
mod strategy;

use berth_sdk::{Amount, Node, Resources};
use serde::Deserialize;

pub use self::balanced::NodeResourcesBalancedAllocation;
pub use self::fit::NodeResourcesFit;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ResourceSpec {
    name: String,
    weight: i64,
}

/// No resources means CPU and memory, and no weight means 1.
fn with_defaults(mut specs: Vec<ResourceSpec>) -> Vec<ResourceSpec> {
    if specs.is_empty() {
        specs.extend(["cpu", "memory"].map(|name| ResourceSpec { name: name.into(), weight: 1 }));
    }
    specs.iter_mut().filter(|spec| spec.weight == 0).for_each(|spec| spec.weight = 1);
    specs
}

fn amount(amounts: &[Amount], name: &str) -> Option<i64> {
    amounts.iter().find(|amount| amount.name() == name).map(Amount::value)
}

/// A resource to score by.
#[derive(PartialEq)]
enum Resource {
    Cpu,
    Memory,
    EphemeralStorage,
    Scalar(String),
}

impl Resource {
    fn new(name: &str) -> Self {
        match name {
            "cpu" => Self::Cpu,
            "memory" => Self::Memory,
            "ephemeral-storage" => Self::EphemeralStorage,
            _ => Self::Scalar(name.into()),
        }
    }

    #[inline]
    fn of(&self, resources: Resources) -> i64 {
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
    fn usage(&self, node: Node, request: i64) -> (i64, i64) {
        if request == 0 && matches!(self, Self::Scalar(_)) {
            return (0, 0);
        }
        (self.of(node.requested()).saturating_add(request), self.of(node.allocatable()))
    }
}
