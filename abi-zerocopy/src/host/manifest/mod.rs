//! Turning Kubernetes JSON into records, once, at the edge.

mod document;
mod node;
mod placement;
mod pod;
mod requests;

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};

pub use self::document::Document;
pub use self::node::NodeRecord;
pub use self::pod::{PodRecord, ScheduledCondition};
use crate::Quantity;
use crate::detail::{AmountData, OwnerData};
use crate::selector::LabelsData;

/// The newest Kubernetes, 1.x, whose API was gone through for fields that decide placement.
pub const NEWEST_CHECKED_MINOR: u32 = 36;

/// etcd holds 1.5 MiB an object unless told otherwise.
const MAX_BYTES: usize = 8 << 20;
/// Bounds what one update can add to the indexes.
const MAX_ITEMS: usize = 20_000;

/// A manifest that cannot be read, with the field at fault.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidManifest(String);

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, InvalidManifest> {
    if json.len() > MAX_BYTES {
        return Err(InvalidManifest("the object is larger than 8 MiB".into()));
    }
    // Tracking the path is slow, so only a failure pays for it.
    serde_json::from_str(json).map_err(|error| {
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        // The position is in our JSON, not in the user's file.
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
        InvalidManifest(tracked.err().map_or_else(|| cause.into(), |error| format!("{}: {cause}", error.path())))
    })
}

fn limit(field: &str, count: usize) -> Result<(), InvalidManifest> {
    if count > MAX_ITEMS { Err(InvalidManifest(format!("{field}: more than {MAX_ITEMS} entries"))) } else { Ok(()) }
}

type Strings = BTreeMap<String, String>;

fn labels(map: Strings) -> LabelsData {
    map.into()
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: String,
    uid: String,
    resource_version: String,
    generation: i64,
    labels: Strings,
    annotations: Strings,
    creation_timestamp: Option<jiff::Timestamp>,
    deletion_timestamp: Option<de::IgnoredAny>,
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
    fn check(&self) -> Result<(), InvalidManifest> {
        if self.name.is_empty() {
            return Err(InvalidManifest("metadata.name: it is missing".into()));
        }
        limit("metadata.labels", self.labels.len())
    }

    fn take_annotations(&mut self) -> LabelsData {
        self.annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        labels(std::mem::take(&mut self.annotations))
    }

    fn take_controller(&mut self) -> Option<OwnerData> {
        let OwnerReference { api_version, kind, name, uid, .. } =
            self.owner_references.drain(..).find(|owner| owner.controller)?;
        Some(OwnerData { api_version, kind, name, uid })
    }
}

fn millis(time: Option<jiff::Timestamp>) -> i64 {
    time.map_or(0, |time| time.as_millisecond())
}

/// A quantity that is not negative.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Resource(Quantity);

type ResourceList = BTreeMap<String, Resource>;

impl<'de> Deserialize<'de> for Resource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Resource;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a quantity")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Resource, E> {
                let quantity: Quantity = text.parse().map_err(E::custom)?;
                if quantity < Quantity::default() { Err(E::custom("it is negative")) } else { Ok(Resource(quantity)) }
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Resource, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Resource, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Resource, E> {
                self.visit_str(&format!("{number:e}"))
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

fn amount(list: &ResourceList, name: &str) -> i64 {
    list.get(name).map_or(0, |resource| if name == "cpu" { resource.0.millis() } else { resource.0.units() })
}

fn amounts(list: &ResourceList) -> Vec<AmountData> {
    list.keys().map(|name| AmountData { name: name.clone(), value: amount(list, name) }).collect()
}

fn standard_amounts(list: &ResourceList) -> [i64; 3] {
    ["cpu", "memory", "ephemeral-storage"].map(|name| amount(list, name))
}

/// The resources that kube-scheduler counts beside the standard ones.
fn scalar_amounts(list: &ResourceList) -> Vec<AmountData> {
    let is_scalar = |name: &&String| {
        name.contains('/') || name.starts_with("hugepages-") || name.starts_with("attachable-volumes-")
    };
    list.keys().filter(is_scalar).map(|name| AmountData { name: name.clone(), value: amount(list, name) }).collect()
}
