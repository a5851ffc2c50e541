//! The ratios, against their targets.

use crate::contender::Contender::{self, Berth, Extender, IdleExtender, StockAllNodes, StockDefaultQps, StockSampling};
use crate::report::Figure::{
    self, ApiCpuMillisPerPod, ApiWrites, CpuMillisPerPod, CpuSeconds, GuardedPodsPerSecond, P99IdleWaitMillis,
    P99WaitMillis, PodsPerSecond, PssMib, StartCpuSeconds,
};
use crate::report::Row;
use crate::report::Scenario::{self, Arrivals, Claims, Constrained, Full, Guard, Loading, Plain, Preemption};

#[derive(Clone, Copy)]
struct Reading {
    contender: Contender,
    figure: Figure,
}

struct Target {
    title: &'static str,
    scenario: Scenario,
    over: Reading,
    under: Reading,
    at_least: f64,
}

impl Target {
    const fn new(
        title: &'static str,
        scenario: Scenario,
        figure: Figure,
        sides: [Contender; 2],
        at_least: f64,
    ) -> Self {
        let over = Reading { contender: sides[0], figure };
        let under = Reading { contender: sides[1], figure };
        Self { title, scenario, over, under, at_least }
    }

    /// A contender's rate with the guard, over its rate without.
    const fn guarded(title: &'static str, contender: Contender, at_least: f64) -> Self {
        let over = Reading { contender, figure: GuardedPodsPerSecond };
        let under = Reading { contender, figure: PodsPerSecond };
        Self { title, scenario: Guard, over, under, at_least }
    }

    fn ratio(&self, rows: &[Row]) -> Option<f64> {
        let read = |reading: Reading| {
            let row = rows.iter().find(|row| row.scenario == self.scenario && row.contender == reading.contender)?;
            row.figures.get(&reading.figure)
        };
        Some(read(self.over)? / read(self.under)?)
    }
}

const TARGETS: &[Target] = &[
    Target::new(
        "CPU per pod, kube-scheduler on every node / Berth",
        Plain,
        CpuMillisPerPod,
        [StockAllNodes, Berth],
        100.0,
    ),
    Target::new("pods/s, Berth / kube-scheduler sampling", Plain, PodsPerSecond, [Berth, StockSampling], 1.5),
    Target::new("pods/s, Berth's extender / an idle one", Plain, PodsPerSecond, [Extender, IdleExtender], 0.9),
    Target::new("p99 wait, kube-scheduler sampling / Berth", Arrivals, P99WaitMillis, [StockSampling, Berth], 1.0),
    Target::new("p99 wait, kube-scheduler on every node / Berth", Arrivals, P99WaitMillis, [StockAllNodes, Berth], 1.0),
    Target::new(
        "CPU per pod, kube-scheduler on every node / Berth",
        Constrained,
        CpuMillisPerPod,
        [StockAllNodes, Berth],
        10.0,
    ),
    Target::new("memory, kube-scheduler sampling / Berth", Constrained, PssMib, [StockSampling, Berth], 2.0),
    Target::new("CPU, kube-scheduler / Berth", Full, CpuSeconds, [StockSampling, Berth], 20.0),
    Target::new("API writes, kube-scheduler / Berth", Full, ApiWrites, [StockSampling, Berth], 5.0),
    Target {
        title: "p99 wait of a pod that fits, Berth when idle / with the backlog",
        scenario: Full,
        over: Reading { contender: Berth, figure: P99IdleWaitMillis },
        under: Reading { contender: Berth, figure: P99WaitMillis },
        at_least: 0.5,
    },
    Target::new("CPU per pod, kube-scheduler / Berth", Preemption, CpuMillisPerPod, [StockSampling, Berth], 20.0),
    Target::new("CPU per pod, kube-scheduler / Berth", Claims, CpuMillisPerPod, [StockSampling, Berth], 20.0),
    Target::new(
        "the control plane's CPU for a start, kube-scheduler / Berth",
        Loading,
        StartCpuSeconds,
        [StockSampling, Berth],
        0.83,
    ),
    Target::new(
        "its CPU for a pod's update, kube-scheduler / Berth",
        Loading,
        ApiCpuMillisPerPod,
        [StockSampling, Berth],
        0.83,
    ),
    Target::guarded("Berth's pods/s, with the guard / without", Berth, 0.95),
    Target::guarded("kube-scheduler's pods/s at unlimited qps, with the guard / without", StockSampling, 0.9),
    Target::guarded("kube-scheduler's pods/s at its default qps, with the guard / without", StockDefaultQps, 0.9),
];

pub fn print(rows: &[Row]) {
    for target in TARGETS {
        let Some(ratio) = target.ratio(rows) else { continue };
        let Target { scenario, title, at_least, .. } = target;
        let verdict = if ratio >= *at_least { "met" } else { "missed" };
        println!("{scenario:?}: {title}: {ratio:.2} (target: at least {at_least}; {verdict})");
    }
}

/// For a ratio that compares no contenders.
pub fn print_ratio(what: &str, over: f64, under: f64, at_most: f64) {
    let ratio = over / under;
    let verdict = if ratio <= at_most { "met" } else { "missed" };
    println!("{what}: {over:.2} / {under:.2} = {ratio:.2} (target: at most {at_most}; {verdict})");
}
