//! A full cluster, a backlog for which no eviction makes room, and pods that keep leaving.

use std::thread::{scope, sleep};
use std::time::Duration;

use berth_tests::{Api, ControlPlane, Value, json};

use crate::arrivals::{Waits, at_rate, time_waits};
use crate::contender::{Contender, Running};
use crate::full_nodes::{self, SLOTS};
use crate::report::{Figure, Figures};
use crate::usage::{cpu_seconds, settle};
use crate::workload::REPLICAS;

pub const NODES: usize = 1000;
const PENDING: usize = 5000;
const LEAVING_PER_SECOND: u32 = 5;
/// For each measurement, which therefore takes 30 s.
const LEAVING: usize = 150;
const ARRIVING_PER_SECOND: u32 = 10;
const ARRIVING: usize = 300;

/// It outranks half of a node's pods, and each app asks for another amount. When a pod leaves, that
/// node has the memory for it but not the CPU, which changes a count in its message.
fn pending_pod(number: usize, scheduler: &str) -> Value {
    let app = number / REPLICAS;
    let requests = json!({"cpu": format!("{}m", 20_000 + app * 100), "memory": "12Gi"});
    let mut pod = full_nodes::pod(format!("large-{number}"), 10_000 + app, SLOTS / 2, requests);
    pod["spec"]["schedulerName"] = scheduler.into();
    pod
}

fn let_leave(api: &Api, pods: &[Value]) {
    at_rate(LEAVING_PER_SECOND, pods, |pod| api.delete(pod));
}

/// Until each pod has been tried and reported.
fn await_first_attempts(running: &Running) {
    let mut writes = 0.0;
    loop {
        sleep(Duration::from_secs(2));
        let metrics = running.metrics();
        // Reading kube-scheduler's metrics can itself cost a write, to review the token.
        if metrics.failed_attempts() >= PENDING as f64 && metrics.api_writes() <= writes + 2.0 {
            return;
        }
        writes = metrics.api_writes();
    }
}

pub fn measure(plane: &ControlPlane, contender: Contender) -> Figures {
    let api = &plane.api;
    let scheduler = contender.scheduler_name();
    let time_arrivals = || time_waits(api, scheduler, ARRIVING_PER_SECOND, ARRIVING);
    let running = contender.start(plane);
    let processes = running.processes();
    settle(&processes);
    // kube-scheduler would get to no new pod of low priority in the time.
    let idle: Option<Waits> = (contender == Contender::Berth).then(time_arrivals);

    let pending = Vec::from_iter((0..PENDING).map(|number| pending_pod(number, scheduler)));
    api.create_all(&pending);
    await_first_attempts(&running);

    let leaving = Vec::from_iter((0..2 * LEAVING).map(|node| full_nodes::resident(node, 0)));
    let (first, second) = leaving.split_at(LEAVING);
    let writes_before = running.metrics().api_writes();
    let cpu_before = cpu_seconds(&processes);
    let_leave(api, first);
    let cpu = cpu_seconds(&processes) - cpu_before;
    let writes = running.metrics().api_writes() - writes_before;
    let mut figures = Figures::from([(Figure::CpuSeconds, cpu), (Figure::ApiWrites, writes)]);

    let mut gone = first;
    if let Some(idle) = idle {
        let busy = scope(|scope| {
            scope.spawn(|| let_leave(api, second));
            time_arrivals()
        });
        figures.extend([(Figure::P99WaitMillis, busy.p99_millis), (Figure::P99IdleWaitMillis, idle.p99_millis)]);
        gone = &leaving;
    }
    drop(running);
    api.delete_all(&pending);
    api.create_all(gone);
    figures
}
