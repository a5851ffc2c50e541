//! What must hold after every event.

use std::collections::BTreeSet;

use berth_abi::{PodId, PodState};
use serde_json::Value;

use super::manifests::{allocatable_cpus, node_of, requested_cpus};
use super::world::World;
use crate::binding::Stage;

pub fn check(world: &World) {
    check_on_shared_nodes(world);
    no_node_is_overfilled_in_the_cache(world);
}

/// The cache may count another scheduler's pod beside one whose deletion the watch has yet to show.
pub fn check_on_shared_nodes(world: &World) {
    no_node_is_overfilled(world);
    each_pending_pod_is_in_one_place(world);
    nothing_is_held_for_a_pod_that_is_gone(world);
}

fn free_cpus(world: &World, node: &str) -> i64 {
    let pods = world.pods.values().filter(|pod| node_of(pod) == Some(node));
    allocatable_cpus(&world.nodes[node]) - pods.map(requested_cpus).sum::<i64>()
}

fn no_node_is_overfilled(world: &World) {
    for node in world.nodes.keys() {
        assert!(free_cpus(world, node) >= 0, "{node} is overfilled");
    }
}

fn no_node_is_overfilled_in_the_cache(world: &World) {
    for node in world.scheduler.cluster().nodes() {
        assert!(
            node.requested().cpu_millis <= node.allocatable().cpu_millis,
            "{} is overfilled in the cache",
            node.name()
        );
    }
}

fn each_pending_pod_is_in_one_place(world: &World) {
    let scheduler = &world.scheduler;
    let queued = scheduler.queue.indexed_pods();
    for pod in scheduler.env.cache.pending_pods() {
        let view = scheduler.cluster().pod_at(pod);
        let name = view.name();
        let times_queued = queued.iter().filter(|other| **other == pod).count();
        let stage = scheduler.binder.stage_of(pod);
        let expected_state = match (times_queued, stage) {
            (0, None) if scheduler.guard.admission_of(pod).is_some() => PodState::Assumed,
            (0, None) if view.scheduler_name() != "berth" => PodState::Pending,
            (1, None) => PodState::Pending,
            (0, Some(Stage::Permit)) => PodState::Waiting,
            (0, Some(_)) => PodState::Assumed,
            // The API server has bound it, and the watch has yet to say so.
            (0, None) if world.bound_at.contains_key(name) => PodState::Assumed,
            _ => panic!("{name} is in the queue {times_queued} times, and its binding is at {stage:?}"),
        };
        assert_eq!(view.state(), expected_state, "{name}");
        assert_eq!(!scheduler.binder.awaited_plugins(pod).is_empty(), stage == Some(Stage::Permit), "{name}");
    }
    assert!(
        queued.iter().all(|pod| scheduler.env.cache.pending(*pod).is_some()),
        "a pod that is not pending is queued"
    );
}

fn nothing_is_held_for_a_pod_that_is_gone(world: &World) {
    let scheduler = &world.scheduler;
    let is_pending = |pod: PodId| scheduler.env.cache.pending(pod).is_some();
    for node in scheduler.env.holds.nodes() {
        let is_queued = |pod: PodId| is_pending(pod) && scheduler.env.cache.state_of(pod) == PodState::Pending;
        assert!(
            scheduler.env.holds.nominees_on(node).all(is_queued),
            "room on {node} is held for a pod that needs none"
        );
    }
    for pod in scheduler.cluster().nodes().flat_map(|node| node.pods()) {
        assert!(pod.state() == PodState::Bound || is_pending(pod.id()), "{} is still assumed", pod.name());
    }

    let binding = scheduler.binder.pods();
    assert!(binding.iter().copied().all(is_pending), "a pod that is not pending has a binding");
    let uids: BTreeSet<String> = binding.iter().map(|pod| scheduler.env.cache.pod_ref(*pod).uid).collect();
    let cycles: BTreeSet<u64> = binding.iter().map(|pod| scheduler.binder.cycle_of(*pod).unwrap().id()).collect();
    let ledger = world.ledger.lock();
    assert_eq!(ledger.reserved, uids, "the plugin's reservations are not the pods that are being bound");
    assert!(ledger.states.is_subset(&cycles), "the plugin keeps the state of a cycle that has ended");
    assert!(ledger.leases.is_subset(&cycles), "a cycle that has ended holds an instance");
    let sent = binding.iter().filter(|pod| scheduler.binder.stage_of(**pod) == Some(Stage::Sent));
    assert_eq!(scheduler.in_flight(), sent.count());
}

/// For a world at rest.
pub fn check_that_what_fits_is_bound(world: &World) {
    let is_left_pending = |pod: &Value| node_of(pod).is_none() && pod["spec"]["schedulerName"] == "berth";
    for (name, pod) in world.pods.iter().filter(|(_, pod)| is_left_pending(pod)) {
        for node in world.nodes.keys() {
            assert!(requested_cpus(pod) > free_cpus(world, node), "{name} fits {node}: {}", world.message_of(name));
        }
        assert!(!world.message_of(name).is_empty(), "{name} is pending and does not say why");
    }
    assert_eq!(world.scheduler.env.holds.nodes().count(), 0, "room is held that nobody takes");
}
