//! What a pod that leaves costs, while 300 gangs wait on 1,000 full nodes.

use berth_benches::load::{Feature, Load, REPLICAS};

use crate::build::Build;
use crate::site::Site;
use crate::targets::print_ratio;
use crate::usage::cpu_seconds;

const NODES: usize = 1000;
const GANGS: usize = 300;
const TIMED_SECONDS: u32 = 30;

fn cpu_millis_per_departure(build: &Build, seed: u64) -> f64 {
    let load = Load { features: vec![Feature::Gangs], nodes: NODES, backlog: GANGS * REPLICAS, arrivals: 0, seed };
    let site = Site::start(&load, build);
    let berth = [site.berth.pid()];
    let before = cpu_seconds(&berth);
    let departures = site.let_pods_leave(TIMED_SECONDS);
    (cpu_seconds(&berth) - before) * 1000.0 / departures as f64
}

pub fn measure(baseline: Option<&Build>, seed: u64) {
    let what = "Gangs: ms of CPU for each pod that leaves";
    let current = cpu_millis_per_departure(&Build::current(), seed);
    match baseline {
        Some(baseline) => {
            print_ratio(
                &format!("{what}, over the baseline's"),
                current,
                cpu_millis_per_departure(baseline, seed),
                0.125,
            );
        }
        None => println!("{what}: {current:.2}"),
    }
}
