//! Holding on to a node across changes.

use berth_snapshot::Snapshot;
use serde_json::json;

use crate::add_node;

#[test]
fn a_key_never_names_the_node_that_reuses_its_id() {
    let mut snapshot = Snapshot::new().unwrap();
    let old = add_node(&mut snapshot, "old");
    let key = snapshot.node_key(old);
    snapshot.remove_node("old");
    assert_eq!(snapshot.node_by_key(key), None);

    let new = add_node(&mut snapshot, "new");
    assert_eq!(new, old, "the id is reused");
    assert_eq!(snapshot.node_by_key(key), None);
    assert_eq!(snapshot.node_by_key(snapshot.node_key(new)), Some(new));
}

#[test]
fn a_key_outlasts_updates_and_views_but_not_a_removal() {
    let mut snapshot = Snapshot::new().unwrap();
    let node = add_node(&mut snapshot, "n");
    let key = snapshot.node_key(node);
    // The pod keeps the node's row alive after its removal.
    snapshot.add_pod(&crate::pod(&json!({"metadata": {"name": "p"}, "spec": {"nodeName": "n"}}))).unwrap();
    snapshot.set_node(&crate::node(&json!({"metadata": {"name": "n", "labels": {"a": "b"}}}))).unwrap();
    assert_eq!(snapshot.node_by_key(key), Some(node));
    let view = snapshot.view(node, &[], &[]);
    assert_eq!(snapshot.node_key(view), key);

    snapshot.remove_node("n");
    let key_while_absent = snapshot.node_key(node);
    add_node(&mut snapshot, "n");
    assert_eq!(snapshot.node_by_key(key), None);
    assert_eq!(snapshot.node_by_key(key_while_absent), None);
}

#[test]
fn a_key_names_nothing_in_another_snapshot() {
    let mut first = Snapshot::new().unwrap();
    let mut second = Snapshot::new().unwrap();
    let node = add_node(&mut first, "n");
    add_node(&mut second, "n");
    assert_eq!(second.node_by_key(first.node_key(node)), None);
}
