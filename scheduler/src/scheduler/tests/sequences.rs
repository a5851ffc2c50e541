//! Seeded sequences of events.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::invariants;
use super::manifests::{node, pod, with};
use super::other_scheduler::{self, OtherScheduler, keep_up_guard};
use super::plugin::{FALLIBLE_HOOKS, pass_time};
use super::seeds::{self, Seed};
use super::world::{Answer, CONFIG_MAPS, World};
use crate::clock::Millis;

const SEEDS: u64 = 150;
const EVENTS: usize = 400;
/// Longer than any pause or backoff, and shorter than the five minutes after which a pod that has
/// missed its event is retried anyway.
const TIME_TO_SETTLE: Millis = 150_000;

fn random_labels(random: &mut Rng) -> Value {
    let hook = random.choice(FALLIBLE_HOOKS).unwrap().name();
    match random.u32(..20) {
        0 => json!({"hang": hook}),
        1 => json!({"trap": hook}),
        2 => json!({"error": hook}),
        3 | 4 => json!({"reject": hook}),
        5..=8 => json!({"hold": "yes"}),
        9 | 10 => json!({"waiting": "allow"}),
        11 => json!({"waiting": "reject"}),
        _ => json!({}),
    }
}

fn random_event(world: &mut World, random: &mut Rng, number: usize) {
    let some_pod = random.choice(world.pods.keys()).cloned();
    // A node that comes back has its old size, because its pods may still be there.
    let node_number = random.i64(0..5);
    let node_name = format!("node-{node_number}");
    match random.u32(..100) {
        0..=3 => world.put(node(&node_name, 2 + node_number)),
        4 => world.delete_node(&node_name),
        5..=14 => {
            let pod = with(pod(&format!("pod-{number}"), random.i64(0..=4)), "spec.priority", random.i32(0..3));
            world.put(with(pod, "metadata.labels", random_labels(random)));
        }
        15..=19 => {
            if let Some(name) = some_pod {
                world.delete_pod(&name);
            }
        }
        20 | 21 => {
            if let Some(name) = some_pod {
                world.put(with(world.pods[&name].clone(), "metadata.labels", random_labels(random)));
            }
        }
        22 => world.reload(&[CONFIG_MAPS]),
        23 if random.bool() => world.change_leader(),
        23..=28 => pass_time(Duration::from_millis(random.u64(..3000))),
        29..=31 => {
            world.answer(random.usize(..), Answer::Refuse);
        }
        32..=47 => {
            world.answer(random.usize(..), Answer::Accept);
        }
        48..=75 => {
            world.deliver();
        }
        _ => {
            world.step();
        }
    }
}

fn random_event_of_other(other: &mut OtherScheduler, world: &mut World, random: &mut Rng, number: usize) {
    match random.u32(..100) {
        0..=11 => {
            let pod = with(pod(&format!("pod-{number}"), random.i64(0..=4)), "spec.priority", random.i32(0..3));
            world.put(with(pod, "spec.schedulerName", other_scheduler::NAME));
        }
        12..=26 => other.look(world),
        27..=46 => other.schedule(random.usize(..), world),
        47..=61 => other.reach_admission(random.usize(..), random.u32(..4) == 0, world),
        62 | 63 => {
            world.store_admitted(random.usize(..), Answer::Refuse);
        }
        64..=75 => {
            world.store_admitted(random.usize(..), Answer::Accept);
        }
        _ => keep_up_guard(world),
    }
}

#[test]
fn whatever_happens_the_books_balance_and_a_pod_that_fits_is_bound() {
    let seeds = seeds::count(SEEDS);
    let mut bindings = 0;
    let mut evictions = 0;
    let mut hangs = 0;
    for seed in (0..seeds).map(Seed::new) {
        let mut random = seed.random();
        let mut world = World::new();
        for number in 0..EVENTS {
            random_event(&mut world, &mut random, number);
            invariants::check(&world);
        }
        world.ledger.lock().is_calm = true;
        world.run_checking(TIME_TO_SETTLE, invariants::check);
        invariants::check_that_what_fits_is_bound(&world);

        bindings += world.bound_at.len() as u64;
        evictions += u64::from(world.evictions);
        hangs += u64::from(world.ledger.lock().hangs);
    }
    assert!(bindings > 5 * seeds && evictions > seeds && hangs > seeds / 2, "{bindings}, {evictions}, {hangs}");
}

#[test]
fn beside_a_second_scheduler_no_node_is_overfilled_and_a_pod_that_fits_is_bound() {
    let seeds = seeds::count(SEEDS);
    let mut bindings = 0;
    let mut admissions = 0;
    let mut refusals = 0;
    for seed in (0..seeds).map(Seed::new) {
        let mut random = seed.random();
        let mut world = World::new();
        let mut other = OtherScheduler::default();
        for number in 0..2 * EVENTS {
            if random.u32(..3) == 0 {
                random_event_of_other(&mut other, &mut world, &mut random, number);
            } else {
                random_event(&mut world, &mut random, number);
            }
            invariants::check_on_shared_nodes(&world);
        }
        world.ledger.lock().is_calm = true;
        for _ in 0..2 {
            world.run_checking(TIME_TO_SETTLE / 2, invariants::check_on_shared_nodes);
            keep_up_guard(&mut world);
        }
        world.run_checking(TIME_TO_SETTLE, invariants::check);
        invariants::check_that_what_fits_is_bound(&world);

        bindings += world.bound_at.len() as u64;
        admissions += other.admissions;
        refusals += other.refusals;
    }
    assert!(bindings > admissions && admissions > 5 * seeds, "{bindings}, {admissions}");
    assert!(refusals > seeds / 2, "{refusals}");
}
