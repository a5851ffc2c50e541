//! One contender draining one backlog.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use berth_tests::{Api, ControlPlane, Value};
use procfs::process::Process;
use rustix::process::Signal;

use crate::contender::Contender;
use crate::workload::BACKLOG;

const POLL: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, serde::Serialize)]
pub struct Figures {
    pub pods_per_second: f64,
    pub cpu_millis_per_pod: f64,
    pub p99_attempt_millis: f64,
    pub pss_mib: f64,
    /// The API server's, which shares the cores.
    pub api_cpu_millis_per_pod: f64,
}

fn cpu_seconds(processes: &[u32]) -> f64 {
    let ticks =
        processes.iter().map(|pid| Process::new(*pid as i32).unwrap().stat().unwrap()).map(|it| it.utime + it.stime);
    ticks.sum::<u64>() as f64 / procfs::ticks_per_second() as f64
}

fn pss_mib(processes: &[u32]) -> f64 {
    let pss = |pid: &u32| {
        Process::new(*pid as i32).unwrap().smaps_rollup().unwrap().memory_map_rollup.0[0].extension.map["Pss"]
    };
    processes.iter().map(pss).sum::<u64>() as f64 / f64::from(1 << 20)
}

/// Waits, for up to a minute, for a second in which the processes use at most 5% of a core.
fn settle(processes: &[u32]) {
    for _ in 0..60 {
        let before = cpu_seconds(processes);
        sleep(Duration::from_secs(1));
        if cpu_seconds(processes) - before <= 0.05 {
            return;
        }
    }
}

/// As Prometheus's `histogram_quantile` gives it.
fn p99_attempt_millis(metrics: &str) -> f64 {
    let mut buckets = BTreeMap::<u64, f64>::new();
    for line in metrics.lines().filter(|line| line.starts_with("scheduler_scheduling_attempt_duration_seconds_bucket"))
    {
        let bound = line.split(['{', ',', '}']).find_map(|label| label.strip_prefix("le=")).unwrap();
        let seconds: f64 = bound.trim_matches('"').parse().unwrap();
        let count: f64 = line.rsplit(' ').next().unwrap().parse().unwrap();
        *buckets.entry((seconds * 1000.0).round() as u64).or_default() += count;
    }
    let rank = buckets.values().last().unwrap() * 0.99;
    let (low, below) = buckets.iter().rfind(|(_, count)| **count < rank).unwrap_or((&0, &0.0));
    let (high, within) = buckets.iter().find(|(_, count)| **count >= rank).unwrap();
    *low as f64 + (high - low) as f64 * (rank - below) / (within - below)
}

/// Polls the API server's cache, since it drops a watcher in a burst. One pod is cheap to ask for,
/// so the whole list is asked for only once the last one is bound.
fn await_bindings(api: &Api, backlog: &[Value], scheduler: u32) {
    let pause = || {
        assert!(Process::new(scheduler as i32).is_ok_and(|process| process.is_alive()), "the scheduler has exited");
        sleep(POLL);
    };
    let last = format!("{}?resourceVersion=0", Api::path(backlog.last().unwrap()));
    while api.call("GET", &last, None)["spec"]["nodeName"].is_null() {
        pause();
    }
    while !api.list("/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName%3D").is_empty() {
        pause();
    }
}

pub fn drain(plane: &ControlPlane, contender: Contender, backlog: &[Value]) -> Figures {
    let api_server = [std::fs::read_to_string(plane.file("kube-apiserver.pid")).unwrap().trim().parse().unwrap()];
    let running = contender.start(plane);
    let processes = running.processes();
    settle(&processes);

    // Pausing it makes a backlog whose every cost, reading the new pods included, is counted.
    running.signal(Signal::STOP);
    let cpu_before = cpu_seconds(&processes);
    plane.api.create_all(backlog);
    sleep(Duration::from_millis(500));
    let api_before = cpu_seconds(&api_server);
    let started = Instant::now();
    running.signal(Signal::CONT);
    await_bindings(&plane.api, backlog, running.scheduler);
    let seconds = started.elapsed().as_secs_f64();
    let pods = backlog.len() as f64;
    let api_cpu = cpu_seconds(&api_server) - api_before;
    // Events are written after the bindings, and their cost counts.
    settle(&processes);
    let figures = Figures {
        pods_per_second: pods / seconds,
        cpu_millis_per_pod: (cpu_seconds(&processes) - cpu_before) * 1000.0 / pods,
        pss_mib: pss_mib(&processes),
        p99_attempt_millis: p99_attempt_millis(&running.metrics()),
        api_cpu_millis_per_pod: api_cpu * 1000.0 / pods,
    };
    drop(running);

    let path = format!("/api/v1/namespaces/default/pods?labelSelector={BACKLOG}");
    let placed = plane.api.list(&format!("{path}&resourceVersion=0"));
    assert!(placed.len() == backlog.len() && placed.iter().all(|pod| pod["spec"]["nodeName"].is_string()));
    plane.api.delete_all(backlog);
    figures
}
