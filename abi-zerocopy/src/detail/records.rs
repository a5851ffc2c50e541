//! The records that rows and entries lead to.

use rkyv::{Archive, Serialize};

use super::devices::*;
use super::placement::*;
use super::pod_parts::*;
use crate::document::ArchivedDocument;
use crate::selector::{LabelsData, NodeSelectorTerm, OwnedNodeSelectorTerm, Requirement};

#[derive(Archive, Serialize, Clone, Debug)]
#[rkyv(archived = PodDetail)]
pub struct PodDetailData {
    /// CPU in millicores, memory, ephemeral storage.
    pub requests: [i64; 3],
    /// CPU and memory with defaults for containers that name none, as a node adds them up.
    pub non_zero_requests: [i64; 2],
    /// CPU and memory as scoring sees them for the pod being placed. Only pod-level resources make them differ.
    pub scoring_requests: [i64; 2],
    pub created_at: i64,
    pub started_at: i64,
    pub scalar_requests: Vec<AmountData>,
    pub overhead: Vec<AmountData>,
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub scheduler_name: String,
    pub labels: LabelsData,
    pub annotations: LabelsData,
    pub containers: Vec<ContainerData>,
    pub host_ports: Vec<HostPortData>,
    pub tolerations: Vec<TolerationData>,
    pub node_selector: LabelsData,
    pub required_node_affinity: Option<Vec<OwnedNodeSelectorTerm>>,
    pub preferred_node_affinity: Vec<OwnedNodeSelectorTerm>,
    pub affinity_terms: Vec<AffinityTermData>,
    pub spread_constraints: Vec<SpreadConstraintData>,
    pub claims: Vec<ClaimData>,
    pub disks: Vec<DiskData>,
    pub scheduling_gates: Vec<String>,
    pub owner: Option<OwnerData>,
    pub node_name: String,
    pub priority: i32,
    pub qos: Qos,
    pub phase: Phase,
    pub terminating: bool,
    pub may_preempt: bool,
    pub resource_claims: bool,
    pub claim_references: Vec<ResourceClaimData>,
    pub scheduling_group: String,
    /// 0 if the pod has no deadline.
    pub active_deadline_seconds: u32,
    pub volume_images: Vec<String>,
}

#[derive(Archive, Serialize, Clone, Debug)]
#[rkyv(archived = NodeDetail)]
pub struct NodeDetailData {
    pub labels: LabelsData,
    pub annotations: LabelsData,
    pub taints: Vec<TaintData>,
    /// Condition type to status.
    pub conditions: LabelsData,
    pub uid: String,
}

/// What the pods of one [`SameLabelPods`](crate::SameLabelPods) have in common.
#[derive(Archive, Serialize)]
#[rkyv(archived = SameLabelPodsKey)]
pub struct SameLabelPodsKeyData {
    pub namespace: String,
    pub labels: LabelsData,
    pub terminating: bool,
}

// A Cargo feature of rkyv, turned on by any crate in the build, could change these.
const _: () = {
    use std::mem::offset_of;
    assert!(size_of::<PodDetail>() == 312 && align_of::<PodDetail>() == 8);
    assert!(offset_of!(PodDetail, name) == 88 && offset_of!(PodDetail, priority) == 272);
    assert!(size_of::<NodeDetail>() == 40 && size_of::<SameLabelPodsKey>() == 20);
    assert!(size_of::<Amount>() == 16 && size_of::<Taint>() == 20 && size_of::<Toleration>() == 20);
    assert!(size_of::<Container>() == 36 && size_of::<HostPort>() == 20);
    assert!(size_of::<AffinityTerm>() == 48 && size_of::<SpreadConstraint>() == 32);
    assert!(size_of::<Claim>() == 12 && size_of::<Disk>() == 20 && size_of::<Owner>() == 32);
    assert!(size_of::<Requirement>() == 20 && size_of::<NodeSelectorTerm>() == 20);
    assert!(size_of::<ArchivedDocument>() == 16);
    assert!(size_of::<Device>() == 64 && size_of::<Capacity>() == 24 && size_of::<ResourceClaim>() == 20);
};
