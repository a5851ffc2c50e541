//! The results, as JSON and as a table. Times are medians, in nanoseconds.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::sizes::RATES;

/// One cycle of Filter and Score.
#[derive(Serialize)]
pub struct Cell {
    pub strategy: &'static str,
    pub tier: &'static str,
    pub objects: &'static str,
    pub nodes: usize,
    pub nanos: f64,
    pub samples: usize,
}

/// A compiled strategy on 5,000 realistic nodes that keep changing.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Churn {
    pub strategy: &'static str,
    pub update_nanos: f64,
    /// A pod's arrival, binding and deletion.
    pub bind_nanos: f64,
    /// A cycle and a bind, by the number of node updates before them.
    pub cycle_nanos: BTreeMap<usize, f64>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

/// What is over and under the line.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
enum Sides {
    Nanos([f64; 2]),
    Bytes([f64; 2]),
    Percent([f64; 2]),
}

#[derive(Serialize)]
struct Ratio {
    name: String,
    #[serde(flatten)]
    sides: Sides,
    ratio: f64,
    target: Option<Target>,
    met: Option<bool>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    machine: String,
    pub cycles: Vec<Cell>,
    pub churn: Vec<Churn>,
    ratios: Vec<Ratio>,
    pub node_name_filter_nanos_per_node: Option<f64>,
}

impl Report {
    pub fn new() -> Self {
        let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            machine: format!("{}, {cores} cores", model.map_or(std::env::consts::ARCH, |(_, name)| name)),
            ..Self::default()
        }
    }

    pub fn ratio(&mut self, name: &str, over: f64, under: f64, target: Option<Target>) {
        self.add_ratio(name, Sides::Nanos([over, under]), target);
    }

    pub fn memory_ratio(&mut self, name: &str, over: f64, under: f64, target: Target) {
        self.add_ratio(name, Sides::Bytes([over, under]), Some(target));
    }

    /// Two percentages are compared by their difference.
    pub fn points(&mut self, name: &str, ours: f64, theirs: f64, target: Target) {
        self.add_ratio(name, Sides::Percent([ours, theirs]), Some(target));
    }

    fn add_ratio(&mut self, name: &str, sides: Sides, target: Option<Target>) {
        let ratio = match sides {
            Sides::Nanos([over, under]) | Sides::Bytes([over, under]) => over / under,
            Sides::Percent([ours, theirs]) => ours - theirs,
        };
        let met = target.map(|target| match target {
            Target::AtMost(limit) => ratio <= limit,
            Target::AtLeast(limit) => ratio >= limit,
        });
        self.ratios.push(Ratio { name: name.into(), sides, ratio, target, met });
    }
}

fn digits(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 100.0) + usize::from(value < 10.0))
}

pub fn time(nanos: f64) -> String {
    let (scale, unit) =
        [(1e9, "s"), (1e6, "ms"), (1e3, "µs")].into_iter().find(|(scale, _)| nanos >= *scale).unwrap_or((1.0, "ns"));
    format!("{} {unit}", digits(nanos / scale))
}

/// In order of first appearance.
pub fn distinct<T: PartialEq>(all: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in all {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

fn row(f: &mut fmt::Formatter, head: &str, cells: impl IntoIterator<Item = String>) -> fmt::Result {
    writeln!(f, "{head:48}{}", String::from_iter(cells.into_iter().map(|cell| format!("{cell:>13}"))))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "Medians on {}\n", self.machine)?;
        for objects in distinct(self.cycles.iter().map(|cell| cell.objects)) {
            self.write_cycles(f, objects)?;
        }
        if !self.churn.is_empty() {
            self.write_churn(f)?;
        }
        if !self.ratios.is_empty() {
            self.write_ratios(f)?;
        }
        if let Some(nanos) = self.node_name_filter_nanos_per_node {
            writeln!(f, "A compiled Filter that compares node names: {} per node\n", time(nanos))?;
        }
        Ok(())
    }
}

impl Report {
    fn write_cycles(&self, f: &mut fmt::Formatter, objects: &str) -> fmt::Result {
        let cells = self.cycles.iter().filter(|cell| cell.objects == objects);
        let counts = distinct(cells.clone().map(|cell| format!("{} NODES", cell.nodes)));
        row(f, &format!("ONE CYCLE, {} OBJECTS", objects.to_uppercase()), counts)?;
        let mut lines = distinct(cells.clone().map(|cell| (cell.strategy, cell.tier)));
        lines.sort_by_key(|(_, tier)| *tier);
        for (strategy, tier) in lines {
            let line = cells.clone().filter(|cell| cell.strategy == strategy && cell.tier == tier);
            row(f, &format!("{strategy:34}{tier}"), line.map(|cell| time(cell.nanos)))?;
        }
        writeln!(f)
    }

    fn write_churn(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rates = RATES.map(|rate| format!("{rate} UPDATES"));
        let titles = rates.into_iter().chain(["AN UPDATE".into(), "A BIND".into()]);
        row(f, "CYCLE AND BIND, 5,000 REALISTIC, COMPILED", titles)?;
        for churn in &self.churn {
            let times = churn.cycle_nanos.values().copied().chain([churn.update_nanos, churn.bind_nanos]);
            row(f, churn.strategy, times.map(time))?;
        }
        writeln!(f)
    }

    fn write_ratios(&self, f: &mut fmt::Formatter) -> fmt::Result {
        row(f, "", ["OVER", "UNDER", "RATIO", "TARGET", "VERDICT"].map(String::from))?;
        for Ratio { name, sides, ratio, target, met } in &self.ratios {
            let [over, under] = match sides {
                Sides::Nanos(nanos) => nanos.map(time),
                Sides::Bytes(bytes) => bytes.map(|bytes| format!("{:.0} MiB", bytes / f64::from(1 << 20))),
                Sides::Percent(shares) => shares.map(|percent| format!("{percent:.1}%")),
            };
            let target = match target {
                Some(Target::AtMost(limit)) => format!("<= {limit}"),
                Some(Target::AtLeast(limit)) => format!(">= {limit}"),
                None => "-".into(),
            };
            let verdict = met.map_or("-", |met| if met { "met" } else { "MISSED" });
            row(f, name, [over, under, digits(*ratio), target, verdict.into()])?;
        }
        writeln!(f)
    }
}
