//! What the guard costs a scheduler that drains a backlog. Berth runs in every turn.

use std::thread::sleep;
use std::time::{Duration, Instant};

use berth_tests::objects::set;
use berth_tests::{Api, ControlPlane, Value};
use rustix::process::Signal;

use crate::contender::{Contender, Running};
use crate::drain::await_bindings;
use crate::report::{Figure, Figures};
use crate::usage::{api_server, cpu_seconds};
use crate::workload::{self, Constraints, REPLICAS};

const NODES: usize = 500;
/// Whether each turn has the guard. In this order, a steady drift in the machine's speed favours neither side.
const TURNS: [bool; 8] = [false, true, true, false, true, false, false, true];

/// Every node has a pod of Berth's, so that the guard has something to protect at each binding.
pub fn create(api: &Api) {
    workload::create(api, NODES, 0);
    let resident = |number| {
        let pod = workload::pod(format!("resident-{number}"), number / REPLICAS, Constraints::None);
        set(set(pod, "spec.schedulerName", "berth"), "spec.nodeName", format!("node-{number}"))
    };
    api.create_all(&Vec::from_iter((0..NODES).map(resident)));
}

/// Enough pods for a drain of a second or more.
fn backlog_size(contender: Contender) -> usize {
    match contender {
        Contender::Berth => 2000,
        // By default kube-scheduler binds 100 pods at once, and then 50 a second.
        Contender::StockDefaultQps => 250,
        _ => 750,
    }
}

struct Bench<'a> {
    plane: &'a ControlPlane,
    /// Absent when the backlog is Berth's.
    stock: Option<Running<'a>>,
    backlog: Vec<Value>,
    /// From creating the backlog to starting the clock.
    pause: Duration,
}

/// What some drains took.
#[derive(Default)]
struct Cost {
    time: Duration,
    berth_cpu_seconds: f64,
    api_cpu_seconds: f64,
}

impl Bench<'_> {
    fn drain(&self, berth: &Running, cost: &mut Cost) {
        let api = &self.plane.api;
        let drainer = self.stock.as_ref().unwrap_or(berth);
        drainer.signal(Signal::STOP);
        api.create_all(&self.backlog);
        sleep(self.pause);
        let berth_cpu = || cpu_seconds(&berth.processes());
        let api_cpu = || cpu_seconds(&[api_server(self.plane)]);
        let (berth_before, api_before) = (berth_cpu(), api_cpu());
        let started = Instant::now();
        drainer.signal(Signal::CONT);
        await_bindings(api, &self.backlog, drainer.scheduler);
        cost.time += started.elapsed();
        cost.berth_cpu_seconds += berth_cpu() - berth_before;
        cost.api_cpu_seconds += api_cpu() - api_before;
        api.delete_all(&self.backlog);
    }

    fn unguarded_turn(&self, cost: &mut Cost) {
        self.drain(&Contender::Berth.start_without_guard(self.plane), cost);
    }

    fn guarded_turn(&self, cost: &mut Cost) {
        let berth = Contender::Berth.start(self.plane);
        self.drain(&berth, cost);
        if self.stock.is_some() {
            // A guard that failed open would look fast.
            let reviews = berth.allowed_bindings();
            assert!(reviews >= self.backlog.len() as f64, "the guard admitted only {reviews} bindings");
        }
    }
}

pub fn measure(plane: &ControlPlane, contender: Contender) -> Figures {
    let size = backlog_size(contender);
    let pod = |number| workload::pending_pod(number, contender.scheduler_name(), Constraints::None);
    let stock = (contender != Contender::Berth).then(|| contender.start(plane));
    // Every turn starts with a full burst, which kube-scheduler regains in 2 s.
    let pause = Duration::from_millis(if contender == Contender::StockDefaultQps { 2500 } else { 500 });
    let bench = Bench { plane, stock, backlog: (0..size).map(pod).collect(), pause };

    // The first drain finds the API server cold, and does not count.
    bench.unguarded_turn(&mut Cost::default());
    let mut guarded = Cost::default();
    let mut unguarded = Cost::default();
    for has_guard in TURNS {
        if has_guard {
            bench.guarded_turn(&mut guarded);
        } else {
            bench.unguarded_turn(&mut unguarded);
        }
    }
    let pods = (size * TURNS.len() / 2) as f64;
    let added_millis = |seconds: fn(&Cost) -> f64| (seconds(&guarded) - seconds(&unguarded)) * 1000.0 / pods;
    Figures::from([
        (Figure::PodsPerSecond, pods / unguarded.time.as_secs_f64()),
        (Figure::GuardedPodsPerSecond, pods / guarded.time.as_secs_f64()),
        (Figure::AddedCpuMillisPerPod, added_millis(|cost| cost.berth_cpu_seconds)),
        (Figure::AddedApiCpuMillisPerPod, added_millis(|cost| cost.api_cpu_seconds)),
    ])
}
