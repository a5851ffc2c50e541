//! The pods and ReplicaSets in the files that belong to each workload.

use std::collections::HashMap;

use berth_objects::BuiltIn;

use crate::read::key::Key;
use crate::read::object::{Object, Progress};

#[derive(Default)]
pub struct Family<'a> {
    pub pods: Vec<&'a Object>,
    pub replica_sets: Vec<&'a Object>,
}

impl<'a> Family<'a> {
    /// The pods that a controller counts.
    pub fn active_pods(&self) -> Vec<&'a Object> {
        self.pods.iter().copied().filter(|pod| pod.progress().is_active()).collect()
    }

    pub fn succeeded(&self) -> usize {
        self.pods.iter().filter(|pod| pod.progress() == Progress::Succeeded).count()
    }
}

/// A pod belongs to its owner, and to the owner of its ReplicaSet or Job.
pub fn families(objects: &[Object]) -> HashMap<Key, Family<'_>> {
    let mut families = HashMap::<Key, Family>::new();
    let mut owners_of = HashMap::new();
    for object in objects.iter().filter(|object| object.is(BuiltIn::ReplicaSet) || object.is(BuiltIn::Job)) {
        owners_of.insert(object.key(), object);
        if object.is(BuiltIn::ReplicaSet) {
            for owner in object.owner_keys() {
                families.entry(owner).or_default().replica_sets.push(object);
            }
        }
    }
    for pod in objects.iter().filter(|object| object.is(BuiltIn::Pod)) {
        let parents = pod.owner_keys().filter_map(|owner| owners_of.get(&owner));
        for owner in pod.owner_keys().chain(parents.flat_map(|parent| parent.owner_keys())) {
            let pods = &mut families.entry(owner).or_default().pods;
            if pods.last().is_none_or(|last| last.name() != pod.name()) {
                pods.push(pod);
            }
        }
    }
    families
}
