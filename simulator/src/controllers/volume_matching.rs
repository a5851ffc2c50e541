//! The volume controller's search for a volume that suits a new claim.

use std::collections::HashSet;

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

/// `claims` are positions in `manifests`.
pub fn bind(manifests: &mut [Manifest], claims: &[usize]) -> Result<()> {
    if claims.is_empty() {
        return Ok(());
    }
    let late_classes = late_classes(manifests)?;
    let mut volumes = available_volumes(manifests)?;
    for &position in claims {
        let mut claim = manifests[position].tree()?;
        if volumes.is_empty() || claim["spec"].get("volumeName").is_some() {
            continue;
        }
        let Some(found) = find(&claim, &volumes, &late_classes)? else { continue };
        let mut volume = volumes.remove(found);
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

/// The volumes with the fewest access modes first, and then the smallest, which is the order of preference.
fn available_volumes(manifests: &[Manifest]) -> Result<Vec<Volume>> {
    let mut volumes = Vec::new();
    for (position, manifest) in manifests.iter().enumerate().filter(|(_, it)| it.is_core("PersistentVolume")) {
        let tree = manifest.tree()?;
        if tree["status"]["phase"] == "Available" && tree["metadata"].get("deletionTimestamp").is_none() {
            volumes.push(Volume { position, capacity: text(&tree["spec"]["capacity"]["storage"]).parse().ok(), tree });
        }
    }
    volumes.sort_by_key(|volume| (items(&volume.tree["spec"]["accessModes"]).len(), volume.capacity));
    Ok(volumes)
}

fn class_of(object: &Value) -> &str {
    let annotation = object["metadata"]["annotations"].get("volume.beta.kubernetes.io/storage-class");
    text(annotation.unwrap_or(&object["spec"]["storageClassName"]))
}

fn find(claim: &Value, volumes: &[Volume], late_classes: &HashSet<String>) -> Result<Option<usize>> {
    let request = text(&claim["spec"]["resources"]["requests"]["storage"]).parse::<Quantity>().ok();
    let is_enough = |volume: &Volume| {
        let spec = &volume.tree["spec"];
        volume.capacity >= request
            && ["volumeMode", "volumeAttributesClassName"].iter().all(|it| spec[it] == claim["spec"][it])
            && items(&claim["spec"]["accessModes"]).iter().all(|mode| items(&spec["accessModes"]).contains(mode))
    };
    let is_reserved = |volume: &Volume| {
        let claim_ref = &volume.tree["spec"]["claimRef"];
        claim_ref.get("uid").is_none() && ["namespace", "name"].iter().all(|it| claim_ref[it] == claim["metadata"][it])
    };
    let reserved = volumes.iter().position(|volume| is_reserved(volume) && is_enough(volume));
    if reserved.is_some() || late_classes.contains(class_of(claim)) {
        return Ok(reserved);
    }

    let selector = Document::parse(&claim["spec"]["selector"].to_string())?;
    let Ok(selector) = OwnedSelector::read(selector.value()) else { return Ok(None) };
    let is_suitable = |volume: &Volume| {
        let labels = &volume.tree["metadata"]["labels"];
        volume.tree["spec"].get("claimRef").is_none()
            && class_of(&volume.tree) == class_of(claim)
            && selector.as_ref().is_none_or(|selector| selector.matches_by(|key| labels[key].as_str()))
    };
    Ok(volumes.iter().position(|volume| is_suitable(volume) && is_enough(volume)))
}
