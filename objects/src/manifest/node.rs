//! A node's record.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::document::Document;
use super::features;
use super::json::{InvalidManifest, parse, require_name};
use super::resources::ResourceList;
use crate::metadata::{Deep, Metadata, StringMap};
use crate::release;
use berth_abi::raw::detail::{AmountData, NodeDetailData, TaintData};

/// A node, parsed and ready for a snapshot.
#[derive(Clone, Debug)]
pub struct NodeRecord {
    name: String,
    detail: NodeDetailData,
    unschedulable: bool,
    allocatable: [i64; 3],
    allocatable_pods: u32,
    scalars: Vec<AmountData>,
    images: BTreeMap<String, i64>,
    kubelet_minor: Option<u32>,
    /// The whole object, for the caller to set if a plugin declares nodes.
    pub document: Option<Document>,
    /// The encoded object, for the caller to set if a plugin of the protobuf ABI is loaded.
    pub protobuf: Option<Vec<u8>>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Manifest {
    metadata: Metadata<Deep>,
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
#[serde(default, rename_all = "camelCase")]
struct Status {
    allocatable: Option<ResourceList>,
    capacity: ResourceList,
    conditions: Vec<Condition>,
    images: Vec<Image>,
    declared_features: Option<Vec<String>>,
    node_info: NodeInfo,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct NodeInfo {
    kubelet_version: String,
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

/// The first mention of a name gives its size.
fn image_sizes(images: Vec<Image>) -> BTreeMap<String, i64> {
    let mut sizes = BTreeMap::new();
    for image in images {
        for name in image.names.unwrap_or_default() {
            sizes.entry(name).or_insert(image.size_bytes);
        }
    }
    sizes
}

impl NodeRecord {
    /// Reads a Node's JSON.
    pub fn parse(json: &str) -> Result<Self, InvalidManifest> {
        let Manifest { mut metadata, spec, status } = parse(json)?;
        require_name(&metadata.name)?;
        let allocatable = status.allocatable.unwrap_or(status.capacity);
        let mut conditions: StringMap = status.conditions.into_iter().map(|each| (each.r#type, each.status)).collect();
        features::record_declared(&status.declared_features.unwrap_or_default(), &mut conditions);
        Ok(Self {
            detail: NodeDetailData {
                annotations: metadata.take_annotations().into(),
                labels: metadata.labels.into(),
                taints: spec.taints,
                conditions: conditions.into(),
                uid: metadata.uid,
            },
            name: metadata.name,
            unschedulable: spec.unschedulable,
            allocatable: allocatable.standard_amounts(),
            allocatable_pods: allocatable.amount("pods").try_into().unwrap_or(u32::MAX),
            scalars: allocatable.scalar_amounts(),
            images: image_sizes(status.images),
            kubelet_minor: release::minor_of(&status.node_info.kubelet_version),
            document: None,
            protobuf: None,
        })
    }

    /// The node's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn detail(&self) -> &NodeDetailData {
        &self.detail
    }

    pub fn is_unschedulable(&self) -> bool {
        self.unschedulable
    }

    /// CPU in millicores, memory, ephemeral storage.
    pub fn allocatable(&self) -> [i64; 3] {
        self.allocatable
    }

    pub fn allocatable_pods(&self) -> u32 {
        self.allocatable_pods
    }

    /// The other allocatable resources, sorted by name.
    pub fn scalars(&self) -> &[AmountData] {
        &self.scalars
    }

    /// The kubelet's version, such as 36 for 1.36, if the node states one.
    pub fn kubelet_minor(&self) -> Option<u32> {
        self.kubelet_minor
    }

    /// The size of each image, by name.
    pub fn images(&self) -> &BTreeMap<String, i64> {
        &self.images
    }
}
