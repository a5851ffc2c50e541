//! What a scheduler's lists and watches cost the control plane.

use berth_benches::objects::{self, Size};
use berth_tests::objects::set;
use berth_tests::{Api, ControlPlane, Value, json};

use crate::contender::Contender;
use crate::report::{Figure, Figures};
use crate::usage::{control_plane, cpu_seconds, settle};

const NODES: usize = 500;
const PODS: usize = 10_000;
const STARTS: usize = 9;
const UPDATES: usize = 2000;

fn pod(number: usize) -> Value {
    let pod = objects::pod(Size::Realistic, Some(&objects::node_name(number % NODES)));
    let pod = set(set(pod, "metadata.name", format!("web-{number}")), "metadata.namespace", "default");
    set(pod, "metadata.resourceVersion", "")
}

pub fn create(api: &Api) {
    eprintln!("creating {NODES} nodes and {PODS} realistic pods");
    let node = |number| set(objects::node(Size::Realistic, number, false), "metadata.resourceVersion", "");
    api.create_all(&Vec::from_iter((0..NODES).map(node)));
    api.create_all(&Vec::from_iter((0..PODS).map(pod)));
}

fn cost_in_seconds(plane: &ControlPlane, work: impl FnOnce()) -> f64 {
    let processes = control_plane(plane);
    settle(&processes);
    let before = cpu_seconds(&processes);
    work();
    cpu_seconds(&processes) - before
}

pub fn measure(plane: &ControlPlane, contender: Contender) -> Figures {
    let start = || {
        // Installing the guard is no part of a start.
        let running = contender.start_without_guard(plane);
        settle(&running.processes());
        running
    };
    let mut starts = Vec::from_iter((0..STARTS).map(|_| cost_in_seconds(plane, || drop(start()))));
    starts.sort_by(f64::total_cmp);

    let running = start();
    let own_before = cpu_seconds(&running.processes());
    let patch = json!({"status": {"message": contender.title()}});
    let updates = cost_in_seconds(plane, || {
        for number in 0..UPDATES {
            plane.api.patch(&pod(number), "/status", &patch);
        }
    });
    let own = cpu_seconds(&running.processes()) - own_before;
    Figures::from([
        (Figure::StartCpuSeconds, starts[STARTS / 2]),
        (Figure::ApiCpuMillisPerPod, updates * 1000.0 / UPDATES as f64),
        (Figure::CpuMillisPerPod, own * 1000.0 / UPDATES as f64),
    ])
}
