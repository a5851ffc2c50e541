//! The `nominatedNodeName` of a pod that waits to be bound.

use serde_json::{Value, json};

use super::manifests::{node, pod, with};
use super::world::{Answer, World};

/// The pod `held` has just begun to wait in Permit, for five seconds.
fn world_with_a_held_pod() -> World {
    let mut world = World::new();
    world.put(node("a", 2));
    world.put(with(pod("held", 1), "metadata.labels.hold", "yes"));
    world.run_for(0);
    world
}

fn nomination<'a>(world: &'a World, pod: &str) -> &'a Value {
    &world.pods[pod]["status"]["nominatedNodeName"]
}

#[test]
fn a_pod_that_waits_for_a_second_names_its_node_and_is_not_called_unschedulable() {
    let mut world = world_with_a_held_pod();
    world.run_for(1000);
    assert_eq!(world.pods["held"]["status"], json!({"nominatedNodeName": "a"}));

    // The pod's room counts once.
    world.put(with(pod("last", 1), "metadata.labels.waiting", "allow"));
    world.run_for(0);
    assert_eq!([world.node_of("held"), world.node_of("last")], [Some("a"); 2]);
}

#[test]
fn a_short_wait_or_none_takes_no_write() {
    let mut world = world_with_a_held_pod();
    world.run_for(999);
    world.put(with(pod("last", 1), "metadata.labels.waiting", "allow"));
    world.run_for(5000);
    assert_eq!([world.node_of("held"), world.node_of("last")], [Some("a"); 2]);
    assert_eq!([nomination(&world, "held"), nomination(&world, "last")], [&Value::Null; 2]);
}

#[test]
fn a_wait_that_fails_withdraws_the_node_and_holds_no_room() {
    let mut world = world_with_a_held_pod();
    world.run_for(1000);
    world.put(pod("large", 2));
    world.run_for(4000);
    assert_eq!(nomination(&world, "held"), "");
    world.run_for(1000);
    assert_eq!(world.node_of("large"), Some("a"));
}

#[test]
fn a_write_that_an_edit_has_overtaken_is_made_again() {
    let mut world = world_with_a_held_pod();
    world.run_for(999);
    super::plugin::pass_time(std::time::Duration::from_millis(1));
    assert!(world.step());
    world.put(with(world.pods["held"].clone(), "metadata.annotations.edited", "yes"));
    assert!(world.answer(0, Answer::Accept));
    assert_eq!(nomination(&world, "held"), &Value::Null);
    world.run_for(0);
    assert_eq!(nomination(&world, "held"), "a");
}
