//! DeviceClass.

use berth_objects::{Deep, Metadata, parse};
use serde::{Deserialize, Serialize};

use super::common::RawObject;

/// A DeviceClass's `spec`, and its age.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Class {
    pub selectors: Vec<Selector>,
    /// For the driver.
    pub config: Vec<RawObject>,
    pub extended_resource_name: Option<String>,
    #[serde(skip)]
    pub created_at: Option<jiff::Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    metadata: Metadata<Deep>,
    spec: Option<Class>,
}

impl Class {
    pub(super) fn parse(json: &str) -> anyhow::Result<Self> {
        let Manifest { metadata, spec } = parse(json)?;
        Ok(Self { created_at: metadata.creation_timestamp, ..spec.unwrap_or_default() })
    }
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
