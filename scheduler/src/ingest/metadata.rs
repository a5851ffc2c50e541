//! What identifies a version of an object.

use berth_abi::Kind;
use berth_abi::OwnedKind;
use serde::Deserialize;

#[derive(Deserialize)]
struct Head {
    metadata: Metadata,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
}

impl Metadata {
    pub fn of(json: &str) -> serde_json::Result<Self> {
        let head: Head = serde_json::from_str(json)?;
        Ok(head.metadata)
    }

    /// A pod's UID, since its name can be reused; a node's name; else `namespace/name`.
    pub fn key(self, kind: &OwnedKind) -> String {
        match kind.as_kind() {
            Kind::POD => self.uid,
            Kind::NODE => self.name,
            _ => format!("{}/{}", self.namespace, self.name),
        }
    }
}
