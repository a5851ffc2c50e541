//! The typed rkyv records of nodes and pods. Each `…Data` type is what the host serializes; guests
//! see its archived twin. Field order is ABI: a new field goes at the end of a `…Detail`.
#![cfg_attr(not(feature = "host"), allow(dead_code))]

use rkyv::{Archive, Serialize};

use crate::byte_enum::byte_enum;
use crate::selector::{LabelSelector, LabelsData, NodeSelectorTermData, OwnedSelector};
use crate::text::same;

/// Defines documented accessors for string fields and for small copyable ones.
macro_rules! accessors {
    ($type:ty { $($(#[$doc:meta])* $field:ident: $result:ty,)* }) => {
        impl $type {
            $($(#[$doc])* #[inline] pub fn $field(&self) -> $result { Read::read(&self.$field) })*
        }
    };
}

trait Read<'a, T> {
    fn read(&'a self) -> T;
}

impl<'a> Read<'a, &'a str> for rkyv::string::ArchivedString {
    #[inline]
    fn read(&'a self) -> &'a str {
        self
    }
}

macro_rules! read_by_value {
    ($($stored:ty => $native:ty),*) => {
        $(impl Read<'_, $native> for $stored {
            #[inline]
            fn read(&self) -> $native {
                (*self).into()
            }
        })*
    };
}

read_by_value!(rkyv::Archived<i64> => i64, rkyv::Archived<i32> => i32, bool => bool);
read_by_value!(TaintEffect => TaintEffect, ContainerKind => ContainerKind, AffinityKind => AffinityKind);

#[derive(Archive, Serialize, Clone, Debug, PartialEq)]
#[rkyv(archived = Amount, derive(PartialEq))]
/// An amount of one resource.
pub struct AmountData {
    pub(crate) name: String,
    pub(crate) value: i64,
}

accessors!(Amount {
    /// The resource's name.
    name: &str,
    /// Millicores for `cpu`, otherwise whole units, rounded up.
    value: i64,
});

impl Amount {
    #[inline]
    pub(crate) fn find(amounts: &[Self], name: &str) -> Option<i64> {
        amounts.iter().find(|amount| same(amount.name(), name)).map(Self::value)
    }
}

byte_enum! {
    /// What a taint does to pods that do not tolerate it.
    TaintEffect { NoSchedule, PreferNoSchedule, NoExecute }
}

#[derive(Archive, Serialize, Clone, Debug)]
#[cfg_attr(feature = "host", derive(serde::Deserialize))]
#[rkyv(archived = Taint, derive(PartialEq))]
/// A node's taint.
pub struct TaintData {
    pub(crate) key: String,
    #[cfg_attr(feature = "host", serde(default))]
    pub(crate) value: String,
    pub(crate) effect: TaintEffect,
}

accessors!(Taint {
    /// The key.
    key: &str,
    /// The value, which may be empty.
    value: &str,
    /// The effect.
    effect: TaintEffect,
});

#[derive(Archive, Serialize, Clone, Debug)]
#[rkyv(archived = Toleration)]
/// A pod's toleration.
pub struct TolerationData {
    pub(crate) key: String,
    pub(crate) value: String,
    pub(crate) effect: Option<TaintEffect>,
    pub(crate) any_value: bool,
}

impl Toleration {
    /// Whether it tolerates a taint with this key, value and effect.
    #[inline]
    pub fn tolerates(&self, key: &str, value: &str, effect: TaintEffect) -> bool {
        self.effect.as_ref().is_none_or(|own| *own == effect)
            && (self.key.is_empty() || same(&self.key, key))
            && (self.any_value || same(&self.value, value))
    }
}

byte_enum! {
    /// When a container runs.
    ContainerKind {
        /// One of `spec.containers`.
        App,
        /// An init container that runs to completion.
        Init,
        /// An init container that keeps running.
        Sidecar,
    }
}

#[derive(Archive, Serialize, Clone, Debug)]
#[rkyv(archived = Container)]
/// A container of a pod.
pub struct ContainerData {
    pub(crate) name: String,
    pub(crate) image: String,
    pub(crate) requests: Vec<AmountData>,
    pub(crate) limits: Vec<AmountData>,
    pub(crate) kind: ContainerKind,
}

accessors!(Container {
    /// The name.
    name: &str,
    /// The image, as written in the pod.
    image: &str,
    /// When it runs.
    kind: ContainerKind,
});

impl Container {
    /// Its requests, sorted by name.
    pub fn requests(&self) -> &[Amount] {
        &self.requests
    }

    /// Its limits, sorted by name.
    pub fn limits(&self) -> &[Amount] {
        &self.limits
    }
}

#[derive(Archive, Serialize, Clone, Debug)]
#[rkyv(archived = HostPort, derive(PartialEq))]
/// A port that a pod holds on its node.
pub struct HostPortData {
    pub(crate) ip: String,
    pub(crate) protocol: String,
    pub(crate) port: i32,
}

accessors!(HostPort {
    /// The address, `0.0.0.0` unless the pod names one.
    ip: &str,
    /// `TCP`, `UDP` or `SCTP`.
    protocol: &str,
    /// The port on the host.
    port: i32,
});

byte_enum! {
    /// The list that an [`AffinityTerm`] comes from.
    AffinityKind { RequiredAffinity, RequiredAntiAffinity, PreferredAffinity, PreferredAntiAffinity }
}

#[derive(Archive, Serialize, Clone, Debug)]
#[rkyv(archived = AffinityTerm, derive(PartialEq))]
/// A term of inter-pod affinity or anti-affinity.
pub struct AffinityTermData {
    pub(crate) topology_key: String,
    pub(crate) namespaces: Vec<String>,
    pub(crate) namespace_selector: Option<OwnedSelector>,
    pub(crate) selector: Option<OwnedSelector>,
    pub(crate) weight: i32,
    pub(crate) kind: AffinityKind,
}

accessors!(AffinityTerm {
    /// The node label that defines a domain.
    topology_key: &str,
    /// The weight of a preferred term; 0 for a required one.
    weight: i32,
    /// The list that it comes from.
    kind: AffinityKind,
});

impl AffinityTerm {
    /// The namespaces named, or the pod's own when the term has neither names nor a selector.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.iter().map(|namespace| namespace.as_str())
    }

    /// Selects further namespaces.
    pub fn namespace_selector(&self) -> Option<&LabelSelector> {
        self.namespace_selector.as_ref()
    }

    /// Selects pods, with `matchLabelKeys` and `mismatchLabelKeys` merged in. `None` selects none.
    pub fn selector(&self) -> Option<&LabelSelector> {
        self.selector.as_ref()
    }
}

#[derive(Archive, Serialize, Clone, Debug)]
#[rkyv(archived = SpreadConstraint)]
/// A topology spread constraint.
pub struct SpreadConstraintData {
    pub(crate) topology_key: String,
    pub(crate) selector: Option<OwnedSelector>,
    pub(crate) max_skew: i32,
    pub(crate) min_domains: i32,
    pub(crate) is_required: bool,
    pub(crate) honors_node_affinity: bool,
    pub(crate) honors_taints: bool,
}

accessors!(SpreadConstraint {
    /// The node label that defines a domain.
    topology_key: &str,
    /// `maxSkew`.
    max_skew: i32,
    /// `minDomains`, 1 when unset.
    min_domains: i32,
    /// Whether `whenUnsatisfiable` is `DoNotSchedule`.
    is_required: bool,
    /// Whether `nodeAffinityPolicy` is `Honor`.
    honors_node_affinity: bool,
    /// Whether `nodeTaintsPolicy` is `Honor`.
    honors_taints: bool,
});

impl SpreadConstraint {
    /// Selects pods, with `matchLabelKeys` merged in. `None` selects none.
    pub fn selector(&self) -> Option<&LabelSelector> {
        self.selector.as_ref()
    }
}

#[derive(Archive, Serialize, Clone, Debug)]
#[rkyv(archived = Claim, derive(PartialEq))]
/// A PersistentVolumeClaim that a pod mounts.
pub struct ClaimData {
    pub(crate) name: String,
    pub(crate) is_ephemeral: bool,
}

accessors!(Claim {
    /// The claim's name, in the pod's namespace.
    name: &str,
    /// Whether it stands for a generic ephemeral volume, which the pod must own.
    is_ephemeral: bool,
});

#[derive(Archive, Serialize, Clone, Debug)]
#[rkyv(archived = Disk)]
/// A disk that a pod names directly, through an in-tree volume source.
pub struct DiskData {
    pub(crate) source: String,
    pub(crate) id: String,
    pub(crate) is_read_only: bool,
}

accessors!(Disk {
    /// The volume source's field name, such as `gcePersistentDisk`.
    source: &str,
    /// Identifies the disk within its source. An RBD image appears once per monitor.
    id: &str,
    /// Whether it is mounted read-only.
    is_read_only: bool,
});

#[derive(Archive, Serialize, Clone, Debug)]
#[rkyv(archived = Owner)]
/// A pod's controller.
pub struct OwnerData {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) uid: String,
}

accessors!(Owner {
    /// The controller's `apiVersion`.
    api_version: &str,
    /// The controller's kind.
    kind: &str,
    /// The controller's name.
    name: &str,
    /// The controller's UID.
    uid: &str,
});

byte_enum! {
    /// A pod's quality-of-service class.
    Qos { BestEffort, Burstable, Guaranteed }
}

byte_enum! {
    /// A pod's `status.phase`.
    Phase { Pending, Running, Succeeded, Failed, Unknown }
}

#[derive(Archive, Serialize, Clone, Debug)]
#[rkyv(archived = PodDetail)]
pub(crate) struct PodDetailData {
    /// CPU in millicores, memory, ephemeral storage.
    pub requests: [i64; 3],
    /// CPU and memory with defaults for containers that name none, as a node adds them up.
    pub non_zero_requests: [i64; 2],
    /// The same as scoring sees it for the pod being placed; differs only with pod-level resources.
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
    pub required_node_affinity: Option<Vec<NodeSelectorTermData>>,
    pub preferred_node_affinity: Vec<NodeSelectorTermData>,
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
}

#[derive(Archive, Serialize, Clone, Debug)]
#[rkyv(archived = NodeDetail)]
pub(crate) struct NodeDetailData {
    pub labels: LabelsData,
    pub annotations: LabelsData,
    pub taints: Vec<TaintData>,
    /// Condition type to status.
    pub conditions: LabelsData,
    pub uid: String,
}

/// What the pods of one group have in common.
#[derive(Archive, Serialize)]
#[rkyv(archived = GroupKey)]
pub(crate) struct GroupKeyData {
    pub namespace: String,
    pub labels: LabelsData,
    pub terminating: bool,
}

// A Cargo feature of rkyv, turned on by any crate in the build, could change these.
const _: () = {
    use std::mem::offset_of;
    assert!(size_of::<PodDetail>() == 288 && align_of::<PodDetail>() == 8);
    assert!(offset_of!(PodDetail, name) == 88 && offset_of!(PodDetail, priority) == 272);
    assert!(size_of::<NodeDetail>() == 40 && size_of::<GroupKey>() == 20);
    assert!(size_of::<Amount>() == 16 && size_of::<Taint>() == 20 && size_of::<Toleration>() == 20);
    assert!(size_of::<Container>() == 36 && size_of::<HostPort>() == 20);
    assert!(size_of::<AffinityTerm>() == 48 && size_of::<SpreadConstraint>() == 32);
    assert!(size_of::<Claim>() == 12 && size_of::<Disk>() == 20 && size_of::<Owner>() == 32);
    assert!(size_of::<crate::Requirement>() == 20 && size_of::<crate::NodeSelectorTerm>() == 20);
    assert!(size_of::<crate::document::ArchivedDocument>() == 16);
};
