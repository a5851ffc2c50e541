//! The little that is known of an object that cannot be read.

use std::sync::Arc;

use berth_abi::{Kind, OwnedKind};
use berth_devices::api::{CLAIMS, DeviceObject};
use berth_objects::{Metadata, NodeRecord, PodRecord, ScheduledCondition};
use serde::Deserialize;

use crate::action::PodRef;
use crate::text::printable;

const MAX_REASON_BYTES: usize = 512;

#[derive(Clone)]
pub struct Unreadable {
    pub(crate) kind: Arc<OwnedKind>,
    pub(crate) key: String,
    pub(crate) metadata: Metadata,
    pub(crate) role: Role,
    pub(crate) reason: String,
}

/// What the object means for scheduling.
#[derive(Clone)]
pub(crate) enum Role {
    PendingPod {
        pod: PodRef,
        condition: Option<ScheduledCondition>,
    },
    BoundPod {
        pod: PodRef,
        node: String,
    },
    /// The pod has finished, or is being deleted before it was bound.
    IdlePod,
    Node,
    /// A resource claim of which it is known which devices it holds, so that only its own pods need wait.
    Claim(DeviceObject),
    Other,
}

/// Only fields of fixed size and type, so that whatever the API server holds can be read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PodOutline {
    spec: PodSpec,
    status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: String,
    scheduler_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: String,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    reason: String,
    message: String,
}

impl Unreadable {
    fn new(kind: Arc<OwnedKind>, metadata: Metadata, role: Role, reason: &str) -> Self {
        let key = metadata.clone().key(&kind);
        Self { kind, key, metadata, role, reason: printable(reason, MAX_REASON_BYTES) }
    }

    pub(super) fn parse(kind: &Arc<OwnedKind>, json: &str, reason: &str) -> serde_json::Result<Self> {
        let metadata = Metadata::of(json)?;
        let role = match kind.as_kind() {
            Kind::POD => role_of_pod(&metadata, serde_json::from_str(json)?),
            Kind::NODE => Role::Node,
            CLAIMS => DeviceObject::holdings_of_claim(json).map_or(Role::Other, Role::Claim),
            _ => Role::Other,
        };
        Ok(Self::new(Arc::clone(kind), metadata, role, reason))
    }

    pub(super) fn of_node(node: &NodeRecord, reason: &str) -> Self {
        // The kubelet's events, too, give a node's name as its UID.
        let metadata = Metadata { name: node.name().into(), uid: node.name().into(), ..Metadata::default() };
        Self::new(Arc::new(Kind::NODE.into()), metadata, Role::Node, reason)
    }

    pub(super) fn of_pod(record: &PodRecord, reason: &str) -> Self {
        let metadata = Metadata {
            name: record.name().into(),
            namespace: record.namespace().into(),
            uid: record.uid().into(),
            resource_version: record.resource_version.clone(),
            generation: record.generation,
            ..Metadata::default()
        };
        let pod = pod_ref(&metadata, record.scheduler_name());
        let role = match record.node_name() {
            Some(node) => Role::BoundPod { pod, node: node.into() },
            None if record.is_pending() => Role::PendingPod { pod, condition: record.scheduled_condition.clone() },
            None => Role::IdlePod,
        };
        Self::new(Arc::new(Kind::POD.into()), metadata, role, reason)
    }

    pub(super) fn of_object(kind: &Arc<OwnedKind>, key: &str, devices: Option<&DeviceObject>, reason: &str) -> Self {
        let (namespace, name) = key.split_once('/').unwrap_or_default();
        let metadata = Metadata { name: name.into(), namespace: namespace.into(), ..Metadata::default() };
        let claim = devices.filter(|_| kind.as_kind() == CLAIMS);
        Self::new(Arc::clone(kind), metadata, claim.cloned().map_or(Role::Other, Role::Claim), reason)
    }
}

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Metadata { namespace, name, .. } = &self.metadata;
        let separator = if namespace.is_empty() { "" } else { "/" };
        let name = printable(&format!("{namespace}{separator}{name}"), 512);
        write!(f, "Berth cannot read {} {name}: {}", self.kind.kind, self.reason)
    }
}

fn pod_ref(metadata: &Metadata, scheduler: &str) -> PodRef {
    PodRef {
        namespace: metadata.namespace.clone(),
        name: metadata.name.clone(),
        uid: metadata.uid.clone(),
        generation: metadata.generation,
        scheduler: scheduler.into(),
    }
}

fn role_of_pod(metadata: &Metadata, outline: PodOutline) -> Role {
    let pod = pod_ref(metadata, &outline.spec.scheduler_name);
    if matches!(outline.status.phase.as_str(), "Succeeded" | "Failed") {
        return Role::IdlePod;
    }
    if !outline.spec.node_name.is_empty() {
        return Role::BoundPod { pod, node: outline.spec.node_name };
    }
    if metadata.is_being_deleted() {
        return Role::IdlePod;
    }
    let scheduled = outline.status.conditions.into_iter().find(|condition| condition.r#type == "PodScheduled");
    let condition = scheduled.map(|Condition { reason, message, .. }| ScheduledCondition { reason, message });
    Role::PendingPod { pod, condition }
}
