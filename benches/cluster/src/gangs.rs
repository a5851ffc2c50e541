//! What a pod that leaves costs, while 300 gangs wait on 1,000 full nodes.

use berth_benches::load::{Feature, Load, REPLICAS};

use crate::build::Build;
use crate::site::Site;
use crate::targets::print_ratio;
use crate::usage::cpu_seconds;

const NODES: usize = 1000;
const GANGS: usize = 300;
const TIMED_SECONDS: u32 = 30;
/// A scheduler that retries every gang as often as its backoff allows spends as much on few departures as on many.
const LEAVING_PER_SECOND: [u32; 2] = [1, 5];

/// For each rate of departures.
fn cpu_millis_per_departure(build: &Build, seed: u64) -> [f64; 2] {
    let load = Load { features: vec![Feature::Gangs], nodes: NODES, backlog: GANGS * REPLICAS, arrivals: 0, seed };
    let site = Site::start(&load, build);
    let berth = [site.berth.pid()];
    let mut gone = 0;
    LEAVING_PER_SECOND.map(|per_second| {
        let departures = (TIMED_SECONDS * per_second) as usize;
        let before = cpu_seconds(&berth);
        site.let_pods_leave(gone..gone + departures, per_second);
        gone += departures;
        (cpu_seconds(&berth) - before) * 1000.0 / departures as f64
    })
}

pub fn measure(baseline: Option<&Build>, seed: u64) {
    let current = cpu_millis_per_departure(&Build::current(), seed);
    let baseline = baseline.map(|build| cpu_millis_per_departure(build, seed));
    for (position, per_second) in LEAVING_PER_SECOND.into_iter().enumerate() {
        let what = format!("Gangs: ms of CPU for each pod that leaves, at {per_second} a second");
        match baseline {
            Some(baseline) => print_ratio(&what, current[position], baseline[position], 0.125),
            None => println!("{what}: {:.2}", current[position]),
        }
    }
}
