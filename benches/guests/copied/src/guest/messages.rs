//! Protobuf as generated Kubernetes types have it: the whole `core/v1` Node, decoded by prost into
//! owned values. Only `managedFields` and the retired kubelet config fields are left out.

use std::collections::BTreeMap;

use prost::Message;

use super::logic::{self, Format};
use super::wire::Lazy;
use crate::shared::{Amounts, PodNeeds};

pub struct Whole;

impl Format for Whole {
    fn pod(bytes: &[u8]) -> PodNeeds {
        Lazy::pod(bytes)
    }

    fn node(bytes: &[u8]) -> impl logic::Node {
        Node::decode(bytes).unwrap()
    }
}

impl logic::Node for Node {
    fn is_unschedulable(&self) -> bool {
        self.spec.unschedulable
    }

    fn label(&self, key: &str) -> Option<&[u8]> {
        self.metadata.labels.get(key).map(String::as_bytes)
    }

    fn taints(&self) -> impl Iterator<Item = [&[u8]; 3]> {
        self.spec.taints.iter().map(|taint| [&taint.key, &taint.value, &taint.effect].map(String::as_bytes))
    }

    fn allocatable(&self) -> Amounts {
        let mut all = Amounts::default();
        for (name, quantity) in &self.status.allocatable {
            all.add(name.as_bytes(), quantity.text.as_bytes());
        }
        all
    }
}

#[derive(PartialEq, Message)]
pub struct Node {
    #[prost(message, required, tag = "1")]
    metadata: ObjectMeta,
    #[prost(message, required, tag = "2")]
    spec: NodeSpec,
    #[prost(message, required, tag = "3")]
    status: NodeStatus,
}

#[derive(PartialEq, Message)]
struct ObjectMeta {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    generate_name: String,
    #[prost(string, tag = "3")]
    namespace: String,
    #[prost(string, tag = "4")]
    self_link: String,
    #[prost(string, tag = "5")]
    uid: String,
    #[prost(string, tag = "6")]
    resource_version: String,
    #[prost(int64, tag = "7")]
    generation: i64,
    #[prost(message, required, tag = "8")]
    creation_timestamp: Time,
    #[prost(message, optional, tag = "9")]
    deletion_timestamp: Option<Time>,
    #[prost(int64, optional, tag = "10")]
    deletion_grace_period_seconds: Option<i64>,
    #[prost(btree_map = "string, string", tag = "11")]
    labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = "12")]
    annotations: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "13")]
    owner_references: Vec<OwnerReference>,
    #[prost(string, repeated, tag = "14")]
    finalizers: Vec<String>,
}

#[derive(PartialEq, Message)]
struct NodeSpec {
    #[prost(string, tag = "1")]
    pod_cidr: String,
    #[prost(string, tag = "2")]
    external_id: String,
    #[prost(string, tag = "3")]
    provider_id: String,
    #[prost(bool, tag = "4")]
    unschedulable: bool,
    #[prost(message, repeated, tag = "5")]
    taints: Vec<Taint>,
    #[prost(string, repeated, tag = "7")]
    pod_cidrs: Vec<String>,
}

#[derive(PartialEq, Message)]
struct NodeStatus {
    #[prost(btree_map = "string, message", tag = "1")]
    capacity: BTreeMap<String, Quantity>,
    #[prost(btree_map = "string, message", tag = "2")]
    allocatable: BTreeMap<String, Quantity>,
    #[prost(string, tag = "3")]
    phase: String,
    #[prost(message, repeated, tag = "4")]
    conditions: Vec<NodeCondition>,
    #[prost(message, repeated, tag = "5")]
    addresses: Vec<NodeAddress>,
    #[prost(message, required, tag = "6")]
    daemon_endpoints: NodeDaemonEndpoints,
    #[prost(message, required, tag = "7")]
    node_info: NodeSystemInfo,
    #[prost(message, repeated, tag = "8")]
    images: Vec<ContainerImage>,
    #[prost(string, repeated, tag = "9")]
    volumes_in_use: Vec<String>,
    #[prost(message, repeated, tag = "10")]
    volumes_attached: Vec<AttachedVolume>,
    #[prost(message, repeated, tag = "12")]
    runtime_handlers: Vec<NodeRuntimeHandler>,
    #[prost(message, optional, tag = "13")]
    features: Option<NodeFeatures>,
}

