//! A pod's `spec`, as far as it bears on placement.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::affinity::Affinity;
use super::resources::{Requirements, ResourceList};
use super::spread::SpreadConstraint;
use super::tolerations::Toleration;
use super::volumes::Volume;
use crate::metadata::StringMap;
use berth_abi::ContainerKind;
use berth_abi::raw::detail::{ContainerData, HostPortData};

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: String,
    pub scheduler_name: Option<String>,
    pub priority: i32,
    pub preemption_policy: String,
    pub host_network: bool,
    pub host_users: Option<bool>,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    pub ephemeral_containers: Option<Vec<Container>>,
    pub resources: Requirements,
    pub overhead: ResourceList,
    pub node_selector: StringMap,
    pub affinity: Affinity,
    pub tolerations: Vec<Toleration>,
    pub topology_spread_constraints: Vec<SpreadConstraint>,
    pub volumes: Vec<Volume>,
    pub scheduling_gates: Vec<SchedulingGate>,
    pub resource_claims: Vec<ClaimName>,
    pub active_deadline_seconds: Option<u32>,
    pub scheduling_group: Option<SchedulingGroup>,
    /// What Kubernetes 1.35 has in place of `schedulingGroup`.
    pub workload_ref: Option<WorkloadRef>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct SchedulingGroup {
    pod_group_name: String,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadRef {
    name: String,
    pod_group: String,
    pod_group_replica_key: String,
}

/// An entry of `spec.resourceClaims`, or of `status.resourceClaimStatuses`.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimName {
    pub name: String,
    pub resource_claim_name: Option<String>,
}

#[derive(Deserialize)]
pub struct SchedulingGate {
    pub name: String,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    image: String,
    restart_policy: String,
    pub restart_policy_rules: Option<Vec<RestartRule>>,
    pub resources: Requirements,
    ports: Vec<Port>,
    pub volume_mounts: Option<Vec<VolumeMount>>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    container_port: i32,
    host_port: i32,
    #[serde(rename = "hostIP")]
    host_ip: String,
    protocol: String,
}

#[derive(Deserialize)]
pub struct RestartRule {
    pub action: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VolumeMount {
    pub bind_mount_options: Option<Vec<IgnoredAny>>,
}

fn or_default(text: &str, default: &str) -> String {
    if text.is_empty() { default.into() } else { text.into() }
}

impl PodSpec {
    /// Init containers, then app containers.
    pub fn containers(&self) -> impl Iterator<Item = (ContainerKind, &Container)> {
        let init = self.init_containers.iter().map(|container| match container.restart_policy.as_str() {
            "Always" => (ContainerKind::Sidecar, container),
            _ => (ContainerKind::Init, container),
        });
        init.chain(self.containers.iter().map(|container| (ContainerKind::App, container)))
    }

    /// Empty if the pod is in no group.
    pub fn scheduling_group_name(&self) -> String {
        match (&self.scheduling_group, &self.workload_ref) {
            (Some(group), _) => group.pod_group_name.clone(),
            (None, Some(it)) => format!("{}/{}/{}", it.name, it.pod_group, it.pod_group_replica_key),
            (None, None) => String::new(),
        }
    }

    pub fn default_container_requests(&mut self) {
        for container in self.init_containers.iter_mut().chain(&mut self.containers) {
            container.resources.default_requests();
        }
    }

    pub fn container_data(&self) -> Vec<ContainerData> {
        let data = self.containers().map(|(kind, container)| ContainerData {
            name: container.name.clone(),
            image: container.image.clone(),
            requests: container.resources.requests.amounts(),
            limits: container.resources.limits.amounts(),
            kind,
        });
        data.collect()
    }

    /// The host ports of the containers that keep running.
    pub fn host_ports(&self) -> Vec<HostPortData> {
        let running = self.containers().filter(|(kind, _)| *kind != ContainerKind::Init);
        let mut host_ports = Vec::new();
        for port in running.flat_map(|(_, container)| &container.ports) {
            let number = if self.host_network && port.host_port == 0 { port.container_port } else { port.host_port };
            if number > 0 {
                let ip = or_default(&port.host_ip, "0.0.0.0");
                let protocol = or_default(&port.protocol, "TCP");
                host_ports.push(HostPortData { ip, protocol, port: number });
            }
        }
        host_ports
    }
}
