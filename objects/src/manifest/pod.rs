//! A pod's record.

use serde::Deserialize;

use super::document::Document;
use super::json::{InvalidManifest, parse, require_name};
use super::pod_spec::{ClaimName, PodSpec};
use super::pod_status::PodStatus;
use super::requests::Requests;
use super::time::millis;
use super::tolerations::Toleration;
use super::{features, volumes};
use crate::metadata::{Deep, Metadata};
use berth_abi::raw::detail::{PodDetailData, ResourceClaimData};

/// A pod, parsed and ready for a snapshot.
#[derive(Clone, Debug)]
pub struct PodRecord {
    detail: PodDetailData,
    placed_at: i64,
    pub resource_version: String,
    /// `metadata.generation`, or 0 if the manifest has none.
    pub generation: i64,
    /// Why Berth cannot judge where this pod may go, naming the field. Such a pod must stay pending.
    pub unsupported: Option<String>,
    pub nominated_node: Option<String>,
    pub scheduled_condition: Option<ScheduledCondition>,
    /// Whether a scheduler has marked the pod as a victim.
    pub preempted: bool,
    pub is_ready: bool,
    /// How long the pod has to stop, if it is being deleted.
    pub grace_seconds: i64,
    /// When that time ends.
    pub deletion_time: Option<i64>,
    /// The whole object, for the caller to set if a plugin declares pods.
    pub document: Option<Document>,
    /// The encoded object, for the caller to set if a plugin of the protobuf ABI is loaded.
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
    metadata: Metadata<Deep>,
    spec: PodSpec,
    status: PodStatus,
}

fn detail(mut metadata: Metadata<Deep>, mut spec: PodSpec, status: &PodStatus) -> PodDetailData {
    if metadata.namespace.is_empty() {
        metadata.namespace = "default".into();
    }
    // Plugins name pods by UID, and a manifest on disk has none.
    if metadata.uid.is_empty() {
        metadata.uid = format!("{}/{}", metadata.namespace, metadata.name);
    }
    spec.default_container_requests();
    let requests = Requests::of(&spec, status);
    let mut annotations = metadata.take_annotations();
    features::record_required(&spec, &mut annotations);
    PodDetailData {
        requests: requests.total.standard_amounts(),
        non_zero_requests: requests.non_zero,
        scoring_requests: requests.scoring,
        scalar_requests: requests.total.scalar_amounts(),
        overhead: spec.overhead.amounts(),
        scheduling_group: spec.scheduling_group_name(),
        active_deadline_seconds: spec.active_deadline_seconds.unwrap_or(0),
        containers: spec.container_data(),
        host_ports: spec.host_ports(),
        claims: volumes::claims(&metadata.name, &spec.volumes),
        disks: volumes::disks(&spec.volumes),
        volume_images: volumes::images(&spec.volumes),
        resource_claims: !spec.resource_claims.is_empty(),
        claim_references: spec.resource_claims.iter().filter_map(|claim| claim_reference(claim, status)).collect(),
        tolerations: spec.tolerations.into_iter().map(Toleration::into_data).collect(),
        node_selector: spec.node_selector.into(),
        required_node_affinity: spec.affinity.take_required_node_terms(),
        preferred_node_affinity: spec.affinity.take_preferred_node_terms(),
        affinity_terms: spec.affinity.into_pod_terms(&metadata.namespace, &metadata.labels),
        spread_constraints: Vec::from_iter(
            spec.topology_spread_constraints.into_iter().map(|constraint| constraint.into_data(&metadata.labels)),
        ),
        scheduling_gates: spec.scheduling_gates.into_iter().map(|gate| gate.name).collect(),
        scheduler_name: spec.scheduler_name.unwrap_or_else(|| "default-scheduler".into()),
        node_name: spec.node_name,
        priority: spec.priority,
        may_preempt: spec.preemption_policy != "Never",
        owner: metadata.take_controller(),
        name: metadata.name,
        namespace: metadata.namespace,
        uid: metadata.uid,
        labels: metadata.labels.into(),
        annotations: annotations.into(),
        created_at: millis(metadata.creation_timestamp),
        terminating: metadata.deletion_timestamp.is_some(),
        started_at: millis(status.start_time),
        qos: status.qos().unwrap_or(requests.qos),
        phase: status.phase(),
    }
}

/// `None` if the controller has said that the template needs no claim.
fn claim_reference(claim: &ClaimName, status: &PodStatus) -> Option<ResourceClaimData> {
    let generated = status.resource_claim_statuses.iter().find(|generated| generated.name == claim.name);
    let claim_name = match (&claim.resource_claim_name, generated) {
        (Some(name), _) => name.clone(),
        (None, Some(generated)) => generated.resource_claim_name.clone()?,
        (None, None) => String::new(),
    };
    Some(ResourceClaimData { name: claim.name.clone(), claim_name, is_generated: claim.resource_claim_name.is_none() })
}

fn bound_at(status: &PodStatus) -> Option<jiff::Timestamp> {
    status.condition("PodScheduled").filter(|condition| condition.status == "True")?.last_transition_time
}

fn scheduled_condition(status: &PodStatus) -> Option<ScheduledCondition> {
    let condition = status.condition("PodScheduled").filter(|condition| condition.status == "False")?;
    Some(ScheduledCondition { reason: condition.reason.clone(), message: condition.message.clone() })
}

