//! What a guest can find of a pod that it is not asked about.

use berth_abi::PodId;
use berth_objects::Document;
use berth_snapshot::{Access, Snapshot};
use serde_json::json;

use crate::mapped::count_visible;

/// A waiting pod, whose `env` is also in kubectl's copy of its manifest.
fn waiting_pod(snapshot: &mut Snapshot, name: &str, env: &str) -> (PodId, Document) {
    let manifest = json!({
        "metadata": {"name": name, "annotations": {"kubectl.kubernetes.io/last-applied-configuration": env}},
        "spec": {"containers": [{"env": [{"name": "TOKEN", "value": env}]}]},
    });
    let document = crate::document(&manifest);
    // As when other plugins declare pods, and use the protobuf ABI.
    let mut record = crate::pod(&manifest);
    record.document = Some(document.clone());
    record.protobuf = Some(env.into());
    let pod = snapshot.add_pod(&record).unwrap();
    snapshot.assume(pod, "n", 0);
    snapshot.set_waiting(pod, true);
    (pod, document)
}

fn is_found(snapshot: &Snapshot, secret: &str) -> bool {
    count_visible(snapshot, Access::default(), secret) > 0
}

#[test]
fn only_the_pod_that_is_being_asked_about_is_shown_whole() {
    // Large blocks are wiped in another way.
    for padding in [0, 200_000] {
        let mut snapshot = Snapshot::new().unwrap();
        let (first, first_document) = waiting_pod(&mut snapshot, "a", &format!("{}first-secret", "x".repeat(padding)));
        let (second, second_document) = waiting_pod(&mut snapshot, "b", "second-secret");
        assert!(!is_found(&snapshot, "-secret"));

        snapshot.set_cycle_document(first, Some(&first_document));
        assert!(is_found(&snapshot, "first-secret"));

        snapshot.set_cycle_document(second, Some(&second_document));
        assert!(!is_found(&snapshot, "first-secret"));
        snapshot.set_cycle_document(first, None);
        assert!(is_found(&snapshot, "second-secret"));

        snapshot.set_cycle_document(second, None);
        assert!(!is_found(&snapshot, "-secret"));
    }
}

#[test]
fn a_released_pod_leaves_nothing_behind() {
    let mut snapshot = Snapshot::new().unwrap();
    let (old, old_document) = waiting_pod(&mut snapshot, "a", "first-secret");
    snapshot.set_cycle_document(old, Some(&old_document));
    snapshot.release_pod(old);
    assert!(!is_found(&snapshot, "first-secret"));

    let (new, new_document) = waiting_pod(&mut snapshot, "b", "second-secret");
    snapshot.set_cycle_document(new, Some(&new_document));
    assert!(is_found(&snapshot, "second-secret"));
}
