//! The volumes of a pod that count against a CSI driver's limit.

use std::borrow::Cow;

use berth_sdk::{Cluster, Cycle, Object, Pod, Status};

use crate::volumes::migration::InTree;
use crate::volumes::objects::{self, CLASSES, Fields, NO_PROVISIONER, VOLUMES, text};

/// Local volumes have no driver. The other two are in-tree, but kube-scheduler never counts them.
const UNCOUNTED_PROVISIONERS: [&str; 3] = [NO_PROVISIONER, "kubernetes.io/azure-file", "kubernetes.io/vsphere-volume"];

/// A volume that counts against a driver's limit.
pub struct Attachable<'a> {
    pub driver: Cow<'a, str>,
    pub handle: Cow<'a, str>,
    in_tree: Option<InTree>,
}

impl<'a> Attachable<'a> {
    fn migrated(plugin: InTree, handle: String) -> Self {
        Self { driver: plugin.driver().into(), handle: handle.into(), in_tree: Some(plugin) }
    }

    fn of_claim(cluster: Cluster<'a>, claim: Object<'a>) -> Option<Self> {
        let Some(volume) = objects::volume_name(claim).and_then(|name| cluster.objects(VOLUMES).get("", name)) else {
            let provisioner = text(cluster.objects(CLASSES).get("", claim.class_name())?.field("provisioner"));
            if UNCOUNTED_PROVISIONERS.contains(&provisioner) {
                return None;
            }
            let in_tree = InTree::of_provisioner(provisioner);
            // The NUL sets this handle apart from the handles of real volumes.
            let handle = format!("\0{}/{}", claim.namespace(), claim.name()).into();
            return Some(Self { driver: in_tree.map_or(provisioner, |it| it.driver()).into(), handle, in_tree });
        };
        let csi = volume.spec("csi");
        if let Some((driver, handle)) = csi.get("driver").as_str().zip(csi.get("volumeHandle").as_str()) {
            return Some(Self { driver: driver.into(), handle: handle.into(), in_tree: None });
        }
        let plugin = InTree::of_volume(volume)?;
        Some(Self::migrated(plugin, plugin.volume_handle(volume).ok()?))
    }

    /// Only Portworx still waits for the node to say that it has migrated.
    pub fn counts_for(&self, driver: &str, has_migrated_portworx: bool) -> bool {
        self.driver == driver && (self.in_tree != Some(InTree::Portworx) || has_migrated_portworx)
    }

    pub fn into_owned(self) -> Attachable<'static> {
        let Self { driver, handle, in_tree } = self;
        Attachable { driver: driver.into_owned().into(), handle: handle.into_owned().into(), in_tree }
    }
}

/// Adds a pod's volumes to `found`. Only the pod being placed must have all its claims.
pub fn collect<'a>(cycle: &Cycle<'a>, pod: Pod, is_new: bool, found: &mut Vec<Attachable<'a>>) -> Result<(), Status> {
    for mounted in pod.claims() {
        let claim = match objects::claim(cycle.cluster(), pod, mounted.name()) {
            Ok(claim) => claim,
            Err(_) if !is_new => continue,
            Err(why) => {
                return Err(Status::unresolvable(format!(
                    "looking up PVC {}/{}: {why}",
                    pod.namespace(),
                    mounted.name()
                )));
            }
        };
        if mounted.is_ephemeral() {
            objects::check_owner(claim, pod).map_err(Status::error)?;
        }
        found.extend(Attachable::of_claim(cycle.cluster(), claim));
    }
    for disk in pod.disks() {
        let Some(plugin) = InTree::of_source(disk.source()) else { continue };
        let unusable =
            |why| Status::error(format!("converting a volume of pod {} from inline to csi: {why}", pod.name()));
        found.push(Attachable::migrated(plugin, plugin.handle(disk.id(), "").map_err(unusable)?));
    }
    Ok(())
}
