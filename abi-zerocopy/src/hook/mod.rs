//! The framework's vocabulary: hooks, status codes, cluster events and kinds.

mod code;
mod set;
mod spec;
mod table;

pub use self::code::Code;
pub use self::set::Hooks;
pub use self::spec::{EnabledBy, HookSpec, InExtender, NodeResults};
pub use self::table::Hook;
use crate::numbered::numbered;

numbered! {
    /// How far pods with equal signatures may share a plugin's answers.
    Reuse {
        /// The plugin is asked about every node.
        Never = 0,
        /// Filter and Score are asked again only about the nodes that have changed.
        PerNode = 1,
        /// Filter is as with `PerNode`, and Score as with `PerGroup`.
        ScorePerGroup = 2,
        /// Filter and Score are asked in every cycle, about one node of each group.
        PerGroup = 3,
        /// Score is as with `PerNode`. Filter is asked in every cycle, but first about the best nodes alone.
        ScoreOnly = 4,
    }
}

bitflags::bitflags! {
    /// Changes to nodes and pods that can make a rejected pod worth another attempt.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Events: u32 {
        /// A node appeared.
        const NODE_ADDED = 1;
        /// A node was deleted.
        const NODE_DELETED = 1 << 1;
        /// A node's allocatable resources changed.
        const NODE_ALLOCATABLE = 1 << 2;
        /// A node's labels changed.
        const NODE_LABELS = 1 << 3;
        /// A node's taints, or `spec.unschedulable`, changed.
        const NODE_TAINTS = 1 << 4;
        /// A node's annotations changed.
        const NODE_ANNOTATIONS = 1 << 5;
        /// A node's conditions or images changed.
        const NODE_STATUS = 1 << 6;
        /// A pod without a node appeared, was relabelled or lost a scheduling gate.
        const POD_PENDING = 1 << 7;
        /// A pod was bound.
        const POD_PLACED = 1 << 8;
        /// A placed pod's labels, annotations or phase changed, or it began to terminate.
        const POD_CHANGED = 1 << 9;
        /// A pod left its node, finished or shrank.
        const POD_REMOVED = 1 << 10;
    }
}

/// A kind of object that a plugin reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind<'a> {
    pub(crate) api_version: &'a str,
    pub(crate) kind: &'a str,
    pub(crate) resource: &'a str,
}

impl<'a> Kind<'a> {
    /// Whole nodes, through `Node::document`. The typed fields need no declaration.
    pub const NODE: Self = Self::new("v1", "Node", "nodes");
    /// Whole pods, through `Pod::document`. The typed fields, and all of the pod being placed,
    /// need no declaration.
    pub const POD: Self = Self::new("v1", "Pod", "pods");

    /// `resource` is the plural name that RBAC rules use.
    pub const fn new(api_version: &'a str, kind: &'a str, resource: &'a str) -> Self {
        Self { api_version, kind, resource }
    }

    /// Such as `apps/v1`.
    pub const fn api_version(&self) -> &'a str {
        self.api_version
    }

    /// Such as `ReplicaSet`.
    pub const fn kind(&self) -> &'a str {
        self.kind
    }

    /// Such as `replicasets`.
    pub const fn resource(&self) -> &'a str {
        self.resource
    }
}
