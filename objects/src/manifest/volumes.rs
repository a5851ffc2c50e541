//! A pod's volumes: the claims that it mounts, and the disks that it names directly.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::Deserialize;
use serde::de::IgnoredAny;

use berth_abi::raw::detail::{ClaimData, DiskData};

/// An RBD image's name is repeated for each monitor, so one longer than this is replaced by its hash.
const LONGEST_IMAGE_NAME: usize = 128;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    name: String,
    persistent_volume_claim: Option<Box<Source>>,
    ephemeral: Option<IgnoredAny>,
    projected: Option<Projected>,
    image: Option<Image>,
    gce_persistent_disk: Option<Box<Source>>,
    aws_elastic_block_store: Option<Box<Source>>,
    azure_disk: Option<Box<Source>>,
    cinder: Option<Box<Source>>,
    portworx_volume: Option<Box<Source>>,
    vsphere_volume: Option<Box<Source>>,
    iscsi: Option<Box<Source>>,
    rbd: Option<Box<Source>>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    #[serde(rename = "claimName", alias = "pdName", alias = "volumeID", alias = "diskURI")]
    #[serde(alias = "volumePath", alias = "iqn", alias = "image")]
    id: String,
    read_only: bool,
    monitors: Option<Vec<String>>,
    pool: Option<String>,
}

#[derive(Deserialize)]
struct Image {
    reference: Option<String>,
}

#[derive(Deserialize)]
struct Projected {
    sources: Option<Vec<Projection>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Projection {
    pod_certificate: Option<PodCertificate>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodCertificate {
    key_type: Option<String>,
}

impl Source {
    /// Two pods name the same disk if they have one of these in common.
    fn disk_ids(&self) -> Vec<String> {
        let Some(monitors) = &self.monitors else { return vec![self.id.clone()] };
        let mut image = format!("{}/{}", self.pool.as_deref().unwrap_or("rbd"), self.id);
        if image.len() > LONGEST_IMAGE_NAME {
            image = format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(&image));
        }
        monitors.iter().map(|monitor| format!("{monitor}/{image}")).collect()
    }
}

impl Volume {
    /// The key types of the pod certificates that the volume projects.
    pub fn certificate_key_types(&self) -> impl Iterator<Item = &str> {
        let sources = self.projected.iter().flat_map(|projected| &projected.sources).flatten();
        sources.filter_map(|source| source.pod_certificate.as_ref()?.key_type.as_deref())
    }

    fn disk_sources(&self) -> [(&'static str, &Option<Box<Source>>); 8] {
        [
            ("gcePersistentDisk", &self.gce_persistent_disk),
            ("awsElasticBlockStore", &self.aws_elastic_block_store),
            ("azureDisk", &self.azure_disk),
            ("cinder", &self.cinder),
            ("portworxVolume", &self.portworx_volume),
            ("vsphereVolume", &self.vsphere_volume),
            ("iscsi", &self.iscsi),
            ("rbd", &self.rbd),
        ]
    }
}

pub fn claims(pod_name: &str, volumes: &[Volume]) -> Vec<ClaimData> {
    let mut claims = Vec::new();
    for volume in volumes {
        if let Some(claim) = &volume.persistent_volume_claim {
            claims.push(ClaimData { name: claim.id.clone(), is_ephemeral: false });
        }
        if volume.ephemeral.is_some() {
            claims.push(ClaimData { name: format!("{pod_name}-{}", volume.name), is_ephemeral: true });
        }
    }
    claims
}

pub fn disks(volumes: &[Volume]) -> Vec<DiskData> {
    let mut disks = Vec::new();
    for (field, source) in volumes.iter().flat_map(Volume::disk_sources) {
        let Some(source) = source else { continue };
        for id in source.disk_ids() {
            disks.push(DiskData { source: field.into(), id, is_read_only: source.read_only });
        }
    }
    disks
}

pub fn images(volumes: &[Volume]) -> Vec<String> {
    volumes.iter().filter_map(|volume| volume.image.as_ref()?.reference.clone()).collect()
}
