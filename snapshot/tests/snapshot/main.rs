//! The snapshot, through its public interface.

mod describe;
mod events;
mod full;
mod ids;
mod manifests;
mod mapped;
mod memory;
mod model;
mod node_keys;
mod object_changes;
mod privacy;
mod properties;
mod read_only;
mod requests;
mod stores;

use berth_abi::NodeId;
use berth_objects::{Document, NodeRecord, PodRecord};
use berth_snapshot::Snapshot;
use serde_json::{Value, json};

fn document(manifest: &Value) -> Document {
    Document::parse(&manifest.to_string()).unwrap()
}

fn node(manifest: &Value) -> NodeRecord {
    NodeRecord::parse(&manifest.to_string()).unwrap()
}

fn pod(manifest: &Value) -> PodRecord {
    PodRecord::parse(&manifest.to_string()).unwrap()
}

fn add_node(snapshot: &mut Snapshot, name: &str) -> NodeId {
    snapshot.set_node(&node(&json!({"metadata": {"name": name}}))).unwrap();
    snapshot.cluster().node(name).unwrap().id()
}

/// A JSON merge patch.
fn patched(base: &Value, patch: &Value) -> Value {
    let Some(fields) = patch.as_object() else { return patch.clone() };
    let mut merged = base.as_object().cloned().unwrap_or_default();
    for (key, value) in fields {
        let old = merged.remove(key).unwrap_or_default();
        if !value.is_null() {
            merged.insert(key.clone(), patched(&old, value));
        }
    }
    merged.into()
}
