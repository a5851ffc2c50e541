//! Sharing answers between equal pods changes nothing that the scheduler does.

mod guests;
mod objects;
mod twins;

use fastrand::Rng;
use serde_json::Value;

use self::guests::Guests;
use self::twins::Twins;
use super::seeds::{self, Seed};

const SEEDS: u64 = 20;
const EVENTS: usize = 150;
const NODES: usize = 24;
const APPS: usize = 6;

fn random_event(twins: &mut Twins, apps: &[Value], random: &mut Rng, number: usize) {
    let node_number = random.usize(..NODES);
    match random.u32(..100) {
        0 => twins.put(objects::node(node_number, random)),
        1 => twins.delete_node(&objects::node_name(node_number)),
        2 | 3 => twins.edit_node(&objects::node_name(node_number), |node| objects::resize(node, random)),
        4 => twins.edit_node(&objects::node_name(node_number), |node| objects::pull_images(node, random)),
        5 => twins.put(objects::budget(random.usize(..APPS), random)),
        6 | 7 => twins.set_version(random.u32(34..=37)),
        8..=24 => twins.delete_some_pod(random),
        _ => {
            let app = random.choice(apps).unwrap();
            for replica in 0..random.usize(1..4) {
                twins.put(objects::replica(app, number * 4 + replica));
            }
        }
    }
    // Otherwise changes pile up between attempts.
    if random.u32(..4) > 0 {
        twins.run_for(random.i64(0..3000));
    }
}

/// Gives the share of its calls about a node that the scheduler that reuses answers still makes.
fn compare(guests: Guests) -> f64 {
    let seeds = seeds::count(SEEDS);
    let mut total = twins::Tally::default();
    for seed in (0..seeds).map(Seed::new) {
        let mut random = seed.random();
        let mut twins = Twins::new(guests);
        for number in 0..NODES {
            twins.put(objects::node(number, &mut random));
        }
        twins.put(objects::service(0));
        let apps: Vec<Value> = (0..APPS).map(|app| objects::template(app, &mut random)).collect();
        for number in 0..EVENTS {
            random_event(&mut twins, &apps, &mut random, number);
        }
        total.add(twins.tally());
    }
    assert!(total.bindings > 50 * seeds && total.evictions > seeds && total.failures > 5 * seeds, "{total:?}");
    total.nodes_scored_with_reuse as f64 / total.nodes_scored_afresh as f64
}

#[test]
fn the_default_plugins_place_as_if_every_node_were_asked() {
    let share = compare(Guests::None);
    assert!(share < 0.5, "{share}");
}

#[test]
fn guests_that_sign_place_as_if_every_node_were_asked() {
    let share = compare(Guests::Signing);
    assert!(share < 0.5, "{share}");
}

#[test]
fn a_guest_that_filters_anew_places_as_if_every_node_were_asked() {
    let share = compare(Guests::OnlyFickle);
    assert!(share < 0.5, "{share}");
}

#[test]
fn a_guest_that_filters_anew_leaves_the_sizes_of_node_groups_exact() {
    let share = compare(Guests::OneFickle);
    assert!(share < 0.75, "{share}");
}

#[test]
fn a_guest_that_does_not_sign_has_every_feasible_node_scored() {
    assert_eq!(compare(Guests::OneSilent), 1.0);
}
