//! Features in pairs, through `run`: what ten times the cluster costs, and how long a pod waits beside a backlog.

use std::thread::scope;

use berth_benches::load::{Feature, Load};

use crate::arrivals::time_waits;
use crate::build::Build;
use crate::site::Site;
use crate::targets::print_ratio;
use crate::usage::{cpu_seconds, pss_mib};

const NODES: usize = 50;
const TIMED_SECONDS: u32 = 8;
const ARRIVING_PER_SECOND: u32 = 25;
const LEAVING_PER_SECOND: u32 = 5;

struct Cost {
    cpu_seconds: f64,
    pss_mib: f64,
}

struct Row {
    name: String,
    small: Cost,
    large: Cost,
    /// Of plain pods that fit, on the large cluster.
    p99_wait_millis: f64,
}

impl Cost {
    fn of(site: &Site) -> Self {
        let berth = [site.berth.pid()];
        Self { cpu_seconds: cpu_seconds(&berth), pss_mib: pss_mib(&berth) }
    }
}

impl Row {
    fn measure(load: &Load) -> Self {
        eprintln!("crossing {}", load.name());
        let build = Build::current();
        let small = Cost::of(&Site::start(load, &build));
        let site = Site::start(&load.at_ten_times_the_size(), &build);
        let large = Cost::of(&site);
        let waits = scope(|scope| {
            if load.is_full() {
                scope.spawn(|| {
                    site.let_pods_leave(0..(TIMED_SECONDS * LEAVING_PER_SECOND) as usize, LEAVING_PER_SECOND)
                });
            }
            time_waits(&site.plane.api, "berth", ARRIVING_PER_SECOND, (TIMED_SECONDS * ARRIVING_PER_SECOND) as usize)
        });
        Self { name: load.name(), small, large, p99_wait_millis: waits.p99_millis }
    }

    fn cpu_growth(&self) -> f64 {
        self.large.cpu_seconds / self.small.cpu_seconds
    }
}

/// So many pairs, which the seed picks, and all features at once.
pub fn some_combinations(pairs: usize, seed: u64) -> Vec<Vec<Feature>> {
    let mut combinations = Feature::pairs();
    fastrand::Rng::with_seed(seed).shuffle(&mut combinations);
    combinations.truncate(pairs);
    combinations.push(Feature::CROSSED.into());
    combinations
}

/// The worst growth is printed first.
pub fn measure(combinations: &[Vec<Feature>], seed: u64) {
    let mut rows = Vec::new();
    for features in combinations {
        let [empty, full] = Load::empty_and_full(features, NODES, seed).each_ref().map(Row::measure);
        let what = format!("Crossing: {}: p99 wait in ms, over that when empty", full.name);
        print_ratio(&what, full.p99_wait_millis, empty.p99_wait_millis, 2.0);
        rows.extend([empty, full]);
    }
    rows.sort_by(|one, other| other.cpu_growth().total_cmp(&one.cpu_growth()));
    for Row { name, small, large, .. } in rows {
        print_ratio(&format!("Crossing: {name}: CPU in s"), large.cpu_seconds, small.cpu_seconds, 12.0);
        print_ratio(&format!("Crossing: {name}: MiB"), large.pss_mib, small.pss_mib, 12.0);
    }
}
