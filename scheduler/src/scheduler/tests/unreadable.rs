//! Nothing is placed on a guess about an object that cannot be read, and its owner is told.

use berth_snapshot::Snapshot;
use serde_json::{Value, json};

use super::manifests::{node, pod, with};
use super::world::World;
use crate::action::Action;
use crate::ingest::Change;

/// No real API server sends this, but a later one might.
fn unreadable(manifest: Value) -> Value {
    with(manifest, "metadata.labels", "a string")
}

#[test]
fn a_bound_pod_blocks_its_node_until_it_is_gone() {
    let mut world = World::new();
    world.put(node("a", 4));
    world.put(unreadable(with(pod("odd", 4), "spec.nodeName", "a")));
    world.put(pod("web", 3));
    world.run_for(1000);
    assert_eq!(world.node_of("web"), None);
    assert!(world.message_of("web").contains("1 node(s) had a pod that Berth cannot read"));
    let is_warning = |action: &&Action| matches!(action, Action::Event { pod, is_warning: true, note, .. } if pod.name == "odd" && note.contains("labels"));
    assert_eq!(world.reports.iter().filter(is_warning).count(), 1);

    world.delete_pod("odd");
    world.run_for(1000);
    assert_eq!(world.node_of("web"), Some("a"));
}

#[test]
fn a_pending_pod_says_why_once_and_is_placed_when_it_can_be_read() {
    let mut world = World::new();
    world.put(node("a", 4));
    world.put(unreadable(pod("odd", 1)));
    world.put(unreadable(with(pod("theirs", 1), "spec.schedulerName", "other")));
    world.run_for(60_000);
    assert!(world.message_of("odd").starts_with("Berth cannot read Pod default/odd: metadata.labels"));
    assert_eq!([world.failures_of("odd"), world.failures_of("theirs")], [1, 0]);

    world.put(pod("odd", 1));
    world.run_for(0);
    assert_eq!(world.node_of("odd"), Some("a"));
}

#[test]
fn a_pod_whose_binding_is_on_its_way_keeps_its_room() {
    let mut world = World::new();
    world.put(node("a", 4));
    world.put(pod("first", 3));
    while world.deliver() || world.step() {}
    assert_eq!(world.scheduler.in_flight(), 1);

    world.put(unreadable(pod("first", 3)));
    world.put(pod("second", 3));
    while world.deliver() || world.step() {}
    world.run_for(60_000);
    assert_eq!([world.node_of("first"), world.node_of("second")], [Some("a"), None]);
}

#[test]
fn a_node_gets_a_warning_and_no_pod_on_the_strength_of_an_earlier_version() {
    let mut world = World::new();
    world.put(node("a", 4));
    world.put(unreadable(node("a", 1)));
    world.put(pod("web", 3));
    world.run_for(1000);
    assert_eq!(world.node_of("web"), None);
    assert!(world.reports.iter().any(|action| matches!(action, Action::NodeWarning { name, .. } if name == "a")));
}

#[test]
fn another_object_holds_up_the_plugins_that_read_it_for_its_namespace_alone() {
    let mut world = World::new();
    world.put(node("a", 4));
    let data = "x".repeat(9 << 20);
    world.put(json!({"kind": "ConfigMap", "metadata": {"name": "huge", "namespace": "default"}, "data": data}));
    world.put(pod("near", 1));
    world.put(with(pod("far", 1), "metadata.namespace", "other"));
    world.run_for(0);
    assert!(world.message_of("near").contains("Berth cannot read ConfigMap default/huge"));
    assert_eq!(world.node_of("far"), Some("a"));

    world.report(Change::Listed {
        kind: std::sync::Arc::new(super::world::CONFIG_MAPS.into()),
        keys: Default::default(),
    });
    world.run_for(1000);
    assert_eq!(world.node_of("near"), Some("a"));
}

#[test]
fn a_full_snapshot_blocks_what_it_cannot_hold_and_recovers_when_objects_go() {
    let mut world = World::with_snapshot(Snapshot::with_segment_limit(16).unwrap());
    world.put(node("a", 4));
    let mut large = 0;
    while world.refusals == 0 {
        let pod = with(pod(&format!("large-{large}"), 0), "spec.nodeName", "a");
        world.put(with(pod, "metadata.annotations.padding", "x".repeat(200_000)));
        world.run_for(0);
        large += 1;
    }
    world.put(with(with(pod("busy", 4), "spec.nodeName", "a"), "metadata.annotations.padding", "x".repeat(200_000)));
    world.put(pod("web", 3));
    world.run_for(1000);
    assert_eq!(world.node_of("web"), None);
    assert!(world.message_of("web").contains("Berth cannot read"), "{}", world.message_of("web"));

    for number in 0..large {
        world.delete_pod(&format!("large-{number}"));
    }
    world.run_for(11_000);
    assert!(world.message_of("web").contains("Insufficient cpu"), "{}", world.message_of("web"));
    world.delete_pod("busy");
    world.run_for(0);
    assert_eq!(world.node_of("web"), Some("a"));
}
