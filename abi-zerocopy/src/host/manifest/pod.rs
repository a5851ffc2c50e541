use serde::Deserialize;
use serde::de::IgnoredAny;

use super::placement::{Affinity, Spread, Toleration};
use super::requests::{self, COMPUTE, Requirements};
use super::{
    Document, InvalidManifest, Metadata, ResourceList, Strings, amount, amounts, labels, limit, millis, parse,
    scalar_amounts, standard_amounts,
};
use crate::detail::{ClaimData, ContainerData, DiskData, HostPortData, PodDetailData};
use crate::{ContainerKind, Phase, Qos};

/// A pod, parsed and ready for a snapshot.
#[derive(Clone, Debug)]
pub struct PodRecord {
    pub(in crate::host) detail: PodDetailData,
    pub(in crate::host) placed_at: i64,
    pub resource_version: String,
    /// `metadata.generation`, or 0 if the manifest has none.
    pub generation: i64,
    /// Why Berth cannot judge where this pod may go, naming the field. Such a pod must stay pending.
    pub unsupported: Option<String>,
    pub nominated_node: Option<String>,
    pub scheduled_condition: Option<ScheduledCondition>,
    /// Whether a scheduler has marked it as a victim.
    pub preempted: bool,
    /// Set it if a plugin declares pods.
    pub document: Option<Document>,
    /// Set it if a plugin of the protobuf ABI is loaded.
    pub protobuf: Option<Vec<u8>>,
}

/// A pod's `PodScheduled` condition, while it is false.
#[derive(Clone, Debug, PartialEq)]
pub struct ScheduledCondition {
    pub reason: String,
    pub message: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Manifest {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    scheduler_name: Option<String>,
    priority: i32,
    preemption_policy: String,
    host_network: bool,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    resources: Requirements,
    overhead: ResourceList,
    node_selector: Strings,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
    topology_spread_constraints: Vec<Spread>,
    volumes: Vec<Volume>,
    scheduling_gates: Vec<Named>,
    resource_claims: Vec<IgnoredAny>,
    scheduling_group: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    image: String,
    restart_policy: String,
    resources: Requirements,
    ports: Vec<Port>,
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

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    persistent_volume_claim: Option<Box<Source>>,
    ephemeral: Option<IgnoredAny>,
    gce_persistent_disk: Option<Box<Source>>,
    aws_elastic_block_store: Option<Box<Source>>,
    azure_disk: Option<Box<Source>>,
    cinder: Option<Box<Source>>,
    portworx_volume: Option<Box<Source>>,
    vsphere_volume: Option<Box<Source>>,
    iscsi: Option<Box<Source>>,
    rbd: Option<Box<Source>>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    #[serde(rename = "claimName", alias = "pdName", alias = "volumeID", alias = "diskURI")]
    #[serde(alias = "volumePath", alias = "iqn", alias = "image")]
    id: String,
    read_only: bool,
    monitors: Option<Vec<String>>,
    pool: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Option<Phase>,
    qos_class: Option<Qos>,
    nominated_node_name: String,
    start_time: Option<jiff::Timestamp>,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    last_transition_time: Option<jiff::Timestamp>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    resources: Option<Requirements>,
    allocated_resources: ResourceList,
}

impl Status {
    fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == name)
    }

    /// During a resize, a container holds the larger of its old and new amounts.
    fn held_by(&self, kind: ContainerKind, container: &Container) -> ResourceList {
        let mut held = container.resources.requests.clone();
        let mut statuses = self.container_statuses.iter().chain(&self.init_container_statuses);
        if kind != ContainerKind::Init
            && let Some(status) = statuses.find(|status| status.name == container.name)
            && let Some(actual) = &status.resources
        {
            if self.condition("PodResizePending").is_some_and(|condition| condition.reason == "Infeasible") {
                held.clear();
            }
            requests::raise(&mut held, &actual.requests);
            requests::raise(&mut held, &status.allocated_resources);
        }
        held
    }
}

fn or(text: &str, default: &str) -> String {
    if text.is_empty() { default } else { text }.into()
}

