//! Following a kind by its latest changes.

use std::collections::BTreeMap;

use berth_abi::{Kind, Objects};
use berth_snapshot::Snapshot;
use serde_json::json;

use crate::document;

const WIDGETS: Kind = Kind::new("example.com/v1", "Widget", "widgets");
const KEPT_CHANGES: usize = 128;

fn names_by_revision(objects: Objects) -> BTreeMap<u64, String> {
    objects.iter().map(|object| (object.revision(), object.name().into())).collect()
}

/// Gives how many of the writes changed something.
fn write_at_random(snapshot: &mut Snapshot, writes: usize, random: &mut fastrand::Rng) -> usize {
    let write = |_: &usize| {
        let name = random.u32(..40).to_string();
        match random.u32(..3) {
            0 => snapshot.remove_object(WIDGETS, "", &name),
            _ => snapshot.set_object(WIDGETS, "", &name, &document(&json!({"size": random.u32(..3)}))).unwrap(),
        }
    };
    (0..writes).filter(write).count()
}

#[test]
fn the_changes_since_a_revision_lead_to_the_current_objects() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut snapshot = Snapshot::new().unwrap();
    for _ in 0..300 {
        let revision = snapshot.cluster().objects(WIDGETS).revision();
        let mut followed = names_by_revision(snapshot.cluster().objects(WIDGETS));
        let count = write_at_random(&mut snapshot, random.usize(..250), &mut random);

        let objects = snapshot.cluster().objects(WIDGETS);
        assert_eq!(objects.changes_since(revision).map(Iterator::count), Some(count).filter(|it| *it <= KEPT_CHANGES));
        let Some(changes) = objects.changes_since(revision) else { continue };
        for change in changes {
            followed.remove(&change.old_revision.unwrap_or_default());
            followed.extend(change.current.map(|object| (object.revision(), object.name().into())));
        }
        assert_eq!(followed, names_by_revision(objects));
    }
}

#[test]
fn no_changes_lead_past_the_removal_of_the_kind() {
    let mut snapshot = Snapshot::new().unwrap();
    snapshot.set_object(WIDGETS, "", "old", &document(&json!({}))).unwrap();
    let revision = snapshot.cluster().objects(WIDGETS).revision();
    snapshot.remove_kind(WIDGETS);
    assert!(snapshot.cluster().objects(WIDGETS).changes_since(revision).is_none());
    snapshot.set_object(WIDGETS, "", "new", &document(&json!({}))).unwrap();
    assert!(snapshot.cluster().objects(WIDGETS).changes_since(revision).is_none());
}
