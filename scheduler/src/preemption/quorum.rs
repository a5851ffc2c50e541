//! Pods that do no work once too few of them run, and that are then evicted together.

use berth_abi::{Cluster, Pod};

/// What a plugin has said of a victim and its peers, which are in its namespace.
#[derive(Clone)]
pub(super) struct Quorum {
    /// The label whose value the peers share. `None` if they share their scheduling group.
    label: Option<String>,
    minimum: usize,
}

impl Quorum {
    pub fn new(label: &str, minimum: u32) -> Self {
        Self { label: (!label.is_empty()).then(|| label.into()), minimum: minimum as usize }
    }

    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    pub fn is_met_by(&self, running: usize) -> bool {
        running >= self.minimum
    }

    pub fn name_in<'a>(&self, pod: Pod<'a>) -> Option<&'a str> {
        match &self.label {
            Some(key) => pod.label(key),
            None => pod.scheduling_group(),
        }
    }

    pub fn peers_of<'a>(&self, victim: Pod<'a>, cluster: Cluster<'a>) -> Vec<Pod<'a>> {
        let Some(name) = self.name_in(victim) else { return Vec::new() };
        let Some(key) = &self.label else {
            return cluster.pods_in_scheduling_group(victim.namespace(), name).collect();
        };
        let sets = cluster.same_label_pods_with(key, name).filter(|set| set.namespace() == victim.namespace());
        sets.flat_map(|set| set.pods()).collect()
    }
}
