//! The assume cache: choices that the watch does not show yet, kept in the plugin's store.
//!
//! An entry is in force only for the revision of the object that it was made against. It thus
//! lapses the moment that the watch brings another.

use berth_sdk::{Cycle, Object};
use serde::{Deserialize, Serialize};

use crate::volumes::objects::{CLAIMS, Fields, SELECTED_NODE, VOLUMES, text};

/// That a volume has a claim, or that a claim has a selected node.
#[derive(Clone)]
pub struct Assumption {
    key: String,
    revision: u64,
    value: String,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    revision: u64,
    value: String,
    /// The UIDs of the pods that rely on the entry. Pods that share a claim share the entry.
    pods: Vec<String>,
}

/// `namespace/name`. The namespace is empty for a volume, and only for a volume.
fn key(object: Object) -> String {
    format!("{}/{}", object.namespace(), object.name())
}

/// How an assumption about a volume names its claim.
pub fn claim_id(claim: Object) -> String {
    format!("{}/{}", key(claim), text(claim.metadata("uid")))
}

fn in_force(cycle: &Cycle, key: &str) -> Option<Entry> {
    let entry: Entry = serde_json::from_slice(cycle.store().get(key)?).ok()?;
    let (namespace, name) = key.split_once('/')?;
    let object = cycle.cluster().objects(if namespace.is_empty() { VOLUMES } else { CLAIMS }).get(namespace, name)?;
    (object.revision() == entry.revision).then_some(entry)
}

fn save(cycle: &Cycle, key: &str, entry: &Entry) {
    match serde_json::to_vec(entry) {
        Ok(bytes) if !entry.pods.is_empty() => cycle.store_set(key, &bytes),
        _ => cycle.store_remove(key),
    }
}

/// A volume's assumed [`claim_id`], or a claim's assumed node.
pub fn value(cycle: &Cycle, object: Object) -> Option<String> {
    in_force(cycle, &key(object)).map(|entry| entry.value)
}

/// Whether the volume of this name is assumed to have a claim.
pub fn has_claim(cycle: &Cycle, volume: &str) -> bool {
    in_force(cycle, &["/", volume].concat()).is_some()
}

/// The names of the volumes that are assumed to have this claim.
pub fn volumes_of(cycle: &Cycle, claim: Object) -> Vec<String> {
    let id = claim_id(claim);
    // Searching an entry's text costs far less than reading it.
    let mentions_claim = |entry: &[u8]| str::from_utf8(entry).is_ok_and(|text| text.contains(claim.name()));
    let keys = cycle.store().iter().filter(|(_, entry)| mentions_claim(entry)).map(|(key, _)| key);
    let own = keys.filter(|key| in_force(cycle, key).is_some_and(|entry| entry.value == id));
    own.filter_map(|key| key.strip_prefix('/')).map(String::from).collect()
}

/// The node for which another pod is about to have the claim provisioned, if the volume can serve further nodes too.
pub fn node_of_shareable(cycle: &Cycle, claim: Object) -> Option<String> {
    // An earlier attempt of the pod's group may have begun the provisioning.
    let begun = || claim.annotation(SELECTED_NODE).filter(|_| cycle.is_in_group()).map(String::from);
    value(cycle, claim).or_else(begun).filter(|_| is_shareable(claim))
}

pub fn is_shareable(claim: Object) -> bool {
    claim.access_modes().any(|mode| mode == "ReadWriteMany")
}

/// Withdraws the pod from every entry. This needs no cycle state, which a trap would have lost.
pub fn release(cycle: &Cycle) {
    let uid = cycle.pod().uid();
    for (key, _) in cycle.store().iter() {
        match in_force(cycle, key) {
            Some(mut entry) if entry.pods.iter().any(|pod| pod == uid) => {
                entry.pods.retain(|pod| pod != uid);
                save(cycle, key, &entry);
            }
            Some(_) => {}
            None => cycle.store_remove(key),
        }
    }
}

impl Assumption {
    pub fn new(object: Object, value: String) -> Self {
        Self { key: key(object), revision: object.revision(), value }
    }

    /// Whether the object is still as it was before the write.
    pub fn is_ahead_of(&self, object: Object) -> bool {
        object.revision() == self.revision
    }

    pub fn hold(&self, cycle: &Cycle) {
        let mut pods = in_force(cycle, &self.key).map(|entry| entry.pods).unwrap_or_default();
        pods.push(cycle.pod().uid().into());
        save(cycle, &self.key, &Entry { revision: self.revision, value: self.value.clone(), pods });
    }

    /// Drops the entry if it has lapsed.
    pub fn settle(&self, cycle: &Cycle) {
        if in_force(cycle, &self.key).is_none() {
            cycle.store_remove(&self.key);
        }
    }
}
