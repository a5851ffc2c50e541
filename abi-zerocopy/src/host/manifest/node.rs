use std::collections::BTreeMap;

use serde::Deserialize;

use super::{
    Document, InvalidManifest, Metadata, ResourceList, amount, labels, limit, parse, scalar_amounts, standard_amounts,
};
use crate::detail::{AmountData, NodeDetailData, TaintData};

/// A node, parsed and ready for a snapshot.
#[derive(Clone, Debug)]
pub struct NodeRecord {
    pub(in crate::host) name: String,
    pub(in crate::host) detail: NodeDetailData,
    pub(in crate::host) unschedulable: bool,
    pub(in crate::host) allocatable: [i64; 3],
    pub(in crate::host) allocatable_pods: u32,
    pub(in crate::host) scalars: Vec<AmountData>,
    pub(in crate::host) images: BTreeMap<String, i64>,
    /// Set it if a plugin declares nodes.
    pub document: Option<Document>,
    /// Set it if a plugin of the peer's ABI is loaded.
    pub protobuf: Option<Vec<u8>>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Manifest {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    taints: Vec<TaintData>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Status {
    allocatable: Option<ResourceList>,
    capacity: ResourceList,
    conditions: Vec<Condition>,
    images: Vec<Image>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Image {
    names: Option<Vec<String>>,
    size_bytes: i64,
}

impl NodeRecord {
    /// Reads a Node's JSON.
    pub fn parse(json: &str) -> Result<Self, InvalidManifest> {
        let Manifest { mut metadata, spec, status } = parse(json)?;
        metadata.check()?;
        let allocatable = status.allocatable.unwrap_or(status.capacity);
        let names = |image: Image| image.names.into_iter().flatten().map(move |name| (name, image.size_bytes));
        // Reversed, so that the first mention of a name gives its size.
        let images: BTreeMap<_, _> = status.images.into_iter().rev().flat_map(names).collect();
        limit("status.images", images.len())?;
        Ok(Self {
            detail: NodeDetailData {
                annotations: metadata.take_annotations(),
                labels: labels(metadata.labels),
                taints: spec.taints,
                conditions: labels(status.conditions.into_iter().map(|each| (each.r#type, each.status)).collect()),
                uid: metadata.uid,
            },
            name: metadata.name,
            unschedulable: spec.unschedulable,
            allocatable: standard_amounts(&allocatable),
            allocatable_pods: amount(&allocatable, "pods").try_into().unwrap_or(u32::MAX),
            scalars: scalar_amounts(&allocatable),
            images,
            document: None,
            protobuf: None,
        })
    }

    /// The node's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}
