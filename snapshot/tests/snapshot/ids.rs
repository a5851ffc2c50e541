//! Ids that have outlived their records, or that are given to another snapshot.

use berth_abi::{Kind, NodeId, PodId, PodState};
use berth_objects::PodRecord;
use berth_snapshot::{SEGMENT, Snapshot};
use serde_json::json;

use crate::mapped::all_bytes;
use crate::{add_node, document, node, pod};

const CONFIG_MAP: Kind = Kind::new("v1", "ConfigMap", "configmaps");

fn bound_pod(name: &str) -> PodRecord {
    pod(&json!({"metadata": {"name": name, "labels": {"app": "web"}}, "spec": {"nodeName": "n"}}))
}

/// A snapshot that has only text where others have rows and stores.
fn full_of_text() -> Snapshot {
    let mut snapshot = Snapshot::new().unwrap();
    snapshot.set_object(CONFIG_MAP, "", "text", &document(&json!("x".repeat(6 * SEGMENT)))).unwrap();
    snapshot
}

fn assert_names_no_pod(snapshot: &mut Snapshot, id: PodId) {
    let view = snapshot.cluster().pod_at(id);
    assert_eq!((view.state(), view.id()), (PodState::Absent, PodId::default()));
    assert!(view.labels().is_empty() && view.node().is_none() && view.document().is_null());

    let before = all_bytes(snapshot);
    assert!(snapshot.pod_differs(id, &bound_pod("new")));
    assert!(snapshot.update_pod(id, &bound_pod("other")).unwrap().is_empty());
    snapshot.assume(id, "elsewhere", 0);
    snapshot.set_waiting(id, true);
    assert!(!snapshot.forget(id));
    assert!(snapshot.set_aside(id).is_none());
    snapshot.set_nominated(id, true);
    snapshot.set_preempted(id, true);
    snapshot.set_cycle_document(id, Some(&document(&json!("secret"))));
    assert!(all_bytes(snapshot) == before);
    snapshot.remove_pod(id);
    snapshot.release_pod(id);
    assert!(all_bytes(snapshot) == before);
}

#[test]
fn a_released_pods_id_names_no_pod_even_when_its_address_is_reused() {
    let mut snapshot = Snapshot::new().unwrap();
    let node = add_node(&mut snapshot, "n");
    let old = snapshot.add_pod(&bound_pod("old")).unwrap();
    snapshot.release_pod(old);
    assert_names_no_pod(&mut snapshot, old);

    let new = snapshot.add_pod(&bound_pod("new")).unwrap();
    assert_eq!(new.offset(), old.offset());
    assert_ne!(new, old);
    assert_names_no_pod(&mut snapshot, old);
    for (added, removed) in [(&[old][..], &[][..]), (&[], &[old])] {
        let view = snapshot.view(node, added, removed);
        assert_eq!(Vec::from_iter(snapshot.cluster().node_at(view).pods().map(|pod| pod.id())), [new]);
    }
}

#[test]
fn a_pods_id_names_no_pod_in_another_snapshot() {
    let [mut first, mut twin] = [(); 2].map(|()| Snapshot::new().unwrap());
    let [id, twins_id] = [&mut first, &mut twin].map(|snapshot| snapshot.add_pod(&bound_pod("new")).unwrap());
    assert_eq!(id.offset(), twins_id.offset());
    for mut other in [twin, full_of_text(), Snapshot::new().unwrap()] {
        assert_names_no_pod(&mut other, id);
    }
}

#[test]
fn a_pod_that_has_gone_since_it_was_set_aside_is_not_put_back() {
    for take_away in [Snapshot::remove_pod, Snapshot::release_pod] {
        let mut snapshot = Snapshot::new().unwrap();
        let node = add_node(&mut snapshot, "n");
        let id = snapshot.add_pod(&bound_pod("old")).unwrap();
        let aside = snapshot.set_aside(id).unwrap();
        take_away(&mut snapshot, id);
        snapshot.add_absent_pod(&bound_pod("new")).unwrap();
        snapshot.put_back(aside);

        let cluster = snapshot.cluster();
        assert_eq!((cluster.node_at(node).pods().len(), cluster.same_label_pods().count()), (0, 0));
        assert!(cluster.pod("default", "old").is_none());
    }
}

