//! ResourceClaim.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_objects::{Deep, Metadata, OwnerReference, parse};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::allocation::{AllocatedDevice, Allocation, Config};
use super::class::Selector;
use super::common::qualify;
use super::common::{Amount, is_pod_group, nullable};
use super::taints::Toleration;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Claim {
    metadata: Metadata<Deep>,
    spec: Spec,
    status: Status,
    /// An update sends the whole object back, with the fields that Berth does not know.
    #[serde(skip)]
    json: Arc<str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    devices: ClaimSpec,
}

/// A claim's `spec.devices`. Its serialized form has all that decides which devices will do.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ClaimSpec {
    #[serde(deserialize_with = "nullable")]
    pub requests: Vec<Request>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub constraints: Vec<Constraint>,
    #[serde(skip_serializing)]
    pub config: Vec<Config>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exactly: Option<Wish>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub first_available: Vec<Wish>,
}

/// A request's `exactly`, or one of its `firstAvailable`.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Wish {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub device_class_name: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub selectors: Vec<Selector>,
    pub allocation_mode: Mode,
    /// Zero stands for the default, one.
    pub count: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not", deserialize_with = "nullable")]
    pub admin_access: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<CapacityRequests>,
    /// Kubernetes 1.37. A request that has any is refused.
    #[serde(skip_serializing, deserialize_with = "nullable")]
    pub derived_attributes: Vec<serde::de::IgnoredAny>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
pub enum Mode {
    #[default]
    #[serde(alias = "")]
    ExactCount,
    All,
    #[serde(other)]
    Unknown,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct CapacityRequests {
    requests: BTreeMap<String, Amount>,
}

impl Wish {
    pub fn capacity_requests(&self) -> &BTreeMap<String, Amount> {
        static NONE: BTreeMap<String, Amount> = BTreeMap::new();
        self.capacity.as_ref().map_or(&NONE, |capacity| &capacity.requests)
    }

    /// What the wish asks of one of a driver's capacities. Either name may leave out the driver's domain.
    pub fn requests_for(&self, capacity: &str, driver: &str) -> impl Iterator<Item = Amount> {
        let is_meant = move |name: &str| qualify(name, driver) == qualify(capacity, driver);
        self.capacity_requests().iter().filter(move |(name, _)| is_meant(name)).map(|(_, amount)| *amount)
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Constraint {
    /// Empty for all.
    pub requests: Vec<String>,
    pub match_attribute: Option<String>,
    pub distinct_attribute: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    allocation: Option<Arc<Allocation>>,
    reserved_for: Vec<Consumer>,
    devices: Vec<DeviceStatus>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Consumer {
    pub resource: String,
    pub name: String,
    pub uid: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeviceStatus {
    driver: String,
    pool: String,
    device: String,
    #[serde(deserialize_with = "nullable")]
    conditions: Vec<Condition>,
    data: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
}

/// Whether the drivers have prepared the devices that have binding conditions.
pub enum Readiness {
    Ready,
    Waiting,
    Failed(String),
}

impl Claim {
    pub fn parse(json: &str) -> anyhow::Result<Self> {
        let claim: Self = parse(json)?;
        Ok(Self { json: json.into(), ..claim })
    }

    /// For a trial. Its JSON still has the status, so it must never be written.
    pub(crate) fn without_status(&self) -> anyhow::Result<Self> {
        Ok(Self { status: Status::default(), ..Self::parse(&self.json)? })
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn metadata(&self) -> &Metadata<Deep> {
        &self.metadata
    }

    pub fn uid(&self) -> &str {
        &self.metadata.uid
    }

    /// The `resourceVersion`, which grows with each write; 0 if the claim has none.
    pub fn version(&self) -> u64 {
        self.metadata.resource_version.parse().unwrap_or(0)
    }

    pub fn spec(&self) -> &ClaimSpec {
        &self.spec.devices
    }

    pub fn allocation(&self) -> Option<&Arc<Allocation>> {
        self.status.allocation.as_ref()
    }

    /// Whether the status holds JSON of a driver's own.
    pub fn has_opaque_status(&self) -> bool {
        let has_config = self.allocation().is_some_and(|allocation| !allocation.devices.config.is_empty());
        has_config || self.status.devices.iter().any(|device| device.data.is_some())
    }

    pub fn reserved_for(&self) -> &[Consumer] {
        &self.status.reserved_for
    }

    pub fn is_reserved_for(&self, pod_uid: &str) -> bool {
        self.reserved_for().iter().any(|consumer| consumer.uid == pod_uid)
    }

    pub fn is_owned_by(&self, pod_uid: &str) -> bool {
        self.metadata.controller().is_some_and(|owner| owner.uid == pod_uid)
    }

    /// By name, because a pod does not know its PodGroup's UID.
    pub fn is_owned_by_pod_group(&self, name: &str) -> bool {
        let is_pod_group = |owner: &&OwnerReference| is_pod_group(&owner.api_version, &owner.kind);
        self.metadata.controller().filter(is_pod_group).is_some_and(|owner| owner.name == name)
    }

    pub fn is_being_deleted(&self) -> bool {
        self.metadata.is_being_deleted()
    }

    fn true_condition(&self, device: &AllocatedDevice, condition: &str) -> Option<&Condition> {
        let is_of_device =
            |it: &&DeviceStatus| it.device == device.device && it.pool == device.pool && it.driver == device.driver;
        let mut conditions = self.status.devices.iter().filter(is_of_device).flat_map(|status| &status.conditions);
        conditions.find(|it| it.r#type == condition && it.status == "True")
    }

    pub fn readiness(&self) -> Readiness {
        let Some(allocation) = self.allocation() else { return Readiness::Waiting };
        let mut readiness = Readiness::Ready;
        for device in allocation.devices.results.iter().filter(|device| !device.binding_conditions.is_empty()) {
            let failure = device.binding_failure_conditions.iter().find_map(|it| self.true_condition(device, it));
            if let Some(Condition { reason, message, .. }) = failure {
                let name = &self.metadata.name;
                return Readiness::Failed(format!("claim {name} binding failed: reason={reason}, message={message:?}"));
            }
            if !device.binding_conditions.iter().all(|it| self.true_condition(device, it).is_some()) {
                readiness = Readiness::Waiting;
            }
        }
        readiness
    }
}

impl Request {
    pub fn first_choice(&self) -> Option<&Wish> {
        self.exactly.as_ref().or(self.first_available.first())
    }

    /// Whether only the allocation tells how many devices of which class the request gets.
    pub fn is_open(&self) -> bool {
        self.exactly.as_ref().is_none_or(|wish| wish.allocation_mode != Mode::ExactCount)
    }
}
