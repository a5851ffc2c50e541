//! Binding claims to their volumes, and parting them again.

use std::sync::Arc;

use berth_abi::Quantity;
use berth_objects::BuiltIn;
use berth_scheduler::ingest::Change;
use berth_scheduler::{Scheduler, Write};
use serde_json::{Value, json};

use super::{capacity, provisioner, store};
use crate::error::Error;
use crate::read::json::{self, quantity, set, text};

const CLAIM: BuiltIn = BuiltIn::PersistentVolumeClaim;
const VOLUME: BuiltIn = BuiltIn::PersistentVolume;
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";

fn class_of(scheduler: &Scheduler, claim: &Value) -> Option<Value> {
    store::get(scheduler, BuiltIn::StorageClass, "", crate::controllers::volume_matching::class_of(claim))
}

fn size_of(claim: &Value) -> Quantity {
    quantity(&claim["spec"]["resources"]["requests"]["storage"]).unwrap_or_default()
}

fn unbound_claim(scheduler: &Scheduler, namespace: &str, name: &str) -> Option<Value> {
    store::get(scheduler, CLAIM, namespace, name).filter(|claim| claim["spec"].get("volumeName").is_none())
}

fn bind(scheduler: &mut Scheduler, mut claim: Value, mut volume: Value) -> Result<(), Error> {
    let metadata = &claim["metadata"];
    let reference =
        json!({"namespace": metadata["namespace"], "name": metadata["name"], "uid": text(&metadata["uid"])});
    set(&mut volume, &["spec"], "claimRef", reference);
    set(&mut volume, &["status"], "phase", "Bound");
    set(&mut claim, &["spec"], "volumeName", volume["metadata"]["name"].clone());
    set(&mut claim, &["metadata", "annotations"], BIND_COMPLETED, "yes");
    set(&mut claim, &["status"], "phase", "Bound");
    store::put(scheduler, VOLUME, &volume)?;
    store::put(scheduler, CLAIM, &claim)
}

/// Carries out one of VolumeBinding's writes, with all that follows from it. Gives the reason if no volume can be made.
pub fn write(scheduler: &mut Scheduler, Write { path, patch, .. }: &Write) -> Result<Option<String>, Error> {
    match Vec::from_iter(path.split('/').skip(3))[..] {
        ["persistentvolumes", name] => {
            let reference = &patch["spec"]["claimRef"];
            let claim = unbound_claim(scheduler, text(&reference["namespace"]), text(&reference["name"]));
            if let Some((claim, volume)) = claim.zip(store::get(scheduler, VOLUME, "", name)) {
                bind(scheduler, claim, volume)?;
            }
        }
        ["namespaces", namespace, "persistentvolumeclaims", name] => {
            let node = text(&patch["metadata"]["annotations"][SELECTED_NODE]);
            let Some(claim) = unbound_claim(scheduler, namespace, name) else { return Ok(None) };
            let Some(class) = class_of(scheduler, &claim) else { return Ok(None) };
            if !capacity::take(scheduler, &class, node, size_of(&claim))? {
                return Ok(Some(format!("the node did not have enough free storage for PersistentVolumeClaim {name}")));
            }
            let volume = provisioner::volume_for(scheduler, &claim, &class, Some(node));
            bind(scheduler, claim, volume)?;
        }
        _ => {}
    }
    Ok(None)
}

/// Gives a new claim its volume, unless its class waits for a pod or makes none.
pub fn provision_at_once(scheduler: &mut Scheduler, namespace: &str, name: &str) -> Result<(), Error> {
    let Some(claim) = unbound_claim(scheduler, namespace, name) else { return Ok(()) };
    let Some(class) = class_of(scheduler, &claim) else { return Ok(()) };
    if class["volumeBindingMode"] == "WaitForFirstConsumer" || !provisioner::serves(&class, &claim) {
        return Ok(());
    }
    let volume = provisioner::volume_for(scheduler, &claim, &class, None);
    bind(scheduler, claim, volume)
}

/// An ephemeral volume goes with its pod. Its claim is made anew, for a pod that takes the old one's place.
pub fn release_ephemeral(scheduler: &mut Scheduler, uid: &str) -> Result<(), Error> {
    let Some(pod) = scheduler.pod_by_uid(uid).map(|pod| scheduler.cluster().pod_at(pod)) else { return Ok(()) };
    let ephemeral = pod.claims().iter().filter(|claim| claim.is_ephemeral());
    let claims =
        Vec::from_iter(ephemeral.filter_map(|claim| store::get(scheduler, CLAIM, pod.namespace(), claim.name())));
    let node = pod.spec_node_name().unwrap_or_default().to_owned();
    for mut claim in claims {
        let Some(volume) = claim["spec"]["volumeName"].as_str() else { continue };
        scheduler.apply(Change::Deleted { kind: Arc::new(VOLUME.kind().into()), key: format!("/{volume}") })?;
        if let Some(class) = class_of(scheduler, &claim) {
            capacity::give_back(scheduler, &class, &node, size_of(&claim))?;
        }
        json::remove(&mut claim, "/spec", "volumeName");
        json::remove(&mut claim, "/metadata/annotations", BIND_COMPLETED);
        json::remove(&mut claim, "/metadata/annotations", SELECTED_NODE);
        set(&mut claim, &[], "status", json!({"phase": "Pending"}));
        store::put(scheduler, CLAIM, &claim)?;
        provision_at_once(scheduler, text(&claim["metadata"]["namespace"]), text(&claim["metadata"]["name"]))?;
    }
    Ok(())
}
