//! Every strategy on the same cluster, at rest.

use anyhow::{Result, ensure};
use berth_benches::objects::Size;
use berth_benches::{Pass, Strategy, World};

use crate::bench::Bench;
use crate::report::Cell;
use crate::sizes::COPIED_FORMS;
use crate::timer::{Median, timed};

pub fn measure(bench: &mut Bench, sizes: &[Size], counts: &[u32]) -> Result<()> {
    for size in sizes {
        for nodes in counts {
            measure_cluster(bench, *size, *nodes as usize)?;
        }
    }
    Ok(())
}

fn measure_cluster(bench: &mut Bench, size: Size, nodes: usize) -> Result<()> {
    let world = World::new(size, nodes, &COPIED_FORMS)?;
    let expected = bench.native_outcome(&world)?;
    let objects = size.name();
    for strategy in Strategy::ALL {
        for &tier in strategy.tiers() {
            let mut pass = Pass::new(&bench.products, strategy, tier)?;
            let tier = if strategy == Strategy::Native { "-" } else { tier.name() };
            let name = format!("{objects} {nodes}/{}/{tier}", strategy.name());
            let Median { nanos, samples } = bench.timer.time(&name, &mut || timed(|| pass.cycle(&world, true)))?;
            ensure!(pass.outcome() == expected, "{name} disagrees with native code");
            bench.report.cycles.push(Cell { strategy: strategy.name(), tier, objects, nodes, nanos, samples });
        }
    }
    Ok(())
}
