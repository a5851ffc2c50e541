//! The volume controller's search for a volume that suits a new claim.

use std::collections::{HashMap, HashSet, VecDeque};

use anyhow::Result;
use berth_abi::{OwnedSelector, Quantity};
use berth_objects::Document;
use serde_json::{Value, json};

use crate::read::Manifest;
use crate::read::json::{compact, items, set, text};

struct Volume {
    position: usize,
    tree: Value,
    capacity: Option<Quantity>,
}

impl Volume {
    fn has_the_modes_of(&self, claim: &Value) -> bool {
        let spec = &self.tree["spec"];
        ["volumeMode", "volumeAttributesClassName"].iter().all(|it| spec[it] == claim["spec"][it])
            && items(&claim["spec"]["accessModes"]).iter().all(|mode| items(&spec["accessModes"]).contains(mode))
    }
}

/// The claims that a volume is open to.
#[derive(PartialEq, Eq, Hash)]
enum Audience {
    Claim { namespace: String, name: String },
    Class(String),
}

impl Audience {
    /// Reads a `claimRef`, or a claim's `metadata`.
    fn claim(fields: &Value) -> Self {
        Self::Claim { namespace: text(&fields["namespace"]).into(), name: text(&fields["name"]).into() }
    }

    /// `None` if the volume is bound already.
    fn of_volume(volume: &Value) -> Option<Self> {
        match volume["spec"].get("claimRef") {
            Some(claim_ref) => claim_ref.get("uid").is_none().then(|| Self::claim(claim_ref)),
            None => Some(Self::Class(class_of(volume).into())),
        }
    }
}

/// Each audience's volumes, in the order of preference: the fewest access modes first, and then the smallest.
struct Available(HashMap<Audience, VecDeque<Volume>>);

impl Available {
    fn new(manifests: &[Manifest]) -> Result<Self> {
        let mut volumes = Vec::new();
        for (position, manifest) in manifests.iter().enumerate().filter(|(_, it)| it.is_core("PersistentVolume")) {
            let tree = manifest.tree()?;
            if tree["status"]["phase"] == "Available" && tree["metadata"].get("deletionTimestamp").is_none() {
                let capacity = text(&tree["spec"]["capacity"]["storage"]).parse().ok();
                volumes.push(Volume { position, capacity, tree });
            }
        }
        volumes.sort_by_cached_key(|volume| (items(&volume.tree["spec"]["accessModes"]).len(), volume.capacity));
        let mut by_audience = HashMap::<_, VecDeque<_>>::new();
        for volume in volumes {
            if let Some(audience) = Audience::of_volume(&volume.tree) {
                by_audience.entry(audience).or_default().push_back(volume);
            }
        }
        Ok(Self(by_audience))
    }

    fn take_for(&mut self, claim: &Value, late_classes: &HashSet<String>) -> Result<Option<Volume>> {
        let reserved = self.take_first(&Audience::claim(&claim["metadata"]), claim, None);
        if reserved.is_some() || late_classes.contains(class_of(claim)) {
            return Ok(reserved);
        }
        let selector = Document::parse(&claim["spec"]["selector"].to_string())?;
        let Ok(selector) = OwnedSelector::read(selector.value()) else { return Ok(None) };
        Ok(self.take_first(&Audience::Class(class_of(claim).into()), claim, selector.as_ref()))
    }

    fn take_first(&mut self, audience: &Audience, claim: &Value, selector: Option<&OwnedSelector>) -> Option<Volume> {
        let request = text(&claim["spec"]["resources"]["requests"]["storage"]).parse::<Quantity>().ok();
        let is_selected = |volume: &Volume| {
            selector.is_none_or(|selector| selector.matches_by(|key| volume.tree["metadata"]["labels"][key].as_str()))
        };
        let volumes = self.0.get_mut(audience)?;
        let suits =
            |volume: &Volume| volume.capacity >= request && is_selected(volume) && volume.has_the_modes_of(claim);
        let found = volumes.iter().position(suits)?;
        volumes.remove(found)
    }
}

/// `claims` are positions in `manifests`.
pub fn bind(manifests: &mut [Manifest], claims: &[usize]) -> Result<()> {
    if claims.is_empty() {
        return Ok(());
    }
    let late_classes = late_classes(manifests)?;
    let mut volumes = Available::new(manifests)?;
    for &position in claims {
        let mut claim = manifests[position].tree()?;
        if claim["spec"].get("volumeName").is_some() {
            continue;
        }
        let Some(mut volume) = volumes.take_for(&claim, &late_classes)? else {
            manifests[position].awaits_volume = true;
            continue;
        };
        let Manifest { namespace, name, .. } = &manifests[position];
        let claim_ref = json!({"kind": "PersistentVolumeClaim", "namespace": namespace, "name": name});
        set(&mut volume.tree, &["spec"], "claimRef", claim_ref);
        set(&mut volume.tree, &["status"], "phase", "Bound");
        set(&mut claim, &["spec"], "volumeName", &*manifests[volume.position].name);
        set(&mut claim, &["metadata", "annotations"], "pv.kubernetes.io/bind-completed", "yes");
        set(&mut claim, &["status"], "phase", "Bound");
        manifests[position].json = compact(&claim);
        manifests[volume.position].json = compact(&volume.tree);
    }
    Ok(())
}

/// The classes that leave the choice of a volume to the scheduler.
fn late_classes(manifests: &[Manifest]) -> Result<HashSet<String>> {
    let mut names = HashSet::new();
    for class in manifests.iter().filter(|manifest| manifest.kind == "StorageClass") {
        if class.tree()?["volumeBindingMode"] == "WaitForFirstConsumer" {
            names.insert(class.name.clone());
        }
    }
    Ok(names)
}

pub fn class_of(object: &Value) -> &str {
    let annotation = object["metadata"]["annotations"].get("volume.beta.kubernetes.io/storage-class");
    text(annotation.unwrap_or(&object["spec"]["storageClassName"]))
}
