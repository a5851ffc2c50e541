//! A snapshot that has run out of room.

use berth_abi::{Kind, PodId, PodState};
use berth_objects::PodRecord;
use berth_snapshot::Snapshot;
use serde_json::json;

use crate::mapped::all_bytes;
use crate::{document, node, pod};

const LIMIT: usize = 10;
const CONFIG_MAP: Kind = Kind::new("v1", "ConfigMap", "configmaps");

fn large_pod(name: &str) -> PodRecord {
    pod(&json!({
        "metadata": {"name": name, "annotations": {"a": "x".repeat(100_000)}},
        "spec": {"nodeName": "n", "containers": [{"resources": {"requests": {"cpu": "1m"}}}]},
    }))
}

/// Adds pods until one is refused.
fn fill(snapshot: &mut Snapshot, prefix: &str) -> Vec<PodId> {
    let pods = (0..1000).map_while(|number| snapshot.add_pod(&large_pod(&format!("{prefix}-{number}"))).ok());
    let pods: Vec<_> = pods.collect();
    assert!(!snapshot.has_room());
    pods
}

fn with_node() -> Snapshot {
    let mut snapshot = Snapshot::with_segment_limit(LIMIT).unwrap();
    snapshot.set_node(&node(&json!({"metadata": {"name": "n"}}))).unwrap();
    snapshot
}

#[test]
fn a_refused_write_changes_no_byte() {
    let mut snapshot = with_node();
    let store = snapshot.store("store");
    snapshot.write_store(store, "key", Some(b"old")).unwrap();
    snapshot.set_object(CONFIG_MAP, "default", "old", &document(&json!(1))).unwrap();
    let pods = fill(&mut snapshot, "pod");
    let before = all_bytes(&snapshot);

    let new_kind = Kind::new("v1", "Service", "services");
    let object = document(&json!(2));
    assert!(snapshot.add_pod(&large_pod("new")).is_err());
    assert!(snapshot.add_absent_pod(&large_pod("new")).is_err());
    assert!(snapshot.update_pod(pods[0], &pod(&json!({"metadata": {"name": "pod-0"}}))).is_err());
    assert!(snapshot.set_node(&node(&json!({"metadata": {"name": "n", "labels": {"a": "b"}}}))).is_err());
    assert!(snapshot.set_node(&node(&json!({"metadata": {"name": "new"}}))).is_err());
    assert!(snapshot.set_object(CONFIG_MAP, "default", "old", &object).is_err());
    assert!(snapshot.set_object(new_kind, "default", "new", &object).is_err());
    assert!(snapshot.write_store(store, "key", Some(b"new")).is_err());
    assert!(!snapshot.remove_object(new_kind, "default", "new"));
    assert!(all_bytes(&snapshot) == before);
}

#[test]
fn a_cycle_that_has_begun_can_end() {
    let mut snapshot = with_node();
    let manifest = json!({"metadata": {"name": "pending"}});
    let pending = snapshot.add_pod(&pod(&manifest)).unwrap();
    let bound = fill(&mut snapshot, "pod");

    snapshot.set_cycle_document(pending, Some(&document(&manifest)));
    let view = snapshot.view(snapshot.cluster().node("n").unwrap().id(), &[pending], &bound);
    assert_eq!(snapshot.cluster().node_at(view).requested().pods, 1);
    snapshot.assume(pending, "n", 0);
    snapshot.set_waiting(pending, true);
    assert_eq!(snapshot.cluster().pod_at(pending).state(), PodState::Waiting);
    assert!(snapshot.forget(pending));
    assert_eq!(snapshot.cluster().node("n").unwrap().requested().pods, bound.len() as i64);
}

#[test]
fn removals_make_room_even_if_they_empty_no_segment() {
    let mut snapshot = with_node();
    let first = fill(&mut snapshot, "first");
    let segments = snapshot.segments();
    let mut removed = 0;
    // The last pod is alone in its segment.
    for pod in first[..first.len() - 1].iter().step_by(2) {
        snapshot.release_pod(*pod);
        removed += 1;
    }

    let second = fill(&mut snapshot, "second");
    assert!(second.len().abs_diff(removed) <= 1, "{} for {removed}", second.len());
    assert_eq!(snapshot.segments(), segments);
    let requested = snapshot.cluster().node("n").unwrap().requested();
    assert_eq!(requested.cpu_millis as usize, first.len() - removed + second.len());
}

#[test]
fn the_room_that_one_kind_filled_can_go_to_another() {
    let expected = fill(&mut with_node(), "pod").len();
    let mut snapshot = with_node();
    let object = document(&json!("x".repeat(30_000)));
    let names = (0..1000).map(|number| number.to_string());
    let stored = names.take_while(|name| snapshot.set_object(CONFIG_MAP, "default", name, &object).is_ok()).count();
    assert!(stored < 1000);

    snapshot.remove_kind(CONFIG_MAP);
    let pods = fill(&mut snapshot, "pod");
    assert!(pods.len() >= expected, "{} of {expected}", pods.len());
    assert!(snapshot.segments() <= LIMIT + 2, "{}", snapshot.segments());
}
