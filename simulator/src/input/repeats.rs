//! Objects that the files give more than once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Result, ensure};

use super::json::{compact, default};
use super::object::Object;

/// Their live state is not in a manifest, and applying one does not change where they are.
const PLACED_KINDS: [&str; 5] = ["Pod", "Node", "PersistentVolume", "PersistentVolumeClaim", "ResourceClaim"];

/// Overlapping dumps repeat objects, and a new manifest is applied over the dumped object of its name. Other copies
/// that differ leave it open which one is meant.
pub fn resolve(mut objects: Vec<Object>) -> Result<Vec<Object>> {
    let mut seen = HashMap::new();
    let mut is_kept = vec![true; objects.len()];
    for (index, object) in objects.iter().enumerate().filter(|(_, object)| !object.name.is_empty()) {
        let is_applied_over = !object.is_applied && !PLACED_KINDS.iter().any(|kind| object.is(kind));
        let key = (is_applied_over, object.group(), &object.kind, &object.namespace, &object.name);
        let first: &Object = match seen.entry(key) {
            Entry::Occupied(entry) => &objects[*entry.get()],
            Entry::Vacant(entry) => {
                entry.insert(index);
                continue;
            }
        };
        ensure!(
            first.json == object.json || first.tree()? == object.tree()?,
            "{} is given twice, with different contents: in {} and in {}",
            object.title(),
            first.place,
            object.place
        );
        is_kept[index] = false;
    }

    let mut updates = Vec::new();
    for (&(is_applied_over, group, kind, namespace, name), &new) in &seen {
        if is_applied_over && let Some(&live) = seen.get(&(false, group, kind, namespace, name)) {
            updates.push(Update { live, new });
        }
    }
    for Update { live, new } in updates {
        let [live_object, new_object] = objects.get_disjoint_mut([live, new])?;
        apply_over(new_object, live_object)?;
        is_kept[live] = false;
    }
    let mut is_kept = is_kept.into_iter();
    objects.retain(|_| is_kept.next() == Some(true));
    Ok(objects)
}

/// Positions among the objects.
struct Update {
    live: usize,
    new: usize,
}

/// As with `kubectl apply`, a manifest that leaves `replicas` to an autoscaler keeps the live number.
fn apply_over(new: &mut Object, live: &Object) -> Result<()> {
    let live = live.tree()?;
    let mut tree = new.tree()?;
    if let Some(replicas) = live["spec"].get("replicas") {
        default(&mut tree, &["spec"], "replicas", replicas.clone());
    }
    // A Job that has finished is not run again.
    if let Some(status) = live.get("status").filter(|_| new.is("Job")) {
        default(&mut tree, &[], "status", status.clone());
    }
    new.json = compact(&tree);
    new.live_template = live["spec"].get("template").cloned().map(Box::new);
    Ok(())
}