#[test]
fn an_update_that_renames_a_pod_leaves_nothing_under_the_old_name() {
    let mut snapshot = Snapshot::new().unwrap();
    let id = snapshot.add_pod(&bound_pod("old")).unwrap();
    snapshot.update_pod(id, &bound_pod("new")).unwrap();
    let find = |name| snapshot.cluster().pod("default", name).map(|pod| pod.id());
    assert_eq!([find("old"), find("new")], [None, Some(id)]);
}

fn assert_names_no_node(snapshot: &mut Snapshot, id: NodeId) {
    let view = snapshot.cluster().node_at(id);
    assert!(!view.is_present() && view.labels().is_empty() && view.pods().len() == 0);
    assert_eq!(snapshot.node_by_key(snapshot.node_key(id)), None);

    let before = all_bytes(snapshot);
    assert!(snapshot.link_device_lists(id, &["list"]).is_empty());
    assert!(all_bytes(snapshot) == before);
    let view = snapshot.view(id, &[], &[]);
    assert!(!snapshot.cluster().node_at(view).is_present());
}

#[test]
fn the_id_of_a_removed_node_or_a_dropped_view_reads_as_an_empty_node() {
    let mut snapshot = Snapshot::new().unwrap();
    let [kept, removed] = ["kept", "removed"].map(|name| add_node(&mut snapshot, name));
    let view = snapshot.view(kept, &[], &[]);
    snapshot.remove_node("removed");
    assert_names_no_node(&mut snapshot, view);
    snapshot.drop_views();
    assert_names_no_node(&mut snapshot, removed);
}

#[test]
fn a_foreign_id_is_not_followed_into_bytes_of_another_type() {
    let mut first = Snapshot::new().unwrap();
    let node = add_node(&mut first, "n");
    let store = first.store("store");
    let mut other = full_of_text();

    assert!(other.cluster().nodes_at(&[node]).is_none());
    assert_eq!(other.cluster().store_at(store).iter().count(), 0);
    assert!(other.write_store(store, "key", Some(b"value")).is_err());
    assert_names_no_node(&mut other, node);
}

#[test]
fn a_list_of_nodes_is_refused_wherever_its_foreign_id_stands() {
    let foreign = add_node(&mut full_of_text(), "n");
    let mut snapshot = Snapshot::new().unwrap();
    // More than one segment of rows.
    let ids = Vec::from_iter((0..8300).map(|number| add_node(&mut snapshot, &number.to_string())));
    let cluster = snapshot.cluster();
    assert!(cluster.nodes_at(&ids[1..]).unwrap().iter().map(|node| node.id()).eq(ids[1..].iter().copied()));
    for position in [0, 1, 255, 256, 8191, 8299] {
        let mut ids = ids.clone();
        ids[position] = foreign;
        assert!(cluster.nodes_at(&ids).is_none(), "{position}");
    }
}

#[test]
fn an_image_is_not_looked_for_at_the_addresses_of_another_snapshot() {
    let with_image = node(&json!({"metadata": {"name": "n"}, "status": {"images": [{"names": ["image"]}]}}));
    let mut first = Snapshot::new().unwrap();
    let mut second = Snapshot::new().unwrap();
    // Text in the first snapshot lies where the second has its list of images.
    first.add_pod(&pod(&json!({"metadata": {"name": "p", "annotations": {"a": "x".repeat(100_000)}}}))).unwrap();
    first.set_node(&with_image).unwrap();
    second.set_node(&with_image).unwrap();
    assert!(!first.cluster().image("image").unwrap().is_on(second.cluster().node("n").unwrap()));
}

#[test]
fn a_released_store_takes_no_write() {
    let mut snapshot = Snapshot::new().unwrap();
    let old = snapshot.store("old");
    snapshot.release_store(old);
    assert!(snapshot.write_store(old, "key", Some(b"secret")).is_err());
    let new = snapshot.store("new");
    assert_eq!(snapshot.cluster().store_at(new).iter().count(), 0);
}
