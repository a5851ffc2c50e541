//! Berth and kube-scheduler want the same room at the same moment.

use std::thread::sleep;

use berth_tests::{Value, json, wait_until};

use crate::cluster::Cluster;
use crate::pods::{self, BERTH, KUBE_SCHEDULER, NODES, pod, pod_for};
use crate::{QUIET, runs};

/// The label selector of the pods that race.
const RACERS: &str = "racer";
/// Each racer's request.
const MILLICORES: u32 = 200;
const RACERS_A_NODE: u32 = 3;

fn racer(mut pod: Value) -> Value {
    pod["metadata"]["labels"] = json!({RACERS: "true"});
    pod
}

#[test]
fn the_room_that_a_pod_leaves_is_given_once() {
    let cluster = Cluster::take();
    let node = NODES[0];
    cluster.leave_free(&[node], MILLICORES);
    cluster.api.create(&racer(pod_for(node, "first", KUBE_SCHEDULER, MILLICORES)));
    let mut occupant = cluster.wait_settled(RACERS, 1).remove(0);

    for run in runs() {
        let rivals = [BERTH, KUBE_SCHEDULER]
            .map(|scheduler| racer(pod_for(node, &format!("{scheduler}-{run}"), scheduler, MILLICORES)));
        cluster.api.create_all(&rivals);
        for rival in &rivals {
            cluster.api.wait_unschedulable(rival, "Insufficient cpu");
        }
        // A scheduler that is still backing off would not race.
        sleep(QUIET);

        let leaver = pods::name(&occupant);
        cluster.api.call("DELETE", &format!("/api/v1/namespaces/default/pods/{leaver}"), None);
        wait_until("the pod to leave", || cluster.admitted_pods(RACERS).iter().all(|pod| pods::name(pod) != leaver));
        cluster.wait_settled(RACERS, 1);
        sleep(QUIET);
        occupant = cluster.wait_settled(RACERS, 1).remove(0);

        let loser = rivals.iter().find(|rival| pods::name(rival) != pods::name(&occupant));
        cluster.api.delete(loser.unwrap());
    }
}

#[test]
fn both_schedulers_fill_the_nodes_at_once() {
    let cluster = Cluster::take();
    cluster.leave_free(&NODES, RACERS_A_NODE * MILLICORES);
    for run in runs() {
        cluster.api.create_all(&rush(run));
        assert_filled(&cluster);
        cluster.remove_pods(RACERS);
    }
}

#[test]
fn the_leader_is_killed_while_both_fill_the_nodes() {
    let cluster = Cluster::take();
    cluster.leave_free(&NODES, RACERS_A_NODE * MILLICORES);
    let leader = cluster.release.wait_guarded();
    let racers = rush(1);
    let (early, late) = racers.split_at(racers.len() / 2);

    cluster.api.create_all(early);
    // The API server lets a binding pass whose review dies with the replica, so none is under way at the kill.
    cluster.wait_settled(RACERS, early.len());
    leader.signal("SIGKILL");
    cluster.api.create_all(late);
    // Only a new leader can place this pod, or finish what the old one left.
    let witness = cluster.api.create(&pod("after-the-kill", BERTH, 0));
    cluster.wait_running(&witness);
    assert_filled(&cluster);
    cluster.remove_pods(RACERS);

    cluster.release.wait_guarded();
    cluster.api.create_all(&rush(2));
    assert_filled(&cluster);
}

fn room() -> usize {
    RACERS_A_NODE as usize * NODES.len()
}

/// Together the schedulers have more pods than fit, but neither has enough to fill the nodes alone.
fn rush(run: u32) -> Vec<Value> {
    let pair = |index| {
        [BERTH, KUBE_SCHEDULER]
            .map(|scheduler| racer(pod(&format!("{scheduler}-{run}-{index}"), scheduler, MILLICORES)))
    };
    (1..room()).flat_map(pair).collect()
}

/// Checks that the nodes become full, and that no further pod is sent to them.
#[track_caller]
fn assert_filled(cluster: &Cluster) {
    cluster.wait_settled(RACERS, room());
    sleep(QUIET);
    cluster.wait_settled(RACERS, room());
}
