//! A full cluster with many pods that do not fit.

use super::manifests::{node, pod, with};
use super::world::World;
use crate::action::Action;

const BACKLOG: usize = 200;

/// Ten nodes of four small pods each, and a backlog of pods that need two CPUs.
fn full_world() -> World {
    let mut world = World::new();
    for number in 0..10 {
        world.put(node(&format!("node-{number}"), 4));
    }
    for number in 0..40 {
        world.put(with(pod(&format!("small-{number}"), 1), "spec.nodeName", format!("node-{}", number / 4)));
    }
    for number in 0..BACKLOG {
        world.put(pod(&format!("large-{number}"), 2));
    }
    world.run_for(20_000);
    assert_eq!(failures(&world), BACKLOG);
    world
}

fn failures(world: &World) -> usize {
    world.reports.iter().filter(|action| matches!(action, Action::Failed { .. })).count()
}

#[test]
fn a_pod_that_leaves_too_little_room_retries_one_pod_and_not_the_backlog() {
    let mut world = full_world();
    world.delete_pod("small-0");
    world.run_for(20_000);
    assert_eq!(failures(&world), BACKLOG + 1);
    assert!(world.bound_at.is_empty());
}

#[test]
fn all_the_room_that_is_freed_at_once_is_filled_at_once() {
    let mut world = full_world();
    for number in 0..12 {
        world.delete_pod(&format!("small-{number}"));
    }
    world.run_for(0);
    assert_eq!(world.bound_at.len(), 6);
}

#[test]
fn the_backlog_is_not_stranded_when_the_pod_that_is_retried_for_it_goes() {
    let mut world = full_world();
    world.delete_pod("small-0");
    world.delete_pod("small-1");
    while world.deliver() {}
    world.scheduler.step(0);
    world.delete_pod("large-0");
    world.run_for(0);
    assert_eq!(Vec::from_iter(world.bound_at.keys()), ["large-1"]);
}

#[test]
fn a_new_count_rewrites_few_messages_and_a_new_reason_all() {
    let mut world = full_world();
    let saying = |world: &World, text: &str| {
        (0..BACKLOG).filter(|number| world.message_of(&format!("large-{number}")).contains(text)).count()
    };
    world.put(node("full", 4));
    world.put(with(pod("filler", 4), "spec.nodeName", "full"));
    world.run_for(1000);
    let recounted = saying(&world, "0/11 nodes");
    assert!(recounted > 0 && recounted < BACKLOG / 2, "{recounted}");

    world.put(with(node("cordoned", 4), "spec.unschedulable", true));
    world.run_for(20_000);
    assert_eq!(saying(&world, "1 node(s) were unschedulable"), BACKLOG);
}
