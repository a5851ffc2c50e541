//! What Berth's host and its guests share. Plugin authors use `berth-sdk` instead.
//!
//! The host keeps the cluster in one region of shared memory, the snapshot, and maps it into
//! every guest. Records refer to each other by handle, an offset from the region's start:
//!
//! ```text
//! Root ─┬─ nodes ──── NodeRow ─┬─ NodeDetail (rkyv)   labels, taints, annotations
//!       │                      └─ pods ── PodRow ── PodDetail (rkyv)
//!       ├─ label columns, images, same-label pods, terms         indexes over the above
//!       └─ kinds ──── objects ─── Value (rkyv)        any field of any declared kind
//! ```
//!
//! Rows are small, fixed in size and updated in place; rkyv records are replaced whole. The host
//! writes only between calls, so nothing moves under a guest. `docs/internals/abi.md` has the byte layouts.

#[cfg(target_endian = "big")]
compile_error!("the snapshot is little-endian, as WebAssembly is");

mod byte_enum;
mod container;
pub mod declaration;
mod detail;
pub mod device_request;
mod document;
#[cfg(test)]
mod documented;
mod fields;
pub mod frame;
mod gang;
#[cfg(test)]
mod go_layout;
pub mod group;
mod handle;
mod hook;
mod id;
mod interests;
mod layout;
mod numbered;
mod quantity;
#[cfg(feature = "host")]
pub mod raw;
mod record;
mod region;
pub mod report;
mod selector;
mod tag;
mod text;
pub mod victim;
mod view;

pub use declaration::{ABI_VERSION, OwnedKind};
pub use detail::{
    AffinityKind, AffinityTerm, Amount, Capacity, Claim, Container, ContainerKind, Device, Disk, HostPort, Owner,
    Phase, Qos, ResourceClaim, SpreadConstraint, Taint, TaintEffect, Toleration,
};
pub use device_request::{DeviceRequest, DeviceSet, HeldClaim};
pub use document::Value;
pub use gang::{GangMark, GangName};
pub use hook::{Code, EnabledBy, Events, Hook, HookSpec, Hooks, InExtender, Kind, NodeResults, Reuse};
pub use id::{NodeId, PodId, PodState, StoreId};
pub use interests::Interests;
pub use quantity::{InvalidQuantity, Quantity};
pub use selector::{
    InvalidSelector, LabelSelector, Labels, NodeSelectorTerm, Operator, OwnedNodeSelectorTerm, OwnedRequirement,
    OwnedSelector, Requirement, is_dns_subdomain, is_qualified_name,
};
pub use view::{
    Cluster, Image, LabelKey, LabelValue, Node, NodeList, Object, ObjectChange, Objects, Pod, Resources, SameLabelPods,
    Store,
};