#[derive(PartialEq, Message)]
struct Time {
    #[prost(int64, tag = "1")]
    seconds: i64,
    #[prost(int32, tag = "2")]
    nanos: i32,
}

#[derive(PartialEq, Message)]
struct OwnerReference {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "3")]
    name: String,
    #[prost(string, tag = "4")]
    uid: String,
    #[prost(string, tag = "5")]
    api_version: String,
    #[prost(bool, optional, tag = "6")]
    controller: Option<bool>,
    #[prost(bool, optional, tag = "7")]
    block_owner_deletion: Option<bool>,
}

#[derive(PartialEq, Message)]
struct Taint {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
    #[prost(string, tag = "3")]
    effect: String,
    #[prost(message, optional, tag = "4")]
    time_added: Option<Time>,
}

#[derive(PartialEq, Message)]
struct Quantity {
    #[prost(string, tag = "1")]
    text: String,
}

#[derive(PartialEq, Message)]
struct NodeCondition {
    #[prost(string, tag = "1")]
    r#type: String,
    #[prost(string, tag = "2")]
    status: String,
    #[prost(message, required, tag = "3")]
    last_heartbeat_time: Time,
    #[prost(message, required, tag = "4")]
    last_transition_time: Time,
    #[prost(string, tag = "5")]
    reason: String,
    #[prost(string, tag = "6")]
    message: String,
}

#[derive(PartialEq, Message)]
struct NodeAddress {
    #[prost(string, tag = "1")]
    r#type: String,
    #[prost(string, tag = "2")]
    address: String,
}

#[derive(PartialEq, Message)]
struct NodeDaemonEndpoints {
    #[prost(message, required, tag = "1")]
    kubelet_endpoint: DaemonEndpoint,
}

#[derive(PartialEq, Message)]
struct NodeSystemInfo {
    #[prost(string, tag = "1")]
    machine_id: String,
    #[prost(string, tag = "2")]
    system_uuid: String,
    #[prost(string, tag = "3")]
    boot_id: String,
    #[prost(string, tag = "4")]
    kernel_version: String,
    #[prost(string, tag = "5")]
    os_image: String,
    #[prost(string, tag = "6")]
    container_runtime_version: String,
    #[prost(string, tag = "7")]
    kubelet_version: String,
    #[prost(string, tag = "8")]
    kube_proxy_version: String,
    #[prost(string, tag = "9")]
    operating_system: String,
    #[prost(string, tag = "10")]
    architecture: String,
    #[prost(message, optional, tag = "11")]
    swap: Option<NodeSwapStatus>,
}

#[derive(PartialEq, Message)]
struct ContainerImage {
    #[prost(string, repeated, tag = "1")]
    names: Vec<String>,
    #[prost(int64, tag = "2")]
    size_bytes: i64,
}

#[derive(PartialEq, Message)]
struct AttachedVolume {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    device_path: String,
}

#[derive(PartialEq, Message)]
struct NodeRuntimeHandler {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    features: Option<NodeRuntimeHandlerFeatures>,
}

#[derive(PartialEq, Message)]
struct NodeFeatures {
    #[prost(bool, optional, tag = "1")]
    supplemental_groups_policy: Option<bool>,
}

#[derive(PartialEq, Message)]
struct DaemonEndpoint {
    #[prost(int32, tag = "1")]
    port: i32,
}

#[derive(PartialEq, Message)]
struct NodeSwapStatus {
    #[prost(int64, optional, tag = "1")]
    capacity: Option<i64>,
}

#[derive(PartialEq, Message)]
struct NodeRuntimeHandlerFeatures {
    #[prost(bool, optional, tag = "1")]
    recursive_read_only_mounts: Option<bool>,
    #[prost(bool, optional, tag = "2")]
    user_namespaces: Option<bool>,
}
