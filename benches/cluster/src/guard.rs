//! What the guard costs a scheduler that drains a backlog. Berth runs in every turn.

use std::thread::sleep;
use std::time::{Duration, Instant};

use berth_tests::objects::set;
use berth_tests::{Api, ControlPlane, Guard, Shim, Value};
use rustix::process::Signal;

use crate::contender::{Contender, Running, start_shim};
use crate::drain::await_bindings;
use crate::report::{Figure, Figures};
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
    stock: Option<Running>,
    backlog: Vec<Value>,
}

impl Bench<'_> {
    fn time_drain(&self, berth: &Shim) -> Duration {
        let api = &self.plane.api;
        let signal = |signal| match &self.stock {
            Some(stock) => stock.signal(signal),
            None => berth.signal(signal),
        };
        signal(Signal::STOP);
        api.create_all(&self.backlog);
        sleep(Duration::from_millis(500));
        let started = Instant::now();
        signal(Signal::CONT);
        await_bindings(api, &self.backlog, self.stock.as_ref().map_or(berth.pid(), |stock| stock.scheduler));
        let time = started.elapsed();
        api.delete_all(&self.backlog);
        time
    }

    fn unguarded_turn(&self) -> Duration {
        self.time_drain(&start_shim(self.plane, "run", &[]))
    }

    fn guarded_turn(&self) -> Duration {
        let guard = Guard::new(self.plane);
        let berth = start_shim(self.plane, "run", &guard.flags());
        guard.install(self.plane);
        berth.wait_guarding();
        let time = self.time_drain(&berth);
        if self.stock.is_some() {
            // A guard that failed open would look fast.
            let reviews = berth.metric("berth_guard_reviews_total", &[r#"kind="binding""#, r#"result="allowed""#]);
            assert!(reviews >= self.backlog.len() as f64, "the guard admitted only {reviews} bindings");
        }
        guard.uninstall(self.plane);
        time
    }
}

pub fn measure(plane: &ControlPlane, contender: Contender) -> Figures {
    let size = backlog_size(contender);
    let pod = |number| workload::pending_pod(number, contender.scheduler_name(), Constraints::None);
    let stock = (contender != Contender::Berth).then(|| contender.start(plane));
    let bench = Bench { plane, stock, backlog: (0..size).map(pod).collect() };

    // The first drain finds the API server cold, and does not count.
    bench.unguarded_turn();
    let mut guarded = Duration::ZERO;
    let mut unguarded = Duration::ZERO;
    for has_guard in TURNS {
        if has_guard {
            guarded += bench.guarded_turn();
        } else {
            unguarded += bench.unguarded_turn();
        }
    }
    let rate = |time: Duration| (size * TURNS.len() / 2) as f64 / time.as_secs_f64();
    Figures::from([(Figure::PodsPerSecond, rate(unguarded)), (Figure::GuardedPodsPerSecond, rate(guarded))])
}
