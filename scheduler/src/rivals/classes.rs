//! Pending pods, sorted so that pods which ask the same of a node are judged once.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use berth_abi::{Cluster, Operator, Pod, PodId};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// A new pod is compared with at most so many classes, and otherwise begins a class of its own.
const MAX_COMPARISONS: usize = 16;

/// Pods that ask the same of a node. There is at least one.
pub(super) type Class = BTreeSet<PodId>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ClassId {
    /// Equal for pods that may be alike.
    hash: u64,
    serial: u64,
}

enum Place {
    Class(ClassId),
    Pinned(String),
}

#[derive(Default)]
pub(super) struct Classes {
    classes: BTreeMap<ClassId, Class>,
    /// The pods that name one node, as each of a DaemonSet does, by that node.
    pinned: FxHashMap<String, FxHashMap<PodId, Class>>,
    places: FxHashMap<PodId, Place>,
    serials: u64,
}

fn pinned_node<'a>(pod: Pod<'a>) -> Option<&'a str> {
    let [term] = pod.required_node_affinity()? else { return None };
    let field = term.match_fields().iter().find(|field| field.operator() == Operator::In)?;
    field.values().next().filter(|_| field.values().len() == 1)
}

impl Classes {
    pub fn insert(&mut self, pod: Pod, cluster: Cluster) {
        self.remove(pod.id());
        let place = match pinned_node(pod) {
            Some(node) => {
                self.pinned.entry(node.into()).or_default().insert(pod.id(), Class::from([pod.id()]));
                Place::Pinned(node.into())
            }
            None => {
                let id = self.class_of(pod, cluster);
                self.classes.entry(id).or_default().insert(pod.id());
                Place::Class(id)
            }
        };
        self.places.insert(pod.id(), place);
    }

    pub fn remove(&mut self, pod: PodId) {
        match self.places.remove(&pod) {
            Some(Place::Class(id)) => {
                let Some(class) = self.classes.get_mut(&id) else { return };
                class.remove(&pod);
                if class.is_empty() {
                    self.classes.remove(&id);
                }
            }
            Some(Place::Pinned(node)) => {
                let Some(pods) = self.pinned.get_mut(&node) else { return };
                pods.remove(&pod);
                if pods.is_empty() {
                    self.pinned.remove(&node);
                }
            }
            None => {}
        }
    }

    /// Every class but those that name another node.
    pub fn for_node(&self, node: &str) -> impl Iterator<Item = &Class> {
        self.classes.values().chain(self.pinned.get(node).into_iter().flat_map(|pods| pods.values()))
    }

    fn class_of(&mut self, pod: Pod, cluster: Cluster) -> ClassId {
        let requests = pod.requests();
        let hash = FxBuildHasher.hash_one((pod.namespace(), requests.cpu_millis, requests.memory));
        let is_alike = |class: &Class| {
            let other = class.first().map(|first| cluster.pod_at(*first));
            other.is_some_and(|other| {
                pod.asks_the_same_as(other) && pod.has_resource_claims() == other.has_resource_claims()
            })
        };
        let similar = self.classes.range(ClassId { hash, serial: 0 }..=ClassId { hash, serial: u64::MAX });
        if let Some((id, _)) = similar.rev().take(MAX_COMPARISONS).find(|(_, class)| is_alike(class)) {
            return *id;
        }
        self.serials += 1;
        ClassId { hash, serial: self.serials }
    }
}
