//! In-tree volumes, as the CSI drivers that replaced their plugins see them.

use berth_sdk::{Object, OwnedRequirement};

use super::node_selector::NodeSelector;
use super::objects::{BETA_REGION, BETA_ZONE, Fields, REGION, ZONE, ZONE_SEPARATOR, text};

/// An in-tree plugin whose volumes kube-scheduler translates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InTree {
    Aws,
    Azure,
    Cinder,
    Gce,
    Portworx,
}

impl InTree {
    const ALL: [Self; 5] = [Self::Aws, Self::Azure, Self::Cinder, Self::Gce, Self::Portworx];

    fn name(self) -> &'static str {
        match self {
            Self::Aws => "kubernetes.io/aws-ebs",
            Self::Azure => "kubernetes.io/azure-disk",
            Self::Cinder => "kubernetes.io/cinder",
            Self::Gce => "kubernetes.io/gce-pd",
            Self::Portworx => "kubernetes.io/portworx-volume",
        }
    }

    pub fn driver(self) -> &'static str {
        match self {
            Self::Aws => "ebs.csi.aws.com",
            Self::Azure => "disk.csi.azure.com",
            Self::Cinder => "cinder.csi.openstack.org",
            Self::Gce => "pd.csi.storage.gke.io",
            Self::Portworx => "pxd.portworx.com",
        }
    }

    /// The volume source's field, and the field in it that identifies the disk.
    fn source(self) -> (&'static str, &'static str) {
        match self {
            Self::Aws => ("awsElasticBlockStore", "volumeID"),
            Self::Azure => ("azureDisk", "diskURI"),
            Self::Cinder => ("cinder", "volumeID"),
            Self::Gce => ("gcePersistentDisk", "pdName"),
            Self::Portworx => ("portworxVolume", "volumeID"),
        }
    }

    pub fn of_provisioner(provisioner: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|plugin| plugin.name() == provisioner)
    }

    pub fn of_source(source: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|plugin| plugin.source().0 == source)
    }

    pub fn of_volume(volume: Object) -> Option<Self> {
        Self::ALL.into_iter().find(|plugin| !volume.spec(plugin.source().0).is_null())
    }

    /// Whether the node's kubelet says that it has handed this plugin over to the driver.
    pub fn is_migrated_on(self, csi_node: Object) -> bool {
        let migrated = csi_node.annotation("storage.alpha.kubernetes.io/migrated-plugins");
        migrated.is_some_and(|names| names.split(',').any(|name| name == self.name()))
    }

    /// The driver's handle for a disk. `zones` is the zone label of its volume, or empty.
    pub fn handle(self, id: &str, zones: &str) -> Result<String, String> {
        match (self, id.strip_prefix("aws://")) {
            (Self::Aws, Some(url)) => {
                let handle = url.split_once('/').map_or("", |(_zone, path)| path.trim_matches('/'));
                let is_valid = handle.starts_with("vol-") && !handle.contains('/');
                is_valid.then(|| handle.into()).ok_or_else(|| format!("Invalid format for AWS volume ({id})"))
            }
            (Self::Gce, _) => Ok(format!("projects/UNSPECIFIED/{}/disks/{id}", gce_location(zones)?)),
            _ => Ok(id.into()),
        }
    }

    /// The driver's handle for a PersistentVolume of this plugin.
    pub fn volume_handle(self, volume: Object) -> Result<String, String> {
        let (source, id) = self.source();
        let source = volume.spec(source);
        if let Some(kind) = source.get("kind").as_str().filter(|kind| !kind.eq_ignore_ascii_case("managed")) {
            return Err(format!("kind({kind}) is not supported in csi migration"));
        }
        let zones = [BETA_ZONE, ZONE].into_iter().filter_map(|key| volume.label(key)).find(|zones| !zones.is_empty());
        self.handle(text(source.get(id)), zones.unwrap_or_default())
    }

    /// The volume's node affinity, with zones under the driver's own label.
    pub fn translate(self, volume: Object, mut affinity: NodeSelector) -> Result<NodeSelector, String> {
        self.volume_handle(volume)?;
        let driver_zone = match self {
            Self::Aws => "topology.ebs.csi.aws.com/zone",
            Self::Cinder => "topology.cinder.csi.openstack.org/zone",
            Self::Gce => "topology.gke.io/zone",
            Self::Azure | Self::Portworx => return Ok(affinity),
        };
        let in_affinity = [ZONE, BETA_ZONE].into_iter().find(|key| affinity.requirements().any(|it| it.key == *key));
        let in_labels = || [ZONE, BETA_ZONE].into_iter().find(|key| volume.label(key).is_some());
        let Some(zone) = in_affinity.or_else(in_labels) else { return Ok(affinity) };
        if !rename(&mut affinity, zone, driver_zone) {
            let zones = volume.label(zone).unwrap_or_default().split(ZONE_SEPARATOR).filter(|zone| !zone.is_empty());
            let requirement = OwnedRequirement::one_of(driver_zone, zones);
            if !requirement.values.is_empty() {
                affinity.edit_terms(|term| term.push(requirement.clone()));
            }
        }
        if zone == BETA_ZONE {
            rename(&mut affinity, BETA_REGION, REGION);
        }
        Ok(affinity)
    }
}

/// Renames a key if any requirement lists values for it, and tells whether one does.
fn rename(affinity: &mut NodeSelector, old: &str, new: &str) -> bool {
    let has_values = affinity.requirements().any(|it| it.key == old && !it.values.is_empty());
    if has_values {
        affinity.edit_terms(|term| {
            for requirement in term.iter_mut().filter(|requirement| requirement.key == old) {
                requirement.key = new.into();
            }
        });
    }
    has_values
}

fn gce_location(zones: &str) -> Result<String, String> {
    if !zones.contains(ZONE_SEPARATOR) {
        return Ok(format!("zones/{}", if zones.is_empty() { "UNSPECIFIED" } else { zones }));
    }
    let mut regions = zones
        .split(ZONE_SEPARATOR)
        .map(|zone| zone.rsplit_once('-').map(|(region, _)| region).filter(|region| region.matches('-').count() == 1));
    match regions.next().flatten() {
        Some(region) if regions.all(|other| other == Some(region)) => Ok(format!("regions/{region}")),
        _ => Err(format!("failed to get region from zones: {zones}")),
    }
}
