//! The storage kinds, and the fields of them that several plugins read.

use berth_sdk::{Cluster, Kind, Object, Pod, Value};

const STORAGE: &str = "storage.k8s.io/v1";
pub const CLAIMS: Kind = Kind::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
pub const VOLUMES: Kind = Kind::new("v1", "PersistentVolume", "persistentvolumes");
pub const CLASSES: Kind = Kind::new(STORAGE, "StorageClass", "storageclasses");
pub const CSI_NODES: Kind = Kind::new(STORAGE, "CSINode", "csinodes");
pub const CSI_DRIVERS: Kind = Kind::new(STORAGE, "CSIDriver", "csidrivers");
pub const CAPACITIES: Kind = Kind::new(STORAGE, "CSIStorageCapacity", "csistoragecapacities");
pub const ATTACHMENTS: Kind = Kind::new(STORAGE, "VolumeAttachment", "volumeattachments");

/// The annotation that has a claim provisioned for a node.
pub const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";
pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const REGION: &str = "topology.kubernetes.io/region";
pub const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
pub const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";
/// Separates the zones in the label of a volume that spans several.
pub const ZONE_SEPARATOR: &str = "__";

/// A string field. As in the API's own types, a missing one is empty.
pub fn text(value: Value<'_>) -> &str {
    value.as_str().unwrap_or_default()
}

/// What objects of the storage kinds have in common.
pub trait Fields<'a>: Copy {
    fn field(self, name: &str) -> Value<'a>;

    fn metadata(self, name: &str) -> Value<'a> {
        self.field("metadata").get(name)
    }

    fn spec(self, name: &str) -> Value<'a> {
        self.field("spec").get(name)
    }

    fn phase(self) -> Option<&'a str> {
        self.field("status").get("phase").as_str()
    }

    fn label(self, key: &str) -> Option<&'a str> {
        self.metadata("labels").get(key).as_str()
    }

    fn annotation(self, key: &str) -> Option<&'a str> {
        self.metadata("annotations").get(key).as_str()
    }

    fn is_terminating(self) -> bool {
        !self.metadata("deletionTimestamp").is_null()
    }

    /// The StorageClass of a claim or a volume. The old annotation outranks the field.
    fn class_name(self) -> &'a str {
        self.annotation("volume.beta.kubernetes.io/storage-class").unwrap_or(text(self.spec("storageClassName")))
    }

    fn access_modes(self) -> impl Iterator<Item = &'a str> {
        self.spec("accessModes").items().map(text)
    }
}

impl<'a> Fields<'a> for Object<'a> {
    fn field(self, name: &str) -> Value<'a> {
        self.document().get(name)
    }
}

/// A claim of the pod's namespace, or the API's words for its absence.
pub fn claim<'a>(cluster: Cluster<'a>, pod: Pod, name: &str) -> Result<Object<'a>, String> {
    let claim = cluster.objects(CLAIMS).get(pod.namespace(), name);
    claim.ok_or_else(|| format!("persistentvolumeclaim {name:?} not found"))
}

/// The volume that a claim names, whether or not their binding is complete.
pub fn volume_name(claim: Object<'_>) -> Option<&str> {
    claim.spec("volumeName").as_str().filter(|name| !name.is_empty())
}

pub fn waits_for_first_consumer(class: Object) -> bool {
    text(class.field("volumeBindingMode")) == "WaitForFirstConsumer"
}

/// An ephemeral volume may use only the claim that was made for its pod.
pub fn check_owner(claim: Object, pod: Pod) -> Result<(), String> {
    let mut owners = claim.metadata("ownerReferences").items();
    let controller = owners.find(|owner| owner.get("controller").as_bool() == Some(true));
    if controller.is_some_and(|owner| text(owner.get("uid")) == pod.uid()) {
        return Ok(());
    }
    let (namespace, claim, pod) = (pod.namespace(), claim.name(), pod.name());
    Err(format!("PVC {namespace}/{claim} was not created for pod {namespace}/{pod} (pod is not owner)"))
}
