//! The guard on room that Berth is preempting for.

use std::time::{Duration, Instant};

use berth_tests::{Value, wait_until};

use crate::cluster::Part;
use crate::site::{Site, ranked, with_grace};

pub fn parts() -> Vec<Part<'static>> {
    vec![
        Part::new("held", held_room_is_refused_until_the_preemptor_has_it),
        Part::new("outranked", a_pod_of_higher_priority_may_take_held_room),
        Part::new("stuck-victim", a_hold_ends_though_a_victim_never_stops),
        Part::new("withdrawn", a_hold_ends_with_its_preemptor),
    ]
}

/// A preemption for a whole node of two CPUs, in which one of the two victims has stopped.
struct Halfway {
    node: String,
    preemptor: Value,
    last_victim: Value,
}

fn preempt_halfway(site: &Site, grace_seconds: u32) -> Halfway {
    let node = site.add_node(2);
    let [first, last_victim] =
        ["first", "last"].map(|name| site.api.create(&with_grace(grace_seconds, site.resident(name, &node))));
    let preemptor = site.api.create(&ranked("high", site.ours("preemptor", 2)));
    wait_until("the evictions", || site.is_evicted(&first) && site.is_evicted(&last_victim));
    site.finish_stopping(&first);
    Halfway { node, preemptor, last_victim }
}

fn held_room_is_refused_until_the_preemptor_has_it(site: &Site) {
    let Halfway { node, preemptor, last_victim } = preempt_halfway(site, 60);
    site.rival.bind(&site.api.create(&site.theirs("lower", 1)), &node).assert_refused();
    site.rival.bind(&site.api.create(&ranked("high", site.theirs("equal", 1))), &node).assert_refused();
    site.rival.bind(&site.api.create(&site.theirs("tiny", 0)), &node).assert_admitted();
    site.finish_stopping(&last_victim);
    assert_eq!(site.api.wait_bound(&preemptor), node);
}

fn a_pod_of_higher_priority_may_take_held_room(site: &Site) {
    let node = preempt_halfway(site, 60).node;
    site.rival.bind(&site.api.create(&ranked("highest", site.theirs("higher", 1))), &node).assert_admitted();
}

fn a_hold_ends_though_a_victim_never_stops(site: &Site) {
    let theirs = site.api.create(&site.theirs("theirs", 1));
    let started = Instant::now();
    let node = preempt_halfway(site, 2).node;
    wait_until("the hold to end", || site.rival.bind(&theirs, &node).is_stored());
    let held = started.elapsed();
    assert!(held > Duration::from_secs(10) && held < Duration::from_secs(60), "the room was held for {held:?}");
}

fn a_hold_ends_with_its_preemptor(site: &Site) {
    let Halfway { node, preemptor, .. } = preempt_halfway(site, 100);
    let theirs = site.api.create(&site.theirs("theirs", 1));
    site.rival.bind(&theirs, &node).assert_refused();
    site.api.delete(&preemptor);
    let deleted = Instant::now();
    wait_until("the hold to end", || site.rival.bind(&theirs, &node).is_stored());
    assert!(deleted.elapsed() < Duration::from_secs(30), "the hold outlived its preemptor");
}
