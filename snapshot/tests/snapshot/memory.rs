//! What large objects cost, and getting memory back.

use berth_abi::Kind;
use berth_objects::{NodeRecord, PodRecord};
use berth_snapshot::{Access, SEGMENT, Snapshot};
use serde_json::{Value, json};

use crate::mapped::{count_visible, resident_bytes};
use crate::{describe, document, patched};

const CONFIG_MAP: Kind = Kind::new("v1", "ConfigMap", "configmaps");
const SERVICE: Kind = Kind::new("v1", "Service", "services");
const ANNOTATION_BYTES: usize = 250_000;

fn annotated(name: &str, marker: &str) -> Value {
    let annotations = json!({
        "empty": "",
        "inline": "12345678",
        "kubectl.kubernetes.io/last-applied-configuration": "only in the document",
        "large": format!("{marker}{}", "x".repeat(ANNOTATION_BYTES)),
    });
    json!({"metadata": {"name": name, "annotations": annotations}, "spec": {"nodeName": "n", "list": [1, 0.5, true]}})
}

fn whole_pod(manifest: &Value) -> PodRecord {
    let mut record = crate::pod(manifest);
    record.document = Some(document(manifest));
    record
}

fn whole_node(manifest: &Value) -> NodeRecord {
    let mut record = crate::node(manifest);
    record.document = Some(document(manifest));
    record
}

#[test]
fn annotations_take_their_own_size_even_with_documents() {
    let mut snapshot = Snapshot::new().unwrap();
    let mut pods = Vec::new();
    for number in 0..40 {
        let manifest = annotated(&format!("pod-{number}"), "");
        let pod = snapshot.add_pod(&whole_pod(&manifest)).unwrap();
        snapshot.update_pod(pod, &whole_pod(&patched(&manifest, &json!({"status": {"phase": "Running"}})))).unwrap();
        pods.push(pod);
    }
    let size = pods.len() * ANNOTATION_BYTES;
    assert!((size..size * 11 / 10).contains(&snapshot.live_bytes()), "{}", snapshot.live_bytes());
    assert!((size..size * 11 / 10).contains(&resident_bytes(&snapshot)), "{}", resident_bytes(&snapshot));

    for pod in pods {
        snapshot.release_pod(pod);
    }
    assert!(resident_bytes(&snapshot) < size / 10, "{}", resident_bytes(&snapshot));
}

#[test]
fn a_document_that_shares_its_annotations_reads_as_its_manifest_through_updates() {
    let reads = [Kind::POD.into(), Kind::NODE.into()];
    let access = Access { reads: &reads, ..Access::default() };
    let mut snapshot = Snapshot::new().unwrap();
    let first = annotated("n", "first-marker");
    let pod = snapshot.add_pod(&whole_pod(&first)).unwrap();
    let untyped_change = patched(&first, &json!({"spec": {"hostname": "h"}}));
    let relabelled = patched(&first, &json!({"metadata": {"labels": {"a": "b"}}}));
    for manifest in [first, untyped_change, relabelled, annotated("n", "second-marker")] {
        snapshot.update_pod(pod, &whole_pod(&manifest)).unwrap();
        snapshot.set_node(&whole_node(&manifest)).unwrap();
        let cluster = snapshot.cluster();
        assert!(describe::json(cluster.pod_at(pod).document()) == manifest);
        assert!(describe::json(cluster.node("n").unwrap().document()) == manifest);
        assert_eq!(count_visible(&snapshot, access, "-marker"), 2, "once for the pod and once for the node");
    }

    // An absent pod keeps its typed record, whose annotations are then not the document's.
    snapshot.remove_pod(pod);
    let last = annotated("n", "third-marker");
    snapshot.update_pod(pod, &whole_pod(&last)).unwrap();
    assert!(describe::json(snapshot.cluster().pod_at(pod).document()) == last);
}

#[test]
fn removing_a_kind_frees_its_memory_and_leaves_the_others() {
    let mut snapshot = Snapshot::new().unwrap();
    let object = document(&json!({"data": "x".repeat(10_000)}));
    snapshot.set_object(SERVICE, "default", "kept", &object).unwrap();
    let live_before = snapshot.live_bytes();
    for number in 0..500 {
        snapshot.set_object(CONFIG_MAP, &format!("namespace-{}", number % 7), &number.to_string(), &object).unwrap();
    }
    assert!(resident_bytes(&snapshot) > 4 * SEGMENT);

    assert!(snapshot.remove_kind(CONFIG_MAP));
    assert!(!snapshot.remove_kind(CONFIG_MAP));
    assert_eq!(snapshot.live_bytes(), live_before);
    assert!(resident_bytes(&snapshot) < SEGMENT);
    assert!(snapshot.cluster().objects(CONFIG_MAP).is_empty());
    assert!(snapshot.cluster().objects(SERVICE).get("default", "kept").is_some());

    assert!(snapshot.set_object(CONFIG_MAP, "default", "again", &object).unwrap());
    assert_eq!(snapshot.cluster().objects(CONFIG_MAP).iter().count(), 1);
}

#[test]
fn removing_the_kinds_of_nodes_and_pods_takes_only_their_documents() {
    let mut snapshot = Snapshot::new().unwrap();
    let manifest = annotated("n", "");
    snapshot.set_node(&whole_node(&manifest)).unwrap();
    let pod = snapshot.add_pod(&whole_pod(&manifest)).unwrap();

    assert!(snapshot.remove_kind(Kind::POD));
    assert!(snapshot.cluster().pod_at(pod).document().is_null());
    assert!(!snapshot.cluster().node("n").unwrap().document().is_null());
    assert!(snapshot.remove_kind(Kind::NODE));
    let node = snapshot.cluster().node("n").unwrap();
    assert!(node.document().is_null());
    assert_eq!(node.pods().next().unwrap().annotations().get("large").unwrap().len(), ANNOTATION_BYTES);
}

#[test]
fn a_segment_that_passes_to_another_kind_makes_guests_map_afresh() {
    let reads = [CONFIG_MAP.into()];
    let access = Access { reads: &reads, ..Access::default() };
    let mut snapshot = Snapshot::new().unwrap();
    snapshot.set_object(CONFIG_MAP, "default", "a", &document(&json!("a config map"))).unwrap();
    let segments = snapshot.segments();
    let id = snapshot.id();

    snapshot.remove_kind(CONFIG_MAP);
    snapshot.set_object(SERVICE, "default", "a", &document(&json!("a hidden service"))).unwrap();
    assert_eq!(snapshot.segments(), segments);
    assert_ne!(snapshot.id(), id);
    assert_eq!(count_visible(&snapshot, access, "a hidden service"), 0);
}

#[test]
fn a_store_keeps_its_id_when_it_grows_into_an_earlier_segment() {
    let mut snapshot = Snapshot::new().unwrap();
    snapshot.set_object(CONFIG_MAP, "default", "a", &document(&json!({}))).unwrap();
    let store = snapshot.store("first");
    snapshot.remove_kind(CONFIG_MAP);
    for key in 0..30 {
        snapshot.write_store(store, &key.to_string(), Some(&[1; 60_000])).unwrap();
    }
    snapshot.release_store(store);

    assert_eq!(snapshot.store("second"), store);
    snapshot.write_store(store, "key", Some(b"value")).unwrap();
    assert_eq!(Vec::from_iter(snapshot.cluster().store_at(store).iter()), [("key", &b"value"[..])]);
}
