//! The framework's vocabulary: hooks, status codes, cluster events and kinds.

/// Defines an enum whose numbers and names are ABI, with the table that maps them back.
macro_rules! numbered {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $number:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum $name { $($(#[$doc])* $variant = $number,)* }

        impl $name {
            /// Every value, in numeric order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The value with this number in the ABI.
            #[inline]
            pub const fn from_number(number: u32) -> Option<Self> {
                match number { $($number => Some(Self::$variant),)* _ => None }
            }

            /// The name, as kube-scheduler spells it.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($variant),)* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}
pub(crate) use numbered;

numbered! {
    /// Why the host calls a guest. Every guest gets the first three; it declares the others.
    Hook {
        /// Once per instance, with the plugin's config.
        Configure = 0,
        /// Copy one cycle's state to a new cycle id, for a dry run.
        Fork = 1,
        /// Drop a cycle's state.
        Release = 2,
        PreEnqueue = 3,
        QueueSort = 4,
        PreFilter = 5,
        Filter = 6,
        AddPod = 7,
        RemovePod = 8,
        PostFilter = 9,
        PreScore = 10,
        /// Score and NormalizeScore together.
        Score = 11,
        Reserve = 12,
        Unreserve = 13,
        Permit = 14,
        PreBind = 15,
        Bind = 16,
        PostBind = 17,
        /// After PreFilter: what the plugin's answers for this pod depend on.
        Sign = 18,
        /// Which nodes are alike to the plugin.
        NodeGroup = 19,
        /// Before Reserve: which of the chosen node's devices the pod gets.
        ChooseDevices = 20,
        /// Before PreFilter: which pods are placed together with this one.
        FormGroup = 21,
        /// Which of a node's pods may be evicted for this one.
        ChooseVictims = 22,
        /// Whose share of the cluster the pod uses, and how soon it is that share's turn.
        QueueShare = 23,
    }
}

/// A set of hooks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hooks(u32);

impl Hooks {
    /// No hook.
    pub const NONE: Self = Self(0);

    /// This set and `hook`.
    #[must_use]
    pub const fn with(self, hook: Hook) -> Self {
        Self(self.0 | 1 << hook as u32)
    }

    /// Whether `hook` is in the set.
    pub const fn contains(self, hook: Hook) -> bool {
        self.0 & 1 << hook as u32 != 0
    }

    /// The hooks, in numeric order.
    pub fn iter(self) -> impl Iterator<Item = Hook> {
        Hook::ALL.iter().copied().filter(move |hook| self.contains(*hook))
    }
}

numbered! {
    /// kube-scheduler's status codes.
    Code {
        /// The plugin has no objection.
        Success = 0,
        /// The plugin broke. The pod is retried after backoff.
        Error = 1,
        /// The pod does not fit, and evicting other pods might help.
        Unschedulable = 2,
        /// The pod does not fit, and evicting other pods would not help.
        UnschedulableAndUnresolvable = 3,
        /// From Permit: hold the pod.
        Wait = 4,
        /// From PreFilter or PreScore: skip the per-node phase. From Bind: ask the next plugin.
        Skip = 5,
    }
}

impl Code {
    /// Whether it says that the pod does not fit, as opposed to the plugin having failed.
    pub const fn is_rejection(self) -> bool {
        matches!(self, Self::Unschedulable | Self::UnschedulableAndUnresolvable)
    }
}

numbered! {
    /// How far pods with equal signatures may share a plugin's answers.
    Reuse {
        /// It is asked about every node.
        Never = 0,
        /// Filter and Score are asked again only about the nodes that have changed.
        PerNode = 1,
        /// Filter is as with `PerNode`, and Score as with `PerGroup`.
        ScorePerGroup = 2,
        /// Filter and Score are asked in every cycle, about one node of each group.
        PerGroup = 3,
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
