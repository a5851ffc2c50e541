//! The one table of Kubernetes' built-in kinds. To add a kind, add a row.

use berth_abi::Kind;

/// Calls the macro `$with` with the table's rows.
///
/// [`BuiltIn`] is made from the rows here, and each kind's schema check in `berth-schema`, so no kind can lack one.
/// The columns are the kind, its module in `k8s_openapi::api`, its API version, its plural, its [`Scope`], its
/// [`Role`] and its [`Strictness`].
#[macro_export]
#[rustfmt::skip]
macro_rules! built_in_kinds {
    ($with:ident) => { $with! {
    Node                  core         "v1"                     "nodes"                  Cluster    Other    Lenient;
    Pod                   core         "v1"                     "pods"                   Namespaced Other    Lenient;
    Namespace             core         "v1"                     "namespaces"             Cluster    Other    Lenient;
    Service               core         "v1"                     "services"               Namespaced Other    Lenient;
    ReplicationController core         "v1"                     "replicationcontrollers" Namespaced Workload Lenient;
    LimitRange            core         "v1"                     "limitranges"            Namespaced Policy   Strict;
    PersistentVolume      core         "v1"                     "persistentvolumes"      Cluster    Other    Strict;
    PersistentVolumeClaim core         "v1"                     "persistentvolumeclaims" Namespaced Other    Strict;
    ComponentStatus       core         "v1"                     "componentstatuses"      Cluster    Other    Lenient;
    ConfigMap             core         "v1"                     "configmaps"             Namespaced Other    Lenient;
    Endpoints             core         "v1"                     "endpoints"              Namespaced Other    Lenient;
    Event                 core         "v1"                     "events"                 Namespaced Other    Lenient;
    PodTemplate           core         "v1"                     "podtemplates"           Namespaced Other    Lenient;
    ResourceQuota         core         "v1"                     "resourcequotas"         Namespaced Policy   Lenient;
    Secret                core         "v1"                     "secrets"                Namespaced Other    Lenient;
    ServiceAccount        core         "v1"                     "serviceaccounts"        Namespaced Other    Lenient;
    PriorityClass         scheduling   "scheduling.k8s.io/v1"   "priorityclasses"        Cluster    Policy   Strict;
    RuntimeClass          node         "node.k8s.io/v1"         "runtimeclasses"         Cluster    Policy   Strict;
    PodDisruptionBudget   policy       "policy/v1"              "poddisruptionbudgets"   Namespaced Policy   Strict;
    StorageClass          storage      "storage.k8s.io/v1"      "storageclasses"         Cluster    Policy   Strict;
    CSINode               storage      "storage.k8s.io/v1"      "csinodes"               Cluster    Other    Strict;
    CSIDriver             storage      "storage.k8s.io/v1"      "csidrivers"             Cluster    Other    Strict;
    CSIStorageCapacity    storage      "storage.k8s.io/v1"      "csistoragecapacities"   Namespaced Other    Strict;
    VolumeAttachment      storage      "storage.k8s.io/v1"      "volumeattachments"      Cluster    Other    Strict;
    DeviceClass           resource     "resource.k8s.io/v1"     "deviceclasses"          Cluster    Other    Lenient;
    ResourceClaim         resource     "resource.k8s.io/v1"     "resourceclaims"         Namespaced Other    Lenient;
    ResourceClaimTemplate resource     "resource.k8s.io/v1"     "resourceclaimtemplates" Namespaced Policy   Lenient;
    ResourceSlice         resource     "resource.k8s.io/v1"     "resourceslices"         Cluster    Other    Lenient;
    Deployment            apps         "apps/v1"                "deployments"            Namespaced Workload Lenient;
    DaemonSet             apps         "apps/v1"                "daemonsets"             Namespaced Workload Lenient;
    StatefulSet           apps         "apps/v1"                "statefulsets"           Namespaced Workload Lenient;
    ReplicaSet            apps         "apps/v1"                "replicasets"            Namespaced Workload Lenient;
    ControllerRevision    apps         "apps/v1"                "controllerrevisions"    Namespaced Other    Lenient;
    Job                   batch        "batch/v1"               "jobs"                   Namespaced Workload Lenient;
    CronJob               batch        "batch/v1"               "cronjobs"               Namespaced Workload Lenient;
    Lease                 coordination "coordination.k8s.io/v1" "leases"                 Namespaced Other    Lenient;
    EndpointSlice         discovery    "discovery.k8s.io/v1"    "endpointslices"         Namespaced Other    Lenient;
    Ingress               networking   "networking.k8s.io/v1"   "ingresses"              Namespaced Other    Lenient;
    IngressClass          networking   "networking.k8s.io/v1"   "ingressclasses"         Cluster    Other    Lenient;
    NetworkPolicy         networking   "networking.k8s.io/v1"   "networkpolicies"        Namespaced Other    Lenient;
    } };
}

