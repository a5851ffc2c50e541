//! Features in pairs, through `run`: what ten times the cluster costs, and how long a pod waits beside a backlog.

use std::thread::scope;

use berth_benches::load::{Feature, Load};

use crate::arrivals::time_waits;
use crate::site::Site;
use crate::usage::{cpu_seconds, pss_mib};

const NODES: usize = 50;
const TIMED_SECONDS: u32 = 8;
const ARRIVING_PER_SECOND: u32 = 25;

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
        let small = Cost::of(&Site::start(load));
        let site = Site::start(&load.at_ten_times_the_size());
        let large = Cost::of(&site);
        let waits = scope(|scope| {
            scope.spawn(|| site.let_pods_leave(if load.is_full() { TIMED_SECONDS } else { 0 }));
            time_waits(&site.plane.api, "berth", ARRIVING_PER_SECOND, (TIMED_SECONDS * ARRIVING_PER_SECOND) as usize)
        });
        Self { name: load.name(), small, large, p99_wait_millis: waits.p99_millis }
    }

    fn cpu_growth(&self) -> f64 {
        self.large.cpu_seconds / self.small.cpu_seconds
    }
}

fn print_ratio(what: &str, over: f64, under: f64, at_most: f64) {
    let ratio = over / under;
    let verdict = if ratio <= at_most { "met" } else { "missed" };
    println!("Crossing: {what}: {over:.2} / {under:.2} = {ratio:.2} (target: at most {at_most}; {verdict})");
}

/// Measures all features at once, and so many pairs, which the seed picks. The worst growth is printed first.
pub fn measure(pairs: usize, seed: u64) {
    let mut combinations = Feature::pairs();
    fastrand::Rng::with_seed(seed).shuffle(&mut combinations);
    combinations.truncate(pairs);
    combinations.push(Feature::CROSSED.into());
    let mut rows = Vec::new();
    for features in combinations {
        let [empty, full] = Load::empty_and_full(&features, NODES, seed).each_ref().map(Row::measure);
        let what = format!("{}: p99 wait in ms, over that when empty", full.name);
        print_ratio(&what, full.p99_wait_millis, empty.p99_wait_millis, 2.0);
        rows.extend([empty, full]);
    }
    rows.sort_by(|one, other| other.cpu_growth().total_cmp(&one.cpu_growth()));
    for Row { name, small, large, .. } in rows {
        print_ratio(&format!("{name}: CPU in s"), large.cpu_seconds, small.cpu_seconds, 12.0);
        print_ratio(&format!("{name}: MiB"), large.pss_mib, small.pss_mib, 12.0);
    }
}

/// What a pod that leaves costs, while 300 gangs wait on 1,000 full nodes.
pub fn measure_waiting_gangs(seed: u64) {
    let backlog = 300 * berth_benches::load::REPLICAS;
    let site = Site::start(&Load { features: vec![Feature::Gangs], nodes: 1000, backlog, arrivals: 0, seed });
    let before = Cost::of(&site).cpu_seconds;
    let left = site.let_pods_leave(30);
    let millis = (Cost::of(&site).cpu_seconds - before) * 1000.0 / left as f64;
    println!("Gangs: {millis:.2} ms of CPU for each pod that leaves");
}
