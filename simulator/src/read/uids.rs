//! Pods that share a UID, as they do in a scrubbed dump. The scheduler knows a pod by its UID, so each gets its own.

use std::collections::HashSet;

use anyhow::Result;
use berth_objects::BuiltIn;
use serde_json::Value;

use super::json::{items_mut, set, text};
use super::object::Object;

/// Where a claim names the pods that it belongs to.
const REFERENCES: [&str; 2] = ["/metadata/ownerReferences", "/status/reservedFor"];

fn shared_uids(objects: &[Object]) -> HashSet<String> {
    let mut seen = HashSet::new();
    let uids = objects.iter().filter(|object| object.is(BuiltIn::Pod) && object.is_applied()).map(Object::uid);
    uids.filter(|uid| !seen.insert(uid.clone())).collect()
}

pub fn make_unique(objects: &mut [Object]) -> Result<()> {
    let shared = shared_uids(objects);
    if shared.is_empty() {
        return Ok(());
    }
    for object in objects {
        let namespace = object.namespace().to_owned();
        let own_uid = |pod: &Value| format!("{}/{namespace}/{}", text(&pod["uid"]), text(&pod["name"]));
        if object.is(BuiltIn::Pod) && shared.contains(&object.uid()) {
            object.edit(|pod| {
                let uid = own_uid(&pod["metadata"]);
                set(pod, &["metadata"], "uid", uid);
            })?;
        } else if object.is(BuiltIn::PersistentVolumeClaim) || object.is(BuiltIn::ResourceClaim) {
            object.edit(|claim| {
                for pointer in REFERENCES {
                    let is_shared_pod = |it: &&mut Value| {
                        (it["kind"] == "Pod" || it["resource"] == "pods") && shared.contains(text(&it["uid"]))
                    };
                    for reference in items_mut(claim, pointer).filter(is_shared_pod) {
                        reference["uid"] = own_uid(reference).into();
                    }
                }
            })?;
        }
    }
    Ok(())
}