/// Each release of Kubernetes serves some of these versions, or none. They are not in the table, whose kinds have one
/// version and a schema in Kubernetes 1.34, so Berth reads them as it does custom resources.
pub const DEVICE_TAINT_RULES: [Kind; 3] = [
    Kind::new("resource.k8s.io/v1alpha3", "DeviceTaintRule", "devicetaintrules"),
    Kind::new("resource.k8s.io/v1beta2", "DeviceTaintRule", "devicetaintrules"),
    Kind::new("resource.k8s.io/v1", "DeviceTaintRule", "devicetaintrules"),
];

/// Whether a kind's objects have a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Namespaced,
    Cluster,
}

/// What a kind does to other objects. A simulation needs workloads and policies even if no plugin reads them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A controller makes pods for each object.
    Workload,
    /// The objects shape or bound new pods, claims or evictions.
    Policy,
    Other,
}

/// What the schema check makes of a value of the wrong type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    /// An error, because the whole kind is about placement.
    Strict,
    /// A warning, because most fields, such as `env`, do not bear on placement.
    Lenient,
}

struct Row {
    kind: Kind<'static>,
    scope: Scope,
    role: Role,
    strictness: Strictness,
}

macro_rules! define_built_in {
    ($($kind:ident $module:ident $version:literal $plural:literal $scope:ident $role:ident $strictness:ident;)*) => {
        /// A kind in the table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum BuiltIn {
            $($kind),*
        }

        impl BuiltIn {
            /// In the table's order.
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            /// `None` for any other spelling or version, and for a custom resource that reuses a name.
            pub fn named(api_version: &str, kind: &str) -> Option<Self> {
                match (kind, api_version) {
                    $((stringify!($kind), $version) => Some(Self::$kind),)*
                    _ => None,
                }
            }
        }

        const ROWS: &[Row] = &[$(Row {
            kind: Kind::new($version, stringify!($kind), $plural),
            scope: Scope::$scope,
            role: Role::$role,
            strictness: Strictness::$strictness,
        }),*];
    };
}
built_in_kinds!(define_built_in);

impl BuiltIn {
    /// The kind as a plugin declares it, with its API version and plural.
    pub const fn kind(self) -> Kind<'static> {
        self.row().kind
    }

    /// Such as `ReplicaSet`.
    pub const fn name(self) -> &'static str {
        self.kind().kind()
    }

    /// Such as `apps/v1`.
    pub const fn api_version(self) -> &'static str {
        self.kind().api_version()
    }

    pub const fn scope(self) -> Scope {
        self.row().scope
    }

    pub const fn role(self) -> Role {
        self.row().role
    }

    pub const fn strictness(self) -> Strictness {
        self.row().strictness
    }

    const fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }
}

/// Whether the table has all of this version's kinds, so that any other is a slip.
pub fn is_listed_in_full(api_version: &str) -> bool {
    ["v1", "apps/v1", "batch/v1"].contains(&api_version)
}

/// The API group, which is empty for the core group.
pub fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
