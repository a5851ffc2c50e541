//! A claim's `status.allocation`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::common::{Amount, RawObject, nullable};
use super::node_selector::NodeSelector;
use super::taints::Toleration;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Allocation {
    pub devices: Devices,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<NodeSelector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocation_timestamp: Option<jiff::Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Devices {
    #[serde(deserialize_with = "nullable")]
    pub results: Vec<AllocatedDevice>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub config: Vec<Config>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AllocatedDevice {
    pub request: String,
    pub driver: String,
    pub pool: String,
    pub device: String,
    #[serde(skip_serializing_if = "std::ops::Not::not", deserialize_with = "nullable")]
    pub admin_access: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub binding_conditions: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub binding_failure_conditions: Vec<String>,
    #[serde(rename = "shareID", skip_serializing_if = "Option::is_none")]
    pub share_id: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub consumed_capacity: BTreeMap<String, Amount>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skip_node_operations: Vec<String>,
}

/// Settings for a driver.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(try_from = "RawObject")]
pub struct Config {
    /// `FromClass` or `FromClaim`; empty in a claim's spec.
    pub source: String,
    /// Empty for all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<String>,
    /// All other fields, such as `opaque`. Only the driver knows what they mean.
    #[serde(flatten)]
    pub settings: RawObject,
}

impl TryFrom<RawObject> for Config {
    type Error = serde_json::Error;

    fn try_from(mut fields: RawObject) -> serde_json::Result<Self> {
        Ok(Self { source: fields.take("source")?, requests: fields.take("requests")?, settings: fields })
    }
}

impl Allocation {
    /// The API server may drop or reword the other fields.
    pub fn has_same_devices(&self, other: &Self) -> bool {
        let is_same = |(ours, theirs): (&AllocatedDevice, &AllocatedDevice)| {
            ours.device == theirs.device && ours.pool == theirs.pool && ours.driver == theirs.driver
        };
        self.devices.results.len() == other.devices.results.len()
            && self.devices.results.iter().zip(&other.devices.results).all(is_same)
    }

    pub fn skips_node_operations(&self) -> bool {
        self.devices.results.iter().any(|device| !device.skip_node_operations.is_empty())
    }

    pub fn has_binding_conditions(&self) -> bool {
        self.devices.results.iter().any(|device| !device.binding_conditions.is_empty())
    }
}
