//! Objects that the files give more than once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Result, ensure};
use berth_objects::BuiltIn;

use super::object::Object;

/// A manifest of these kinds lacks the live state, and applying it does not change where the object is placed.
const PLACED_KINDS: [BuiltIn; 5] =
    [BuiltIn::Pod, BuiltIn::Node, BuiltIn::PersistentVolume, BuiltIn::PersistentVolumeClaim, BuiltIn::ResourceClaim];

/// Overlapping dumps repeat objects, and a new manifest is applied over the dumped object of its name. Other copies
/// that differ leave it open which one is meant.
pub fn resolve(mut objects: Vec<Object>) -> Result<Vec<Object>> {
    let mut seen = HashMap::new();
    let mut is_kept = vec![true; objects.len()];
    for (index, object) in objects.iter().enumerate().filter(|(_, object)| !object.name().is_empty()) {
        let is_applied_over = !object.is_applied() && !PLACED_KINDS.iter().any(|kind| object.is(*kind));
        let key = (is_applied_over, object.group(), object.kind(), object.namespace(), object.name());
        let first: &Object = match seen.entry(key) {
            Entry::Occupied(entry) => &objects[*entry.get()],
            Entry::Vacant(entry) => {
                entry.insert(index);
                continue;
            }
        };
        ensure!(
            first.json() == object.json() || first.tree()? == object.tree()?,
            "{} is given twice, with different contents: in {} and in {}",
            object.title(),
            first.place(),
            object.place()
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
        new_object.apply_over(live_object)?;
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