fn host_ports(containers: &[(ContainerKind, Container)], host_network: bool) -> Vec<HostPortData> {
    let running = containers.iter().filter(|(kind, _)| *kind != ContainerKind::Init);
    let ports = running.flat_map(|(_, container)| &container.ports).filter_map(|each| {
        let port = if host_network && each.host_port == 0 { each.container_port } else { each.host_port };
        (port > 0).then(|| HostPortData { ip: or(&each.host_ip, "0.0.0.0"), protocol: or(&each.protocol, "TCP"), port })
    });
    ports.collect()
}

fn volumes(pod: &str, volumes: Vec<Volume>) -> (Vec<ClaimData>, Vec<DiskData>) {
    let (mut claims, mut disks) = (Vec::new(), Vec::new());
    for volume in volumes {
        claims.extend(volume.persistent_volume_claim.map(|claim| ClaimData { name: claim.id, is_ephemeral: false }));
        claims
            .extend(volume.ephemeral.map(|_| ClaimData { name: format!("{pod}-{}", volume.name), is_ephemeral: true }));
        for (source, disk) in [
            ("gcePersistentDisk", volume.gce_persistent_disk),
            ("awsElasticBlockStore", volume.aws_elastic_block_store),
            ("azureDisk", volume.azure_disk),
            ("cinder", volume.cinder),
            ("portworxVolume", volume.portworx_volume),
            ("vsphereVolume", volume.vsphere_volume),
            ("iscsi", volume.iscsi),
            ("rbd", volume.rbd),
        ] {
            let Some(Source { id, read_only, monitors, pool }) = disk.map(|disk| *disk) else { continue };
            let pool = pool.as_deref().unwrap_or("rbd");
            let ids = match monitors {
                Some(monitors) => monitors.iter().map(|monitor| format!("{monitor}/{pool}/{id}")).collect(),
                None => vec![id],
            };
            disks.extend(ids.into_iter().map(|id| DiskData { source: source.into(), id, is_read_only: read_only }));
        }
    }
    (claims, disks)
}

