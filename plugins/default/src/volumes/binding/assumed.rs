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

/// In the store, it follows the object's revision, which can so be read by itself.
#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(skip)]
    revision: u64,
    value: String,
    /// The UIDs of the pods that rely on the entry. Pods that share a claim share the entry.
    pods: Vec<String>,
}

/// A volume's name, or a claim's `namespace/name`.
fn key(object: Object) -> String {
    match object.namespace() {
        "" => object.name().into(),
        namespace => format!("{namespace}/{}", object.name()),
    }
}

/// How an assumption about a volume names its claim.
pub fn claim_id(claim: Object) -> String {
    format!("{}/{}", key(claim), text(claim.metadata("uid")))
}

fn in_force(cycle: &Cycle, key: &str) -> Option<Entry> {
    let (revision, json) = cycle.store().get(key)?.split_first_chunk()?;
    let entry = Entry { revision: u64::from_le_bytes(*revision), ..serde_json::from_slice(json).ok()? };
    let object = match key.split_once('/') {
        Some((namespace, name)) => cycle.cluster().objects(CLAIMS).get(namespace, name)?,
        None => cycle.cluster().objects(VOLUMES).get("", key)?,
    };
    (object.revision() == entry.revision).then_some(entry)
}

fn save(cycle: &Cycle, key: &str, entry: &Entry) {
    match serde_json::to_vec(entry) {
        Ok(json) if !entry.pods.is_empty() => {
            cycle.store_set(key, &[&entry.revision.to_le_bytes(), &json[..]].concat())
        }
        _ => cycle.store_remove(key),
    }
}

/// A volume's assumed [`claim_id`], or a claim's assumed node.
pub fn value(cycle: &Cycle, object: Object) -> Option<String> {
    in_force(cycle, &key(object)).map(|entry| entry.value)
}

/// Whether the volume, which now has this revision, is assumed to have a claim.
pub fn has_claim(cycle: &Cycle, volume: &str, revision: u64) -> bool {
    cycle.store().get(volume).is_some_and(|entry| entry.starts_with(&revision.to_le_bytes()))
}

/// The names of the volumes that are assumed to have this claim.
pub fn volumes_of(cycle: &Cycle, claim: Object) -> Vec<String> {
    let id = claim_id(claim);
    // Searching an entry's text costs far less than reading it.
    let mentions_claim = |entry: &[u8]| {
        let json = entry.get(size_of::<u64>()..).unwrap_or_default();
        str::from_utf8(json).is_ok_and(|text| text.contains(claim.name()))
    };
    let keys = cycle.store().iter().filter(|(_, entry)| mentions_claim(entry)).map(|(key, _)| key);
    let own = keys.filter(|key| in_force(cycle, key).is_some_and(|entry| entry.value == id));
    own.filter(|key| !key.contains('/')).map(String::from).collect()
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
pub fn release_all(cycle: &Cycle) {
    for (key, _) in cycle.store().iter() {
        withdraw_from(cycle, key);
    }
}

fn withdraw_from(cycle: &Cycle, key: &str) {
    let uid = cycle.pod().uid();
    match in_force(cycle, key) {
        Some(mut entry) if entry.pods.iter().any(|pod| pod == uid) => {
            entry.pods.retain(|pod| pod != uid);
            save(cycle, key, &entry);
        }
        Some(_) => {}
        None => cycle.store_remove(key),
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

    pub fn release(&self, cycle: &Cycle) {
        withdraw_from(cycle, &self.key);
    }

    /// Drops the entry if it has lapsed.
    pub fn settle(&self, cycle: &Cycle) {
        if in_force(cycle, &self.key).is_none() {
            cycle.store_remove(&self.key);
        }
    }
}
