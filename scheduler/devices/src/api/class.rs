//! DeviceClass.

use serde::{Deserialize, Serialize};

use super::common::RawObject;

/// A DeviceClass's `spec`.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Class {
    pub selectors: Vec<Selector>,
    /// For the driver.
    pub config: Vec<RawObject>,
    pub extended_resource_name: Option<String>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Selector {
    cel: Option<Cel>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
struct Cel {
    expression: String,
}

impl Selector {
    /// `None` for a sort of selector that a later Kubernetes has added.
    pub fn expression(&self) -> Option<&str> {
        Some(&self.cel.as_ref()?.expression)
    }
}
