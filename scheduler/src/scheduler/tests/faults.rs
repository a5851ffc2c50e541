//! A plugin that hangs holds back the pods that it hangs on, and no others.

use berth_abi::Hook;
use serde_json::{Value, json};

use super::manifests::{node, pod, with};
use super::plugin::{FALLIBLE_HOOKS, TIMEOUT};
use super::world::World;
use crate::clock::millis;

#[test]
fn with_five_pods_that_hang_a_plugin_others_wait_for_one_timeout_at_most() {
    for hook in FALLIBLE_HOOKS {
        let mut world = World::new();
        world.put(node("a", 4));
        for number in 0..5 {
            let labels = json!({"hang": hook.name(), "index": number.to_string()});
            world.put(with(pod(&format!("bad-{number}"), 0), "metadata.labels", labels));
        }
        // The first comes with the bad ones, and each of the others at any point of the scheduler's work.
        for number in 0..100 {
            let name = format!("good-{number}");
            let created_at = world.now();
            world.put(pod(&name, 0));
            world.run_for(1300);
            let wait = world.bound_at.get(&name).map(|bound_at| bound_at - created_at);
            assert!(wait.is_some_and(|wait| wait <= millis(TIMEOUT)), "{name} waited {wait:?} for {hook}");
        }
        assert!(world.ledger.lock().hangs < 20, "{hook} hung {} times", world.ledger.lock().hangs);
        assert!((0..5).all(|number| world.message_of(&format!("bad-{number}")).contains("plugin \"scripted\"")));
    }
}

fn pod_of_its_own_kind(name: &str) -> Value {
    with(pod(name, 0), "metadata.labels", json!({name: "yes"}))
}

fn put_five_unlike_pods_that_hang(world: &mut World, hook: Hook) {
    for number in 0..5 {
        world.put(with(pod_of_its_own_kind(&format!("bad-{number}")), "metadata.labels.hang", hook.name()));
    }
}

#[test]
fn nor_do_they_wait_longer_if_no_two_of_the_pods_look_alike() {
    for hook in FALLIBLE_HOOKS {
        let mut world = World::new();
        world.put(node("a", 4));
        put_five_unlike_pods_that_hang(&mut world, hook);
        for number in 0..30 {
            let names = [format!("good-{number}"), format!("fine-{number}")];
            let created_at = world.now();
            for name in &names {
                world.put(pod_of_its_own_kind(name));
            }
            world.run_for(1300);
            for name in &names {
                let wait = world.bound_at.get(name).map(|bound_at| bound_at - created_at);
                assert!(wait.is_some_and(|wait| wait <= millis(TIMEOUT)), "{name} waited {wait:?} for {hook}");
            }
        }
        assert!((0..5).all(|number| world.message_of(&format!("bad-{number}")).contains("plugin \"scripted\"")));
    }
}

#[test]
fn a_pod_like_one_that_was_placed_keeps_its_place_among_pods_that_hang() {
    let mut world = World::new();
    world.put(node("a", 4));
    world.put(pod("first", 0));
    world.run_for(0);
    world.put(with(pod("bad", 0), "metadata.labels.hang", "Filter"));
    world.put(pod("second", 0));
    put_five_unlike_pods_that_hang(&mut world, Hook::Filter);
    world.run_for(millis(TIMEOUT) + 1);
    assert_eq!(world.node_of("second"), Some("a"));
}

#[test]
fn a_hang_costs_only_a_few_pods_of_a_backlog_their_places() {
    let mut world = World::new();
    world.put(node("a", 10));
    world.put(with(pod("bad", 0), "metadata.labels.hang", "Filter"));
    for number in 0..30 {
        world.put(pod(&format!("pod-{number}"), 1));
    }
    world.run_for(millis(TIMEOUT) + 1);
    let placed = Vec::from_iter((0..30).filter(|number| world.node_of(&format!("pod-{number}")).is_some()));
    assert_eq!(placed, Vec::from_iter(8..18));
}

#[test]
fn a_plugin_that_hangs_on_all_kinds_of_pod_takes_a_small_share_of_the_time_and_recovers() {
    let mut world = World::new();
    world.put(node("a", 4));
    for number in 0..100 {
        let labels = json!({"hang": "Filter", format!("kind-{number}"): "yes"});
        world.put(with(pod(&format!("pod-{number}"), 0), "metadata.labels", labels));
    }
    world.run_for(200_000);
    assert!(world.ledger.lock().hangs <= 20, "it hung {} times", world.ledger.lock().hangs);
    assert!(world.message_of("pod-99").contains("it is backed off"));

    world.ledger.lock().is_calm = true;
    world.run_for(75_000);
    assert_eq!(world.bound_at.len(), 100);
}

#[test]
fn many_different_pods_that_hang_a_plugin_do_not_pause_it_for_a_workload_that_it_has_placed() {
    let mut world = World::new();
    world.put(node("a", 4));
    world.put(pod("first", 0));
    world.run_for(0);
    for number in 0..30 {
        let labels = json!({"hang": "Filter", format!("kind-{number}"): "yes"});
        world.put(with(pod(&format!("bad-{number}"), 0), "metadata.labels", labels));
    }
    world.run_for(20_000);
    assert!(world.message_of("bad-29").contains("it is backed off"));
    world.put(pod("second", 0));
    world.run_for(millis(TIMEOUT));
    assert_eq!(world.node_of("second"), Some("a"));
}

#[test]
fn a_pod_on_which_a_plugin_failed_for_a_while_gets_its_turn_among_those_that_always_hang_it() {
    let mut world = World::new();
    world.put(node("a", 4));
    for number in 0..3 {
        world.put(with(pod(&format!("pod-{number}"), 0), "metadata.labels.hang", "Filter"));
    }
    world.run_for(100_000);
    let faults_of = |name: &str| {
        let is_fault = |action: &&crate::Action| matches!(action, crate::Action::Failed { pod, message, .. } if pod.name == name && !message.contains("backed off"));
        world.reports.iter().filter(is_fault).count()
    };
    assert!(["pod-0", "pod-1", "pod-2"].map(faults_of).iter().all(|faults| *faults >= 2));
}