fn is_preempted(status: &PodStatus) -> bool {
    let disruption = status.condition("DisruptionTarget");
    disruption.is_some_and(|condition| condition.status == "True" && condition.reason == "PreemptionByScheduler")
}

impl PodRecord {
    /// Reads a Pod's JSON. The API server's defaults that bear on scheduling are applied if they
    /// have not been; its admission plugins are not.
    pub fn parse(json: &str) -> Result<Self, InvalidManifest> {
        let Manifest { mut metadata, spec, status } = parse(json)?;
        require_name(&metadata.name)?;
        Ok(Self {
            placed_at: millis(bound_at(&status).or(status.start_time).or(metadata.creation_timestamp)),
            resource_version: std::mem::take(&mut metadata.resource_version),
            generation: metadata.generation,
            grace_seconds: metadata.deletion_grace_period_seconds.unwrap_or(0),
            deletion_time: metadata
                .deletion_timestamp
                .as_ref()
                .and_then(|time| time.as_str()?.parse().ok())
                .map(jiff::Timestamp::as_millisecond),
            unsupported: features::unsupported(&spec),
            detail: detail(metadata, spec, &status),
            scheduled_condition: scheduled_condition(&status),
            preempted: is_preempted(&status),
            is_ready: status.condition("Ready").is_some_and(|condition| condition.status == "True"),
            nominated_node: Some(status.nominated_node_name).filter(|name| !name.is_empty()),
            document: None,
            protobuf: None,
        })
    }

    pub fn detail(&self) -> &PodDetailData {
        &self.detail
    }

    /// When the pod was bound, as far as its manifest tells.
    pub fn placed_at(&self) -> i64 {
        self.placed_at
    }

    /// The pod's name.
    pub fn name(&self) -> &str {
        &self.detail.name
    }

    /// The pod's namespace.
    pub fn namespace(&self) -> &str {
        &self.detail.namespace
    }

    /// The pod's UID, or `namespace/name` if the manifest has none.
    pub fn uid(&self) -> &str {
        &self.detail.uid
    }

    /// When the pod was created; 0 if the manifest does not say.
    pub fn created_at(&self) -> i64 {
        self.detail.created_at
    }

    /// `spec.priority`.
    pub fn priority(&self) -> i32 {
        self.detail.priority
    }

    /// Replaces `spec.priority`, and whether `spec.preemptionPolicy` lets the pod evict others.
    pub fn set_priority(&mut self, priority: i32, may_preempt: bool) {
        self.detail.priority = priority;
        self.detail.may_preempt = may_preempt;
    }

    /// Makes the pod take of a node what the other pod does.
    pub fn copy_requests(&mut self, other: &Self) {
        self.detail.requests = other.detail.requests;
        self.detail.non_zero_requests = other.detail.non_zero_requests;
        self.detail.scoring_requests = other.detail.scoring_requests;
        self.detail.scalar_requests.clone_from(&other.detail.scalar_requests);
    }

    /// The pod as other pods' affinity and spread see it, with no requests, ports, volumes or devices.
    pub fn without_needs(&self) -> Self {
        let detail = PodDetailData {
            requests: [0; 3],
            scalar_requests: Vec::new(),
            host_ports: Vec::new(),
            claims: Vec::new(),
            disks: Vec::new(),
            resource_claims: false,
            claim_references: Vec::new(),
            ..self.detail.clone()
        };
        Self { detail, ..self.clone() }
    }

    /// `spec.schedulerName`.
    pub fn scheduler_name(&self) -> &str {
        &self.detail.scheduler_name
    }

    /// `spec.nodeName`.
    pub fn node_name(&self) -> Option<&str> {
        Some(self.detail.node_name.as_str()).filter(|name| !name.is_empty())
    }

    /// Puts the pod on another node, or with `None` makes it as it was before it had one.
    pub fn set_node(&mut self, node: Option<&str>) {
        self.detail.node_name = node.unwrap_or_default().into();
        if node.is_none() {
            self.detail.phase = berth_abi::Phase::Pending;
            self.detail.started_at = 0;
        }
    }

    /// A pod like this one that has no node yet. `claim_for` gives the name of each claim that it does not share.
    pub fn replacement(&self, claim_for: impl Fn(&str) -> Option<String>) -> Self {
        let mut replacement = Self { deletion_time: None, ..self.clone() };
        replacement.set_node(None);
        let detail = &mut replacement.detail;
        detail.uid += "/replacement";
        detail.terminating = false;
        for reference in &mut detail.claim_references {
            if let Some(name) = claim_for(&reference.claim_name) {
                reference.claim_name = name;
                reference.is_generated = false;
            }
        }
        replacement
    }

    /// Whether the pod waits for a scheduler: it has no node, has not finished and is not being deleted.
    pub fn is_pending(&self) -> bool {
        self.node_name().is_none() && !self.detail.phase.is_finished() && !self.detail.terminating
    }

    /// The newest time that the manifest mentions; 0 if it mentions none.
    pub fn latest_time(&self) -> i64 {
        self.placed_at.max(self.detail.created_at).max(self.detail.started_at)
    }
}
