//! Pods that arrive at a steady rate, and how long each waits for its node.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use berth_tests::{Api, ControlPlane, Value};

use crate::contender::Contender;
use crate::report::{Figure, Figures};
use crate::usage::settle;
use crate::workload::{self, BACKLOG, Constraints};

/// Half of what kube-scheduler manages when it checks 5,000 nodes.
const PER_SECOND: u32 = 20;
const PODS: usize = 500;

pub struct Waits {
    pub median_millis: f64,
    pub p99_millis: f64,
}

/// Acts on each item in turn, so many times a second.
pub fn at_rate<T>(per_second: u32, items: impl IntoIterator<Item = T>, mut act: impl FnMut(T)) {
    let mut due = Instant::now();
    for item in items {
        sleep(due.saturating_duration_since(Instant::now()));
        act(item);
        due += Duration::from_secs(1) / per_second;
    }
}

fn name_of(pod: &Value) -> String {
    pod["metadata"]["name"].as_str().unwrap().into()
}

/// When a watch first shows each of so many pods with a node.
fn binding_times(events: impl BufRead, count: usize) -> HashMap<String, Instant> {
    let mut times = HashMap::new();
    let mut lines = events.lines();
    while times.len() < count {
        let line = lines.next().expect("the watch has ended").expect("a pod was not bound in time");
        let event: Value = serde_json::from_str(&line).unwrap();
        times.entry(name_of(&event["object"])).or_insert_with(Instant::now);
    }
    times
}

/// From the request that creates a pod until a watch shows its node. The pods are deleted afterwards.
pub fn time_waits(api: &Api, scheduler: &str, per_second: u32, count: usize) -> Waits {
    let pods = Vec::from_iter((0..count).map(|number| workload::pending_pod(number, scheduler, Constraints::None)));
    let path = format!("/api/v1/pods?watch=1&labelSelector={BACKLOG}&fieldSelector=spec.nodeName!%3D");
    let events = BufReader::new(api.open("GET", &path, &[], &[]).unwrap().into_body().into_reader());
    let mut created = HashMap::new();
    let bound = scope(|scope| {
        let watcher = scope.spawn(|| binding_times(events, count));
        at_rate(per_second, &pods, |pod| {
            created.insert(name_of(pod), Instant::now());
            api.create(pod);
        });
        watcher.join().unwrap()
    });
    api.delete_all(&pods);

    let mut waits = Vec::from_iter(created.iter().map(|(name, time)| bound[name] - *time));
    waits.sort();
    let percentile = |percent: usize| waits[(count * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0;
    Waits { median_millis: percentile(50), p99_millis: percentile(99) }
}

pub fn measure(plane: &ControlPlane, contender: Contender) -> Figures {
    let running = contender.start(plane);
    settle(&running.processes());
    let waits = time_waits(&plane.api, contender.scheduler_name(), PER_SECOND, PODS);
    Figures::from([(Figure::MedianWaitMillis, waits.median_millis), (Figure::P99WaitMillis, waits.p99_millis)])
}
