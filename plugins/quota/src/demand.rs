//! What some pods count for.

use berth_sdk::{Cluster, Cycle, Node, Pod};

use crate::amounts::Amounts;
use crate::claims::{Alternative, Devices, claims_of};
use crate::device_names::under_both_names;

/// How many of a class's devices the node has.
pub fn devices_on(node: Node, class: &str) -> i64 {
    node.devices().filter(|device| device.is_in_class(class)).count() as i64
}

/// The most of a class's devices that any node has.
fn most_devices(cluster: Cluster, class: &str) -> i64 {
    cluster.nodes().map(|node| devices_on(node, class)).max().unwrap_or(0)
}

/// The fewest of a class's devices on a node that has any.
pub fn fewest_devices(cluster: Cluster, class: &str) -> i64 {
    cluster.nodes().map(|node| devices_on(node, class)).filter(|count| *count > 0).min().unwrap_or(0)
}

/// Whether some node has the devices, taken or not.
pub fn is_on_a_node(alternative: &Alternative, cluster: Cluster) -> bool {
    cluster.nodes().any(|node| is_on(alternative, node))
}

pub fn is_on(Alternative { class, count }: &Alternative, node: Node) -> bool {
    devices_on(node, class) >= count.unwrap_or(1)
}

#[derive(Clone, Default)]
pub struct Demand {
    /// What the pods take wherever they go.
    pub certain: Amounts,
    /// The devices among that which are yet to be allocated, by their classes alone.
    pub unallocated: Amounts,
    /// The alternatives of each request for which only the allocation will tell.
    pub open: Vec<Vec<Alternative>>,
}

impl Demand {
    /// Leaves out the claims for which `is_left_out`, which is told a claim's namespace and name, and how many of the
    /// pods use it.
    pub fn of(pods: &[Pod], cycle: &Cycle, is_left_out: impl Fn(&str, &str, usize) -> bool) -> Self {
        let mut demand = Self::default();
        let mut claims = Vec::new();
        for pod in pods {
            demand.certain.add_resources(pod.requests());
            claims.extend(claims_of(*pod).map(|name| (pod.namespace(), name)));
        }
        claims.sort_unstable();
        for users in claims.chunk_by(|one, other| one == other) {
            let (namespace, name) = users[0];
            if is_left_out(namespace, name, users.len()) {
                continue;
            }
            let Devices { certain, is_allocated, open } = Devices::of(namespace, name, cycle).unwrap_or_default();
            demand.certain.add(&certain);
            if !is_allocated {
                demand.unallocated.add(&certain);
            }
            demand.open.extend(open);
        }
        demand.certain = under_both_names(demand.certain, cycle.cluster());
        demand
    }

    /// The most of each resource that the pods could come to take.
    pub fn most(&self, cluster: Cluster) -> Amounts {
        let mut total = self.certain.clone();
        for alternatives in &self.open {
            let mut most = Amounts::default();
            for alternative in alternatives {
                most.raise(&alternative.amounts(|class| most_devices(cluster, class), cluster));
            }
            total.add(&most);
        }
        total
    }
}
