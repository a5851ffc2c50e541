//! What a pod takes from a node: as kube-scheduler 1.37 adds it up.

use std::collections::BTreeMap;

use super::pod_spec::PodSpec;
use super::pod_status::{ContainerStatus, PodStatus};
use super::resources::{Requirements, ResourceList};
use berth_abi::{ContainerKind, Qos, Quantity};

const CPU_AND_MEMORY: [&str; 2] = ["cpu", "memory"];

pub struct Requests {
    pub total: ResourceList,
    /// CPU and memory with defaults for containers that name none, as a node adds them up.
    pub non_zero: [i64; 2],
    /// CPU and memory as scoring counts them for the pod being placed.
    pub scoring: [i64; 2],
    /// For a pod that the API server has not classed.
    pub qos: Qos,
}

impl Requests {
    pub fn of(spec: &PodSpec, status: &PodStatus) -> Self {
        let containers = Containers::new(spec, status);
        let container_total = containers.total(&[]);
        let pod_level = PodLevel::new(spec, status, &container_total);
        let total = pod_level.apply_to(container_total);
        let with_defaults_for = |names: &[&str]| {
            let total = pod_level.apply_to(containers.total(names));
            CPU_AND_MEMORY.map(|name| total.amount(name))
        };
        let scoring = with_defaults_for(&CPU_AND_MEMORY);
        if !pod_level.has_requests() {
            let qos = qos(spec.containers().map(|(_, container)| &container.resources));
            return Self { total, non_zero: scoring, scoring, qos };
        }
        let missing = Vec::from_iter(CPU_AND_MEMORY.into_iter().filter(|name| !total.contains(name)));
        Self { total, non_zero: with_defaults_for(&missing), scoring, qos: qos([&pod_level.requirements]) }
    }
}

/// One container's requests, at each step of a resize.
struct Amounts<'a> {
    kind: ContainerKind,
    desired: &'a ResourceList,
    allocated: &'a ResourceList,
    applied: &'a ResourceList,
}

/// What a pod's containers hold.
struct Containers<'a> {
    /// In the order in which they start.
    in_spec: Vec<Amounts<'a>>,
    /// Held by containers that have left the spec and are still running.
    removed: ResourceList,
    claimed: ResourceList,
}

impl<'a> Containers<'a> {
    fn new(spec: &'a PodSpec, status: &'a PodStatus) -> Self {
        let is_infeasible = status.is_resize_infeasible();
        let mut statuses = BTreeMap::<&str, &ContainerStatus>::new();
        for container in status.containers() {
            statuses.entry(&container.name).or_insert(container);
        }
        let mut in_spec = Vec::new();
        for (kind, container) in spec.containers() {
            let status = statuses.remove(container.name.as_str());
            let allocated = status.and_then(ContainerStatus::allocated);
            let applied = status.and_then(ContainerStatus::applied);
            // A resize that the kubelet has refused for good takes no room.
            let in_force = allocated.or(applied).filter(|_| is_infeasible);
            let desired = in_force.unwrap_or(&container.resources.requests);
            let allocated = allocated.unwrap_or(desired);
            let applied = applied.unwrap_or(allocated);
            in_spec.push(Amounts { kind, desired, allocated, applied });
        }
        let mut removed = ResourceList::default();
        for status in statuses.values().filter(|status| status.is_running()) {
            removed.add_all(&status.held());
        }
        Self { in_spec, removed, claimed: status.claimed() }
    }

    /// During a resize, the largest of the sums: one container may grow by what another gives up.
    fn total(&self, defaulted: &[&str]) -> ResourceList {
        let mut total = self.peak(defaulted, |container| container.desired);
        if self.in_spec.iter().any(|container| container.allocated != container.desired) {
            total.raise_all(&self.peak(defaulted, |container| container.allocated));
        }
        total.add_all(&self.claimed);
        // What the kubelet has applied to containers includes their claims.
        if self.in_spec.iter().any(|container| container.applied != container.allocated) {
            total.raise_all(&self.peak(defaulted, |container| container.applied));
        }
        total
    }

    /// A container that names no amount of a resource in `defaulted` is given the default.
    fn peak(&self, defaulted: &[&str], amounts: impl Fn(&Amounts<'a>) -> &'a ResourceList) -> ResourceList {
        let mut running = ResourceList::default();
        let mut init_peak = ResourceList::default();
        for container in &self.in_spec {
            let held = amounts(container);
            let missing = defaulted.iter().copied().filter(|name| !held.contains(name));
            let defaults = missing.map(|name| (name, non_zero_default(name)));
            for (name, quantity) in held.iter().chain(defaults) {
                if container.kind == ContainerKind::Init {
                    // An init container runs beside the sidecars that started before it.
                    init_peak.raise(name, running.get(name).unwrap_or_default() + quantity);
                } else {
                    running.add(name, quantity);
                }
            }
        }
        running.add_all(&self.removed);
        running.raise_all(&init_peak);
        running
    }
}

/// What a container that names no CPU or memory is taken to use.
fn non_zero_default(name: &str) -> Quantity {
    if name == "cpu" { Quantity::from_millis(100) } else { Quantity::from_units(200 << 20) }
}

/// What is said of the pod as a whole.
struct PodLevel<'a> {
    /// `spec.resources`, with the API server's defaults.
    requirements: Requirements,
    overhead: &'a ResourceList,
    /// What the kubelet holds for the pod, overhead included.
    held: ResourceList,
    is_resize_infeasible: bool,
}

fn is_pod_level(name: &str) -> bool {
    CPU_AND_MEMORY.contains(&name) || name.starts_with("hugepages-")
}

impl<'a> PodLevel<'a> {
    fn new(spec: &'a PodSpec, status: &PodStatus, container_total: &ResourceList) -> Self {
        let mut requirements = spec.resources.clone();
        if requirements.limits.iter().any(|(name, _)| is_pod_level(name)) {
            for name in CPU_AND_MEMORY {
                if let Some(total) = container_total.get(name) {
                    requirements.requests.set_if_missing(name, total);
                }
            }
            requirements.default_requests();
        }
        Self {
            requirements,
            overhead: &spec.overhead,
            held: status.held(),
            is_resize_infeasible: status.is_resize_infeasible(),
        }
    }

    fn requests(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.requirements.requests.iter().filter(|(name, _)| is_pod_level(name))
    }

    fn has_requests(&self) -> bool {
        self.requests().next().is_some()
    }

    /// Pod-level requests replace the containers' total, and overhead comes on top. During a resize, the
    /// pod holds the larger of its old and new amounts.
    fn apply_to(&self, mut total: ResourceList) -> ResourceList {
        for (name, request) in self.requests() {
            let is_refused = self.is_resize_infeasible && self.held.contains(name);
            total.set(name, if is_refused { Quantity::default() } else { request });
        }
        total.add_all(self.overhead);
        total.raise_all(&self.held);
        total
    }
}

fn qos<'a>(requirements: impl IntoIterator<Item = &'a Requirements>) -> Qos {
    let mut is_best_effort = true;
    let mut is_guaranteed = true;
    for each in requirements {
        for name in CPU_AND_MEMORY {
            let request = each.requests.get(name).unwrap_or_default();
            let limit = each.limits.get(name).unwrap_or_default();
            let zero = Quantity::default();
            is_best_effort &= request == zero && limit == zero;
            is_guaranteed &= limit != zero && request == limit;
        }
    }
    if is_best_effort {
        Qos::BestEffort
    } else if is_guaranteed {
        Qos::Guaranteed
    } else {
        Qos::Burstable
    }
}
