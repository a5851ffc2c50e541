//! The whole of each object, of which the cache keeps only what plugins read.

use std::sync::Arc;

use berth_abi::{Kind, Pod};
use rustc_hash::FxHashMap;

/// The JSON of pods and nodes.
#[derive(Default)]
pub struct Manifests(FxHashMap<String, Arc<str>>);

fn key_of(kind: Kind, namespace: &str, name: &str) -> String {
    [kind.kind(), namespace, name].join("/")
}

impl Manifests {
    pub fn add(&mut self, kind: Kind, namespace: &str, name: &str, json: Arc<str>) {
        self.0.insert(key_of(kind, namespace, name), json);
    }

    pub fn json(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Arc<str>> {
        self.0.get(&key_of(kind, namespace, name))
    }

    pub fn of_pod(&self, pod: Pod) -> Option<&Arc<str>> {
        self.json(Kind::POD, pod.namespace(), pod.name())
    }
}
