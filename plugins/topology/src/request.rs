//! What a pod asks of a node's zones.

use std::collections::BTreeMap;

use berth_sdk::{Amount, ContainerKind, Pod, Qos};
use xxhash_rust::const_xxh64::xxh64;

/// A resource's name, hashed so that comparing two is one instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Resource(u64);

impl Resource {
    pub const CPU: Self = Self::named("cpu");
    pub const MEMORY: Self = Self::named("memory");
    pub const EPHEMERAL_STORAGE: Self = Self::named("ephemeral-storage");

    pub const fn named(name: &str) -> Self {
        Self(xxh64(name.as_bytes(), 0))
    }
}

pub fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

/// Whether the kubelet pins the resource to a zone, which it does for Guaranteed pods only.
pub fn is_affine(name: &str) -> bool {
    matches!(name, "cpu" | "memory") || name.starts_with("hugepages-")
}

/// Whether the pod passes on any node.
pub fn is_exempt(pod: Pod) -> bool {
    let mut requests = pod.containers().iter().flat_map(|container| container.requests());
    pod.qos() == Qos::BestEffort && !requests.any(|amount| is_extended(amount.name()))
}

/// Thousandths of each resource.
type Amounts<'a> = BTreeMap<&'a str, i64>;

fn plus<'a>(mut total: Amounts<'a>, amounts: &'a [Amount]) -> Amounts<'a> {
    for amount in amounts {
        let millis = amount.value().max(0).saturating_mul(if amount.name() == "cpu" { 1 } else { 1000 });
        let sum = total.entry(amount.name()).or_default();
        *sum = sum.saturating_add(millis);
    }
    total
}

/// The peak of the pod's containers, plus overhead. Unlike `Pod::requests` it keeps names with a
/// zero amount, which scoring counts, and ignores `spec.resources`, which the kubelet does not align.
pub fn total(pod: Pod<'_>) -> Amounts<'_> {
    let (mut running, mut peaks) = (Amounts::new(), Vec::new());
    for container in pod.containers() {
        if container.kind() == ContainerKind::Init {
            // An init container runs beside the sidecars that started before it.
            peaks.extend(plus(running.clone(), container.requests()));
        } else {
            running = plus(running, container.requests());
        }
    }
    for (name, peak) in peaks {
        let most = running.entry(name).or_default();
        *most = peak.max(*most);
    }
    plus(running, pod.overhead())
}

/// An amount of one resource.
pub struct Need {
    pub resource: Resource,
    pub millis: i64,
    pub weight: i64,
    /// Whether the amount counts. Otherwise a zone need only list the resource.
    pub is_compared: bool,
    /// Whether it is fine for no zone to list the resource.
    pub is_host_level: bool,
    /// The name to look for in the node's allocatable; `None` for the resources that every node has.
    pub scalar: Option<Box<str>>,
}

pub struct Request {
    pub pod: Vec<Need>,
    pub containers: Vec<(ContainerKind, Vec<Need>)>,
    pub is_exempt: bool,
    /// Whether the pod asks only for unpinned CPU and memory, and ephemeral storage.
    pub is_plain: bool,
}

impl Request {
    pub fn new(pod: Pod, weights: &BTreeMap<String, i32>) -> Self {
        let guaranteed = pod.qos() == Qos::Guaranteed;
        let need = |(name, millis): (&str, i64)| Need {
            resource: Resource::named(name),
            millis,
            weight: weights.get(name).map_or(1, |weight| (*weight).max(1).into()),
            is_compared: guaranteed || !is_affine(name),
            is_host_level: matches!(name, "ephemeral-storage" | "storage") || is_extended(name),
            scalar: (!matches!(name, "cpu" | "memory" | "pods" | "ephemeral-storage")).then(|| name.into()),
        };
        let needs = |amounts: Amounts| Vec::from_iter(amounts.into_iter().map(need));
        let containers =
            pod.containers().iter().map(|each| (each.kind(), needs(plus(Amounts::new(), each.requests()))));
        let whole = needs(total(pod));
        let plain = [Resource::CPU, Resource::MEMORY, Resource::EPHEMERAL_STORAGE];
        Self {
            is_plain: !guaranteed && whole.iter().all(|need| need.millis == 0 || plain.contains(&need.resource)),
            is_exempt: is_exempt(pod),
            containers: containers.collect(),
            pod: whole,
        }
    }
}
