use serde_json::Value;

use super::json::{compact, text};

/// An object as the API server would hold it.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    /// The prefix of any error about the object, such as `cluster.yaml: Pod default/web`.
    pub origin: String,
    pub api_version: String,
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
    /// Compact and defaulted, with no nulls and no `managedFields`.
    pub json: String,
    pub turn: Option<Box<Turn>>,
    /// It is a new PersistentVolumeClaim that no volume suits.
    pub awaits_volume: bool,
}

impl Manifest {
    pub(crate) fn new(origin: String, tree: &Value) -> Self {
        Self {
            origin,
            api_version: text(&tree["apiVersion"]).into(),
            kind: text(&tree["kind"]).into(),
            namespace: text(&tree["metadata"]["namespace"]).into(),
            name: text(&tree["metadata"]["name"]).into(),
            json: compact(tree),
            turn: None,
            awaits_volume: false,
        }
    }

    pub(crate) fn tree(&self) -> serde_json::Result<Value> {
        serde_json::from_str(&self.json)
    }

    /// Whether the object is of this kind of the core group, rather than a custom resource of the same name.
    pub fn is_core(&self, kind: &str) -> bool {
        self.api_version == "v1" && self.kind == kind
    }
}

/// When a controller creates a pod, and what it does once that is placed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    /// The name of the pod that must be placed first.
    pub after: Option<String>,
    /// The UID of a pod of an older revision.
    pub then_deletes: Option<String>,
    /// Why the API server would never take the pod.
    pub refusal: Option<String>,
}
