//! Backoff, nominations and reloads.

use super::manifests::{node, pod, with};
use super::world::{Answer, CONFIG_MAPS, World};

/// The pod `web` has been rejected often, so its backoff is ten seconds, and has just begun.
fn world_with_a_pod_in_long_backoff() -> World {
    let mut world = World::new();
    world.put(pod("web", 2));
    for number in 0..6 {
        world.run_for(11_000);
        world.put(node(&format!("small-{number}"), 1));
    }
    world.run_for(0);
    world
}

#[test]
fn a_pod_that_a_change_lets_fit_does_not_wait_out_its_backoff() {
    let mut world = world_with_a_pod_in_long_backoff();
    world.put(node("large", 2));
    world.run_for(0);
    assert_eq!(world.node_of("web"), Some("large"));
}

#[test]
fn an_early_attempt_that_fails_is_not_reported_and_the_due_one_follows() {
    let mut world = world_with_a_pod_in_long_backoff();
    let failures = world.failures_of("web");
    for number in 0..20 {
        world.put(node(&format!("tiny-{number}"), 1));
        world.run_for(100);
    }
    assert_eq!(world.failures_of("web"), failures);
    world.run_for(10_000);
    assert_eq!(world.failures_of("web"), failures + 1);
    assert!(world.message_of("web").starts_with("0/26 nodes"), "{}", world.message_of("web"));
}

#[test]
fn a_first_error_has_the_shortest_backoff_however_often_the_pod_was_rejected() {
    let mut world = world_with_a_pod_in_long_backoff();
    world.put(node("large", 2));
    while world.deliver() || world.step() {}
    assert!(world.answer(0, Answer::Refuse));
    world.run_for(999);
    assert_eq!(world.node_of("web"), None);
    world.run_for(1);
    assert_eq!(world.node_of("web"), Some("large"));
}

#[test]
fn an_error_frees_the_room_that_was_held_for_the_pod() {
    let mut world = World::new();
    world.put(node("a", 2));
    let vip = with(with(pod("vip", 2), "spec.priority", 9), "status.nominatedNodeName", "a");
    world.put(with(vip, "metadata.labels.error", "Filter"));
    world.put(pod("small", 1));
    world.run_for(0);
    assert_eq!(world.pods["vip"]["status"]["nominatedNodeName"], "");
    assert_eq!(world.node_of("small"), Some("a"));
}

#[test]
fn a_kind_that_no_plugin_reads_is_freed_when_the_last_cycle_that_reads_it_ends() {
    let mut world = World::new();
    world.put(node("a", 2));
    world.put(serde_json::json!({"kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "default"}}));
    world.put(with(pod("held", 1), "metadata.labels.hold", "yes"));
    world.run_for(0);
    let config_maps = |world: &World| world.scheduler.cluster().objects(CONFIG_MAPS).iter().count();

    world.reload(&[]);
    world.run_for(0);
    assert_eq!(config_maps(&world), 1);
    world.delete_pod("held");
    world.run_for(0);
    assert_eq!(config_maps(&world), 0);
}
