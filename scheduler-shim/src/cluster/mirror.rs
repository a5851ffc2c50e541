//! The JSON of every watched object, from which a planner builds its own copy of the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_abi::OwnedKind;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

/// One kind's objects, by their keys. A watch writes it on the I/O thread, so the scheduling thread spends nothing on it.
#[derive(Clone)]
pub struct Mirror {
    kind: Arc<OwnedKind>,
    objects: Arc<Mutex<BTreeMap<String, Arc<str>>>>,
}

impl Mirror {
    pub fn new(kind: OwnedKind) -> Self {
        Self { kind: Arc::new(kind), objects: Arc::default() }
    }

    pub fn kind(&self) -> &Arc<OwnedKind> {
        &self.kind
    }

    pub fn set(&self, key: &str, json: &str) {
        self.objects.lock().insert(key.into(), json.into());
    }

    pub fn remove(&self, key: &str) {
        self.objects.lock().remove(key);
    }

    pub fn retain(&self, keys: &FxHashSet<String>) {
        self.objects.lock().retain(|key, _| keys.contains(key));
    }

    pub fn objects(&self) -> Vec<Arc<str>> {
        self.objects.lock().values().cloned().collect()
    }
}
