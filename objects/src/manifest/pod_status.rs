//! A pod's `status`. The API server checks little of it, so an odd value must not make the pod unreadable.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::resources::{ResourceList, reported_list, reported_quantity};
use super::time;
use berth_abi::{Phase, Qos, Quantity};

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    phase: Option<String>,
    qos_class: Option<String>,
    pub nominated_node_name: String,
    #[serde(deserialize_with = "time::reported")]
    pub start_time: Option<jiff::Timestamp>,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
    resources: Option<Applied>,
    #[serde(deserialize_with = "reported_list")]
    allocated_resources: ResourceList,
    pub resource_claim_statuses: Vec<super::pod_spec::ClaimName>,
    /// Kubernetes 1.36 and 1.37.
    node_allocatable_resource_claim_statuses: Option<Vec<ClaimStatus>>,
    /// Kubernetes 1.38.
    extra_node_allocatable_resources: Option<Vec<ExtraResources>>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    #[serde(deserialize_with = "time::reported")]
    pub last_transition_time: Option<jiff::Timestamp>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    state: Option<ContainerState>,
    resources: Option<Applied>,
    #[serde(deserialize_with = "reported_list")]
    allocated_resources: ResourceList,
}

#[derive(Deserialize)]
struct ContainerState {
    running: Option<IgnoredAny>,
}

/// What the kubelet has applied to a container or a pod.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Applied {
    #[serde(deserialize_with = "reported_list")]
    requests: ResourceList,
}

/// What a resource claim takes of the node's own resources, such as CPU.
#[derive(Deserialize, Default)]
#[serde(default)]
struct ClaimStatus {
    containers: Vec<IgnoredAny>,
    /// Kubernetes 1.37 replaces this field with the next two.
    #[serde(deserialize_with = "reported_list")]
    resources: ResourceList,
    mapping: Vec<ClaimMapping>,
    overhead: Vec<ClaimOverhead>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct ClaimMapping {
    name: String,
    #[serde(deserialize_with = "reported_quantity")]
    quantity: Quantity,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct ClaimOverhead {
    name: String,
    #[serde(deserialize_with = "reported_quantity")]
    per_pod: Quantity,
    #[serde(deserialize_with = "reported_quantity")]
    per_container: Quantity,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct ExtraResources {
    /// Empty in the entry for the whole pod, which covers the others.
    container_name: String,
    #[serde(deserialize_with = "reported_list")]
    requests: ResourceList,
}

/// The larger of what the kubelet has allocated and what it has applied.
fn held(allocated: &ResourceList, applied: Option<&Applied>) -> ResourceList {
    let mut held = allocated.clone();
    if let Some(applied) = applied {
        held.raise_all(&applied.requests);
    }
    held
}

impl ContainerStatus {
    pub fn is_running(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state.running.is_some())
    }

    /// The requests that the kubelet has admitted, if it reports any.
    pub fn allocated(&self) -> Option<&ResourceList> {
        Some(&self.allocated_resources).filter(|list| list.iter().next().is_some())
    }

    /// The requests that the container runs with, if the kubelet reports any.
    pub fn applied(&self) -> Option<&ResourceList> {
        Some(&self.resources.as_ref()?.requests).filter(|list| list.iter().next().is_some())
    }

    /// What the kubelet holds for the container.
    pub fn held(&self) -> ResourceList {
        held(&self.allocated_resources, self.resources.as_ref())
    }
}

impl PodStatus {
    pub fn phase(&self) -> Phase {
        match self.phase.as_deref() {
            None | Some("" | "Pending") => Phase::Pending,
            Some("Running") => Phase::Running,
            Some("Succeeded") => Phase::Succeeded,
            Some("Failed") => Phase::Failed,
            Some(_) => Phase::Unknown,
        }
    }

    pub fn qos(&self) -> Option<Qos> {
        match self.qos_class.as_deref()? {
            "BestEffort" => Some(Qos::BestEffort),
            "Burstable" => Some(Qos::Burstable),
            "Guaranteed" => Some(Qos::Guaranteed),
            _ => None,
        }
    }

    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == name)
    }

    /// Whether the kubelet has refused for good to give the pod what its spec now asks.
    pub fn is_resize_infeasible(&self) -> bool {
        self.condition("PodResizePending").is_some_and(|condition| condition.reason == "Infeasible")
    }

    pub fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.container_statuses.iter().chain(&self.init_container_statuses)
    }

    /// What the kubelet holds for the whole pod, overhead included. Before Kubernetes 1.35 it is empty.
    pub fn held(&self) -> ResourceList {
        held(&self.allocated_resources, self.resources.as_ref())
    }

    /// What the pod's resource claims take of the node's own resources.
    pub fn claimed(&self) -> ResourceList {
        let mut total = ResourceList::default();
        for claim in self.node_allocatable_resource_claim_statuses.iter().flatten() {
            total.add_all(&claim.resources);
            for mapping in &claim.mapping {
                total.add(&mapping.name, mapping.quantity);
            }
            for overhead in &claim.overhead {
                total.add(&overhead.name, overhead.per_pod + overhead.per_container.times(claim.containers.len()));
            }
        }
        for extra in self.extra_node_allocatable_resources.iter().flatten() {
            if extra.container_name.is_empty() {
                total.add_all(&extra.requests);
            }
        }
        total
    }
}
