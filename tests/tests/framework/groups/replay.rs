//! Pods that come and go, and saving up room.

use berth_tests::objects::pod;
use berth_tests::{Value, config};

use super::objects::*;
use crate::support::*;

fn timed(object: Value, arrival: i64, duration: u32) -> Value {
    let created = jiff::Timestamp::from_second(1_800_000_000 + arrival).unwrap();
    let object = set(object, "metadata.creationTimestamp", created.to_string());
    if object["kind"] == "Pod" { set(object, "spec.activeDeadlineSeconds", duration) } else { object }
}

fn timed_gang(name: &str, cpus: &[u32], arrival: i64) -> Vec<Value> {
    gang(name, cpus).into_iter().map(|object| timed(object, arrival, 50)).collect()
}

#[test]
fn pods_arrive_wait_and_leave() {
    let pods = [timed(pod("a", 1000), 0, 100), timed(pod("b", 1000), 30, 100), timed(pod("c", 1000), 500, 1)];
    let never = timed(pod("huge", 2000), 1, 1);
    let run = Simulation::replay(&config(&[]), &cluster(1, 1, pods.into_iter().chain([never])));
    assert_eq!(["a", "b", "c"].map(|name| run.wait(name)), [0.0, 70.0, 0.0]);
    assert!(run.pod("huge")["waitSeconds"].is_null());
}

#[test]
fn a_stream_of_small_pods_cannot_starve_the_oldest_gang() {
    let stream = (0..40).map(|at| timed(pod(&format!("small-{at}"), 1000), at * 30, 100));
    let run = Simulation::replay(&gang_config(), &cluster(4, 1, stream.chain(timed_gang("job", &[1; 4], 100))));
    // The last pod to start before it did so at 90 s.
    assert_eq!(run.wait("job-0"), 90.0);
    assert_eq!(run.placed("small"), 40);
}

#[test]
fn saved_room_is_lent_only_to_pods_that_end_in_time() {
    let pods =
        [timed(pod("blocker", 1000), 0, 100), timed(pod("long", 1000), 20, 200), timed(pod("short", 1000), 30, 60)];
    let run =
        Simulation::replay(&gang_config(), &cluster(2, 1, pods.into_iter().chain(timed_gang("job", &[1; 2], 10))));
    assert_eq!(["job-0", "short", "long"].map(|name| run.wait(name)), [90.0, 0.0, 130.0]);
}

#[test]
fn a_gang_that_could_never_fit_saves_nothing() {
    let pods = [timed(pod("blocker", 1000), 0, 100), timed(pod("long", 1000), 20, 200)];
    let run =
        Simulation::replay(&gang_config(), &cluster(2, 1, pods.into_iter().chain(timed_gang("job", &[1; 3], 10))));
    assert_eq!(run.wait("long"), 0.0);
}

/// Two nodes are half taken, and two gangs each wait for a whole one. Then a small pod comes, to stay for long.
fn replay_two_gangs(second_blocker: Value) -> Simulation {
    let pods = [timed(pod("first-blocker", 1000), 0, 100), second_blocker, timed(pod("long", 1000), 30, 500)];
    let gangs = [timed_gang("older", &[2], 10), timed_gang("younger", &[2], 20)].concat();
    Simulation::replay(&gang_config(), &cluster(2, 2, pods.into_iter().chain(gangs)))
}

#[test]
fn a_younger_gang_saves_the_room_that_the_oldest_leaves() {
    let run = replay_two_gangs(timed(pod("second-blocker", 1000), 0, 120));
    assert_eq!(["older-0", "younger-0", "long"].map(|name| run.wait(name)), [90.0, 100.0, 120.0]);
}

#[test]
fn a_younger_gang_saves_nothing_behind_a_pod_without_a_deadline() {
    let run = replay_two_gangs(pod("second-blocker", 1000));
    assert_eq!(["older-0", "younger-0", "long"].map(|name| run.wait(name)), [90.0, 130.0, 0.0]);
}

/// Its run time is not known to the plugins. With `None` it never ends.
fn untimed(name: &str, arrival: i64, seconds: Option<u32>) -> Value {
    let mut pod = timed(pod(name, 1000), arrival, 1);
    pod["spec"].as_object_mut().unwrap().remove("activeDeadlineSeconds");
    match seconds {
        Some(seconds) => set(pod, "metadata.annotations.berth/run-seconds", seconds.to_string()),
        None => pod,
    }
}

#[test]
fn room_is_saved_for_an_hour_and_never_again_behind_the_same_pod() {
    let replay = |blocker| {
        let pods = [untimed("blocker", 0, blocker), untimed("first", 20, Some(5)), untimed("later", 9000, Some(5))];
        Simulation::replay(&gang_config(), &cluster(2, 1, pods.into_iter().chain(timed_gang("job", &[1; 2], 10))))
    };
    assert_eq!(["job-0", "first"].map(|name| replay(Some(1000)).wait(name)), [990.0, 1030.0]);
    assert_eq!(["first", "later"].map(|name| replay(None).wait(name)), [3590.0, 0.0]);
}

#[test]
fn a_gang_that_stays_partly_bound_is_released_after_five_minutes() {
    let mut job = gang("job", &[1; 3]);
    for (position, node) in [(1, "n1"), (2, "n2")] {
        job[position] = on(node, job[position].take());
    }
    let run = Simulation::replay(&gang_config(), &cluster(2, 1, job.into_iter().chain([pod("other", 1000)])));
    assert_eq!((run.wait("other"), run.released()), (300.0, vec!["job-0", "job-1"]));
    assert!(run.victims().is_empty());
}
