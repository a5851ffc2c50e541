//! What pods and nodes have in `metadata`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::json::InvalidManifest;
use berth_abi::raw::detail::OwnerData;

pub type StringMap = BTreeMap<String, String>;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub labels: StringMap,
    annotations: StringMap,
    pub creation_timestamp: Option<jiff::Timestamp>,
    pub deletion_timestamp: Option<IgnoredAny>,
    owner_references: Vec<OwnerReference>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct OwnerReference {
    api_version: String,
    kind: String,
    name: String,
    uid: String,
    controller: bool,
}

impl Metadata {
    pub fn check(&self) -> Result<(), InvalidManifest> {
        if self.name.is_empty() {
            return Err(InvalidManifest("metadata.name: it is missing".into()));
        }
        Ok(())
    }

    pub fn take_annotations(&mut self) -> StringMap {
        self.annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        std::mem::take(&mut self.annotations)
    }

    pub fn take_controller(&mut self) -> Option<OwnerData> {
        let owner = self.owner_references.drain(..).find(|owner| owner.controller)?;
        Some(OwnerData { api_version: owner.api_version, kind: owner.kind, name: owner.name, uid: owner.uid })
    }
}
