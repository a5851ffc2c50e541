//! One contender draining one backlog of pods that fit.

use std::thread::sleep;
use std::time::{Duration, Instant};

use berth_tests::{Api, ControlPlane, Value};
use rustix::process::Signal;

use crate::contender::Contender;
use crate::report::{Figure, Figures};
use crate::usage::{api_server, assert_alive, cpu_seconds, pss_mib, settle};
use crate::workload::BACKLOG;

const POLL: Duration = Duration::from_millis(25);

/// Polls the API server's cache, since it drops a watcher in a burst. One pod is cheap to ask for,
/// so the whole list is asked for only once the last one is bound.
pub fn await_bindings(api: &Api, backlog: &[Value], scheduler: u32) {
    let pause = || {
        assert_alive(scheduler);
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

pub fn measure(plane: &ControlPlane, contender: Contender, backlog: &[Value]) -> Figures {
    let api_server = [api_server(plane)];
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
    let figures = Figures::from([
        (Figure::PodsPerSecond, pods / seconds),
        (Figure::CpuMillisPerPod, (cpu_seconds(&processes) - cpu_before) * 1000.0 / pods),
        (Figure::PssMib, pss_mib(&processes)),
        (Figure::P99AttemptMillis, running.metrics().p99_attempt_millis()),
        (Figure::ApiCpuMillisPerPod, api_cpu * 1000.0 / pods),
    ]);
    drop(running);

    let path = format!("/api/v1/namespaces/default/pods?labelSelector={BACKLOG}");
    let placed = plane.api.list(&format!("{path}&resourceVersion=0"));
    assert!(placed.len() == backlog.len() && placed.iter().all(|pod| pod["spec"]["nodeName"].is_string()));
    plane.api.delete_all(backlog);
    figures
}
