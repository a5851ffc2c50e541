//! `simulate --consolidate` on clusters that churn has left half full. The tests' checker judges each plan.

use anyhow::{Result, anyhow};
use berth_tests::fragmented::Cluster;

use crate::bench::Bench;
use crate::report::Target::{AtLeast, AtMost};
use crate::simulation::Simulation;

/// Gives the mean CPU time of the whole command, and reports the worst plan.
fn measure_size(bench: &mut Bench, nodes: usize, seeds: u64) -> Result<f64> {
    let mut cpu_nanos = 0.0;
    let mut least_freed = f64::MAX;
    let mut most_moves = 0.0;
    for seed in 1..=seeds {
        let cluster = Cluster::fragmented(seed, nodes);
        let simulation = Simulation::of_objects(bench, &cluster.manifests(), None, &["--consolidate"])?;
        let gain = cluster.gain_of(&simulation.report).map_err(|fault| anyhow!(fault))?;
        println!("moves/{nodes} nodes/seed {seed}: {gain:?}");
        cpu_nanos += simulation.cpu_nanos / seeds as f64;
        least_freed = f64::min(least_freed, 100.0 * gain.freed_millicores as f64 / gain.idle_millicores as f64);
        most_moves = f64::max(most_moves, 100.0 * gain.moves as f64 / gain.fewest_moves as f64);
    }
    bench.report.points(
        &format!("CPU freed on {nodes} nodes, against all that is idle"),
        least_freed,
        100.0,
        AtLeast(-5.0),
    );
    bench.report.points("Its moves, against the fewest that could free as much", most_moves, 100.0, AtMost(5.0));
    Ok(cpu_nanos)
}

pub fn measure(bench: &mut Bench, seeds: u64) -> Result<()> {
    for nodes in [100, 500] {
        let tenth = measure_size(bench, nodes, seeds)?;
        let whole = measure_size(bench, 10 * nodes, seeds)?;
        bench.report.ratio(
            &format!("Planning for {} nodes / for {nodes}", 10 * nodes),
            whole,
            tenth,
            Some(AtMost(12.0)),
        );
    }
    Ok(())
}
