//! Arithmetic on requests. It only says which moves are worth trying; the plugins say which are allowed.

use std::collections::BTreeMap;

use berth_abi::{Cluster, Node, Pod, Resources};

const STANDARD: [&str; 4] = ["cpu", "memory", "ephemeral-storage", "pods"];

/// Each resource of which there is some.
pub(super) fn amounts_in<'a>(resources: Resources<'a>) -> impl Iterator<Item = (&'a str, i64)> {
    let standard = [resources.cpu_millis, resources.memory, resources.ephemeral_storage, resources.pods];
    let scalars = resources.scalars().iter().map(|amount| (amount.name(), amount.value()));
    STANDARD.into_iter().zip(standard).chain(scalars).filter(|(_, amount)| *amount > 0)
}

/// Amounts by resource, for sums over many nodes.
#[derive(Clone, Default)]
pub(super) struct Totals(BTreeMap<String, i64>);

impl Totals {
    pub fn get(&self, resource: &str) -> i64 {
        self.0.get(resource).copied().unwrap_or(0)
    }

    pub fn add(&mut self, resource: &str, amount: i64) {
        match self.0.get_mut(resource) {
            Some(total) => *total = total.saturating_add(amount),
            None => drop(self.0.insert(resource.into(), amount)),
        }
    }

    pub fn add_all(&mut self, resources: Resources) {
        for (resource, amount) in amounts_in(resources) {
            self.add(resource, amount);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        self.0.iter().map(|(resource, amount)| (resource.as_str(), *amount))
    }
}

/// What is free on a node, while some of it is to stay so.
#[derive(Clone, Copy)]
pub(super) struct Room<'a> {
    allocatable: Resources<'a>,
    requested: Resources<'a>,
    pub cpu_millis: i64,
    pub memory: i64,
}

impl<'a> Room<'a> {
    #[inline]
    pub fn on(node: Node<'a>, headroom_percent: u32) -> Self {
        let (allocatable, requested) = (node.allocatable(), node.requested());
        let open = i64::from(100 - headroom_percent.min(100));
        let free = |all: i64, used: i64| (all / 100 * open + all % 100 * open / 100).saturating_sub(used);
        let cpu_millis = free(allocatable.cpu_millis, requested.cpu_millis);
        Self { allocatable, requested, cpu_millis, memory: free(allocatable.memory, requested.memory) }
    }

    /// `None` for a resource that the node does not have. Devices may stand for it.
    pub fn of(&self, resource: &str) -> Option<i64> {
        match resource {
            "cpu" => Some(self.cpu_millis),
            "memory" => Some(self.memory),
            _ => Some(self.allocatable.get(resource))
                .filter(|all| *all > 0)
                .map(|all| all - self.requested.get(resource)),
        }
    }

    #[inline]
    pub fn holds(&self, request: Resources) -> bool {
        let has_enough = |amount: i64, free: i64| amount == 0 || amount <= free;
        has_enough(request.cpu_millis, self.cpu_millis)
            && has_enough(request.memory, self.memory)
            && self.requested.pods < self.allocatable.pods
            && request.scalars().iter().all(|it| self.of(it.name()).is_none_or(|free| has_enough(it.value(), free)))
    }

    /// By how much each resource falls short of the request.
    pub fn lacks<'r>(&self, request: Resources<'r>) -> Vec<(&'r str, i64)> {
        let lacking =
            amounts_in(request).filter_map(|(resource, amount)| Some((resource, amount - self.of(resource)?)));
        lacking.filter(|(_, lack)| *lack > 0).collect()
    }

    /// Whether some extended resource, such as a GPU, is free that the request does not ask for.
    pub fn has_other_devices(&self, request: Resources) -> bool {
        let names = self.allocatable.scalars().iter().map(|amount| amount.name());
        names.filter(|name| request.get(name) == 0).any(|name| self.of(name) > Some(0))
    }
}

/// Expresses any resource in millicores, by how much of each the cluster has.
pub(super) struct Scale {
    capacity: Totals,
    cpu_per_byte: f64,
}

impl Scale {
    pub fn of(cluster: Cluster) -> Self {
        let mut capacity = Totals::default();
        for node in cluster.nodes() {
            capacity.add_all(node.allocatable());
        }
        let cpu_per_byte = capacity.get("cpu") as f64 / capacity.get("memory").max(1) as f64;
        Self { capacity, cpu_per_byte }
    }

    fn memory(&self, bytes: i64) -> i64 {
        (bytes as f64 * self.cpu_per_byte) as i64
    }

    /// By the resource of which the pod takes the largest part. A claim counts as a CPU at least.
    pub fn size_of(&self, pod: Pod) -> i64 {
        let request = pod.requests();
        let in_cpu = |name: &str, amount: i64| {
            (amount as f64 * self.capacity.get("cpu") as f64 / self.capacity.get(name).max(1) as f64) as i64
        };
        let scalars = request.scalars().iter().map(|amount| in_cpu(amount.name(), amount.value()));
        let claims = 1000 * pod.resource_claims().len() as i64;
        scalars.fold(request.cpu_millis.max(self.memory(request.memory)).max(claims), i64::max)
    }

    /// How much CPU would be left without memory to go with it, or the reverse.
    #[inline]
    pub fn imbalance(&self, room: &Room, request: Resources) -> u64 {
        (room.cpu_millis - request.cpu_millis).abs_diff(self.memory(room.memory - request.memory))
    }

    /// How much would be left in all.
    pub fn leftover(&self, room: &Room, request: Resources) -> i64 {
        let of_scalar = |name: &str| {
            room.of(name).unwrap_or(0).saturating_mul(self.capacity.get("cpu")) / self.capacity.get(name).max(1)
        };
        let scalars = request.scalars().iter().map(|amount| of_scalar(amount.name()));
        scalars.fold(room.cpu_millis.saturating_add(self.memory(room.memory)), i64::saturating_add)
    }
}
