//! The built-in kinds that the reader knows by name, and those that the caller wants.

use std::rc::Rc;

/// The API version, its namespaced kinds and its cluster-scoped kinds.
const KINDS: [(&str, &[&str], &[&str]); 11] = [
    (
        "v1",
        &[
            "Pod",
            "PersistentVolumeClaim",
            "Service",
            "ReplicationController",
            "LimitRange",
            "ResourceQuota",
            "ConfigMap",
            "ServiceAccount",
            "Endpoints",
            "PodTemplate",
            "Secret",
            "Event",
        ],
        &["Node", "Namespace", "PersistentVolume", "ComponentStatus"],
    ),
    ("apps/v1", &["Deployment", "StatefulSet", "ReplicaSet", "DaemonSet", "ControllerRevision"], &[]),
    ("batch/v1", &["Job", "CronJob"], &[]),
    ("policy/v1", &["PodDisruptionBudget"], &[]),
    ("scheduling.k8s.io/v1", &[], &["PriorityClass"]),
    ("node.k8s.io/v1", &[], &["RuntimeClass"]),
    ("storage.k8s.io/v1", &["CSIStorageCapacity"], &["StorageClass", "CSINode", "CSIDriver", "VolumeAttachment"]),
    ("resource.k8s.io/v1", &["ResourceClaim", "ResourceClaimTemplate"], &["ResourceSlice", "DeviceClass"]),
    ("coordination.k8s.io/v1", &["Lease"], &[]),
    ("discovery.k8s.io/v1", &["EndpointSlice"], &[]),
    ("networking.k8s.io/v1", &["Ingress", "NetworkPolicy"], &["IngressClass"]),
];

pub const WORKLOADS: [&str; 7] =
    ["Deployment", "StatefulSet", "Job", "ReplicaSet", "ReplicationController", "DaemonSet", "CronJob"];

/// What shapes other objects, and so is read even if no plugin wants it.
const POLICIES: [&str; 5] = ["PriorityClass", "RuntimeClass", "LimitRange", "StorageClass", "ResourceClaimTemplate"];

#[derive(Clone, Copy)]
pub struct BuiltIn {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub is_namespaced: bool,
}

impl BuiltIn {
    pub fn named(api_version: &str, kind: &str) -> Option<Self> {
        Self::meant_by(api_version, kind).filter(|meant| meant.api_version == api_version && meant.kind == kind)
    }

    /// The built-in kind that is meant, even if the case, number or version is wrong.
    pub fn meant_by(api_version: &str, written: &str) -> Option<Self> {
        let singular = written.strip_suffix('s').unwrap_or(written);
        let is_meant = |kind: &&str| kind.eq_ignore_ascii_case(written) || kind.eq_ignore_ascii_case(singular);
        let found = KINDS.into_iter().find_map(|(api_version, namespaced, cluster_scoped)| {
            let kind = namespaced.iter().chain(cluster_scoped).copied().find(is_meant)?;
            Some(Self { api_version, kind, is_namespaced: namespaced.contains(&kind) })
        })?;
        // A custom resource may reuse the name, as Longhorn's Node does, but its group has a dot.
        let written_group = group(api_version);
        let own_group = group(found.api_version);
        let is_padded =
            written_group.strip_suffix(".k8s.io").is_some_and(|short| short == own_group || short == "core");
        (!written_group.contains('.') || written_group == own_group || is_padded).then_some(found)
    }

    pub fn is_always_read(self) -> bool {
        WORKLOADS.contains(&self.kind) || POLICIES.contains(&self.kind)
    }
}

/// Whether the table has all of this version's kinds, so that any other is a slip.
pub fn is_listed_in_full(api_version: &str) -> bool {
    ["v1", "apps/v1", "batch/v1"].contains(&api_version)
}

pub fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

type Predicate = dyn Fn(&str, &str) -> bool;

/// The kinds that are of use.
#[derive(Clone)]
pub struct Wanted(Rc<Predicate>);

impl Wanted {
    pub fn new(predicate: impl Fn(&str, &str) -> bool + 'static) -> Self {
        Self(Rc::new(predicate))
    }

    pub fn includes(&self, api_version: &str, kind: &str) -> bool {
        match (api_version, kind) {
            ("v1", "Node" | "Pod") => true,
            ("v1", "Secret") => false,
            _ => self.0(api_version, kind),
        }
    }
}
