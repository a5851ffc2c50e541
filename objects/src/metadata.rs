//! An object's `metadata`.

use std::collections::BTreeMap;

use berth_abi::raw::detail::OwnerData;
use berth_abi::{Kind, OwnedKind};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

pub type StringMap = BTreeMap<String, String>;

/// An object's `metadata`, read as deeply as `D` says. A missing field is empty or zero.
#[derive(Clone, Default, Deserialize)]
#[serde(default, bound = "", rename_all = "camelCase", expecting = "a mapping")]
pub struct Metadata<D: Depth = Shallow> {
    pub name: String,
    pub generate_name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    /// Not a `Timestamp`, since a long grace period can put it out of that type's range.
    pub deletion_timestamp: Option<serde_json::Value>,
    pub deletion_grace_period_seconds: D::Detail<Option<i64>>,
    pub creation_timestamp: D::Detail<Option<jiff::Timestamp>>,
    pub labels: D::Detail<StringMap>,
    pub annotations: D::Detail<StringMap>,
    pub finalizers: D::Detail<Vec<String>>,
    pub owner_references: D::Detail<Vec<OwnerReference>>,
}

/// Whether [`Metadata`] reads its details or skips them.
pub trait Depth: Default {
    type Detail<T: Clone + Default + DeserializeOwned>: Clone + Default + DeserializeOwned;
}

/// Skips the details. That is cheap enough for every watch event, and names an object that is otherwise unreadable.
#[derive(Clone, Default)]
pub struct Shallow;

impl Depth for Shallow {
    type Detail<T: Clone + Default + DeserializeOwned> = IgnoredAny;
}

/// Reads every field.
#[derive(Clone, Default)]
pub struct Deep;

impl Depth for Deep {
    type Detail<T: Clone + Default + DeserializeOwned> = T;
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

impl Metadata {
    /// Reads the metadata out of a whole object.
    pub fn of(json: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        let object: Object = serde_json::from_str(json)?;
        Ok(object.metadata)
    }

    /// The object's key in the cache: a pod's UID, since its name can be reused; a node's name; else `namespace/name`.
    pub fn key(self, kind: &OwnedKind) -> String {
        match kind.as_kind() {
            Kind::POD => self.uid,
            Kind::NODE => self.name,
            _ => format!("{}/{}", self.namespace, self.name),
        }
    }
}

impl<D: Depth> Metadata<D> {
    pub fn is_being_deleted(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

impl Metadata<Deep> {
    /// The owner that manages the object.
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub(crate) fn take_controller(&mut self) -> Option<OwnerData> {
        let owner = self.owner_references.drain(..).find(|owner| owner.controller)?;
        Some(OwnerData { api_version: owner.api_version, kind: owner.kind, name: owner.name, uid: owner.uid })
    }

    /// Leaves out kubectl's copy of the whole manifest.
    pub(crate) fn take_annotations(&mut self) -> StringMap {
        self.annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        std::mem::take(&mut self.annotations)
    }
}

#[cfg(test)]
mod tests {
    use super::{Deep, Metadata};

    #[test]
    fn an_object_with_unreadable_details_can_still_be_named() {
        let metadata = r#"{"name": "a", "labels": {"tier": 1}, "creationTimestamp": "never"}"#;
        assert!(serde_json::from_str::<Metadata<Deep>>(metadata).is_err());
        assert_eq!(Metadata::of(&format!(r#"{{"metadata": {metadata}}}"#)).unwrap().name, "a");
    }
}