impl PodRecord {
    /// Reads a Pod's JSON. The API server's defaults that bear on scheduling are applied if they
    /// have not been; its admission plugins are not.
    pub fn parse(json: &str) -> Result<Self, InvalidManifest> {
        let Manifest { mut metadata, mut spec, status } = parse(json)?;
        metadata.check()?;
        let unsupported = spec.scheduling_group.map(|_| "Berth does not support spec.schedulingGroup".to_owned());
        let namespace = or(&metadata.namespace, "default");
        let init_kind =
            |it: &Container| if it.restart_policy == "Always" { ContainerKind::Sidecar } else { ContainerKind::Init };
        let init = spec.init_containers.into_iter().map(|container| (init_kind(&container), container));
        let mut containers: Vec<_> =
            init.chain(spec.containers.into_iter().map(|it| (ContainerKind::App, it))).collect();
        limit("spec.containers", containers.len())?;
        containers.iter_mut().for_each(|(_, container)| container.resources.default_requests());

        let held: Vec<_> =
            containers.iter().map(|(kind, container)| (*kind, status.held_by(*kind, container))).collect();
        let of_containers = requests::of_containers(&held, &[]);
        let pod_level = &mut spec.resources;
        if !pod_level.limits.is_empty() {
            for name in COMPUTE {
                if let Some(total) = of_containers.get(name) {
                    pod_level.requests.entry(name.into()).or_insert(*total);
                }
            }
            pod_level.default_requests();
        }
        let has_pod_level = pod_level.requests.keys().any(|name| requests::is_pod_level(name));
        let total = requests::of_pod(of_containers, &pod_level.requests, &spec.overhead);
        let non_zero = |defaulted: &[&str]| {
            let total =
                requests::of_pod(requests::of_containers(&held, defaulted), &pod_level.requests, &spec.overhead);
            COMPUTE.map(|name| amount(&total, name))
        };
        let scoring_requests = non_zero(&COMPUTE);
        let (non_zero_requests, qos) = if has_pod_level {
            let missing: Vec<_> = COMPUTE.into_iter().filter(|name| !total.contains_key(*name)).collect();
            (non_zero(&missing), requests::qos([&*pod_level].into_iter()))
        } else {
            (scoring_requests, requests::qos(containers.iter().map(|(_, container)| &container.resources)))
        };

        let (claims, disks) = volumes(&metadata.name, spec.volumes);
        limit("spec.volumes", claims.len())?;
        let required_node_affinity = spec.affinity.take_required_node_terms();
        let preferred_node_affinity = spec.affinity.take_preferred_node_terms();
        let affinity_terms = spec.affinity.into_pod_terms(&namespace, &metadata.labels);
        let requirements = affinity_terms.iter().flat_map(|term| &term.selector).flat_map(|it| it.requirements());
        limit("spec.affinity", affinity_terms.len() + requirements.map(|it| it.values.len()).sum::<usize>())?;

        let scheduled = status.condition("PodScheduled");
        let bound_at = scheduled.filter(|it| it.status == "True").and_then(|it| it.last_transition_time);
        let spread = spec.topology_spread_constraints.into_iter();
        let detail = PodDetailData {
            requests: standard_amounts(&total),
            non_zero_requests,
            scoring_requests,
            created_at: millis(metadata.creation_timestamp),
            started_at: millis(status.start_time),
            scalar_requests: scalar_amounts(&total),
            overhead: amounts(&spec.overhead),
            scheduler_name: spec.scheduler_name.unwrap_or_else(|| "default-scheduler".into()),
            host_ports: host_ports(&containers, spec.host_network),
            containers: Vec::from_iter(containers.into_iter().map(
                |(kind, Container { name, image, resources, .. })| ContainerData {
                    name,
                    image,
                    requests: amounts(&resources.requests),
                    limits: amounts(&resources.limits),
                    kind,
                },
            )),
            tolerations: spec.tolerations.into_iter().filter_map(Toleration::into_data).collect(),
            node_selector: labels(spec.node_selector),
            required_node_affinity,
            preferred_node_affinity,
            affinity_terms,
            spread_constraints: spread.map(|constraint| constraint.into_data(&metadata.labels)).collect(),
            claims,
            disks,
            scheduling_gates: spec.scheduling_gates.into_iter().map(|gate| gate.name).collect(),
            owner: metadata.take_controller(),
            annotations: metadata.take_annotations(),
            labels: labels(metadata.labels),
            // Plugins name pods by UID, and a manifest on disk has none.
            uid: if metadata.uid.is_empty() { format!("{namespace}/{}", metadata.name) } else { metadata.uid },
            name: metadata.name,
            namespace,
            node_name: spec.node_name,
            priority: spec.priority,
            qos: status.qos_class.unwrap_or(qos),
            phase: status.phase.unwrap_or(Phase::Pending),
            terminating: metadata.deletion_timestamp.is_some(),
            may_preempt: spec.preemption_policy != "Never",
            resource_claims: !spec.resource_claims.is_empty(),
        };
        let disruption = status.condition("DisruptionTarget");
        Ok(Self {
            detail,
            placed_at: millis(bound_at.or(status.start_time).or(metadata.creation_timestamp)),
            resource_version: metadata.resource_version,
            generation: metadata.generation,
            unsupported,
            scheduled_condition: scheduled
                .filter(|it| it.status == "False")
                .map(|it| ScheduledCondition { reason: it.reason.clone(), message: it.message.clone() }),
            preempted: disruption.is_some_and(|it| it.status == "True" && it.reason == "PreemptionByScheduler"),
            nominated_node: Some(status.nominated_node_name).filter(|name| !name.is_empty()),
            document: None,
            protobuf: None,
        })
    }

    /// The pod's name.
    pub fn name(&self) -> &str {
        &self.detail.name
    }

    /// Its namespace.
    pub fn namespace(&self) -> &str {
        &self.detail.namespace
    }

    /// Its UID, or `namespace/name` if the manifest has none.
    pub fn uid(&self) -> &str {
        &self.detail.uid
    }

    /// `spec.schedulerName`.
    pub fn scheduler_name(&self) -> &str {
        &self.detail.scheduler_name
    }

    /// `spec.nodeName`.
    pub fn node_name(&self) -> Option<&str> {
        Some(self.detail.node_name.as_str()).filter(|name| !name.is_empty())
    }

    /// Whether it waits for a scheduler: it has no node, has not finished and is not being deleted.
    pub fn is_pending(&self) -> bool {
        self.node_name().is_none() && !self.detail.phase.is_finished() && !self.detail.terminating
    }

    /// The newest time that the manifest mentions; 0 if it mentions none.
    pub fn latest_time(&self) -> i64 {
        self.placed_at.max(self.detail.created_at).max(self.detail.started_at)
    }
}
