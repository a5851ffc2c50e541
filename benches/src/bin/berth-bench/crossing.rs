//! Features in pairs, through `simulate`: what ten times the cluster costs. The worst growth comes first.

use anyhow::{Result, ensure};
use berth_benches::load::{Feature, Load, Objects};

use crate::bench::Bench;
use crate::report::Target::AtMost;
use crate::report::time;
use crate::simulation::Simulation;

const NODES: usize = 100;

struct Cost {
    cpu_nanos: f64,
    peak_bytes: f64,
}

struct Row {
    name: String,
    small: Cost,
    large: Cost,
}

impl Row {
    fn cpu_growth(&self) -> f64 {
        self.large.cpu_nanos / self.small.cpu_nanos
    }

    fn memory_growth(&self) -> f64 {
        self.large.peak_bytes / self.small.peak_bytes
    }
}

fn cost_of(bench: &Bench, load: &Load) -> Result<Cost> {
    let config = Simulation::config(bench, &Vec::from_iter(load.plugins().into_iter().map(|it| (it.file, it.args))))?;
    let question = if load.is_full() { "--make-room" } else { "--consolidate" };
    let flags = Vec::from_iter(load.has(Feature::Moves).then_some(question));
    let Objects { cluster, backlog, arrivals } = load.objects();
    let simulation = Simulation::of_objects(bench, &[cluster, backlog, arrivals].concat(), Some(&config), &flags)?;
    let placed = simulation.placed().count();
    ensure!(placed >= load.arrivals, "{:?}: only {placed} pods were placed", load.features);
    Ok(Cost { cpu_nanos: simulation.cpu_nanos, peak_bytes: simulation.peak_bytes })
}

fn measure_row(bench: &Bench, small: &Load) -> Result<Row> {
    let row = Row {
        name: small.name(),
        small: cost_of(bench, small)?,
        large: cost_of(bench, &small.at_ten_times_the_size())?,
    };
    println!("crossing/{}: {} and {}", row.name, time(row.small.cpu_nanos), time(row.large.cpu_nanos));
    Ok(row)
}

/// Each pair that `simulate` has, and all features at once.
fn every_combination() -> Vec<Vec<Feature>> {
    let mut combinations = Feature::pairs();
    combinations.retain(|pair| !pair.contains(&Feature::Guard));
    combinations.push(Feature::CROSSED.into());
    combinations
}

/// `only` is one combination, or empty for all.
pub fn measure(bench: &mut Bench, only: &[Feature], seed: u64) -> Result<()> {
    let mut rows = Vec::new();
    let combinations = if only.is_empty() { every_combination() } else { vec![only.into()] };
    for features in combinations {
        for load in Load::empty_and_full(&features, NODES, seed) {
            rows.push(measure_row(bench, &load)?);
        }
    }
    rows.sort_by(|one, other| other.cpu_growth().total_cmp(&one.cpu_growth()));
    for Row { name, small, large } in &rows {
        bench.report.ratio(name, large.cpu_nanos, small.cpu_nanos, Some(AtMost(12.0)));
    }
    if let Some(Row { name, small, large }) = rows.iter().max_by(|a, b| a.memory_growth().total_cmp(&b.memory_growth()))
    {
        bench.report.memory_ratio(
            &format!("Memory at worst: {name}"),
            large.peak_bytes,
            small.peak_bytes,
            AtMost(12.0),
        );
    }
    Ok(())
}

/// What quotas and selectors add to claims, on 2,000 nodes of 8 devices.
pub fn measure_claims(bench: &mut Bench, seed: u64) -> Result<()> {
    let cost = |other: Feature, arrivals: usize| {
        println!("claims/{arrivals} pods/{other:?}");
        cost_of(bench, &Load { features: vec![Feature::Claims, other], nodes: 2000, backlog: 0, arrivals, seed })
    };
    let cpu_of_pods = |other| anyhow::Ok(cost(other, 4000)?.cpu_nanos - cost(other, 0)?.cpu_nanos);
    let with_quota = cpu_of_pods(Feature::Quota)?;
    let without = cpu_of_pods(Feature::Plain)?;
    let with_selectors = cost(Feature::Selectors, 500)?.peak_bytes;
    let plain = cost(Feature::Plain, 500)?.peak_bytes;
    bench.report.ratio("4,000 pods with claims, with quota / without", with_quota, without, Some(AtMost(1.5)));
    bench.report.memory_ratio("500 claims with a selector each / plain ones", with_selectors, plain, AtMost(2.0));
    Ok(())
}
