//! Every strategy on the same cluster, at rest and under churn.

use anyhow::{Result, ensure};
use berth_benches::objects::{self, Size};
use berth_benches::{Form, Outcome, Pass, Strategy, Version, World};
use berth_engine::Tier;

use crate::Bench;
use crate::report::{Cell, Churn};
use crate::timer::timed;

const FORMS: [Form; 3] = [Form::Rkyv, Form::Protobuf, Form::Json];
/// Node updates per cycle.
pub const RATES: [usize; 4] = [0, 1, 10, 100];
/// The size at which churn and the targets are measured.
pub const NODES: usize = 5000;
const CHURNING_NODES: usize = 500;

impl Bench {
    fn native_outcome(&self, world: &World) -> Result<Outcome> {
        let mut pass = Pass::new(&self.products, Strategy::Native, Tier::Compiled)?;
        pass.cycle(world, true).map(|()| pass.outcome())
    }

    pub fn strategies(&mut self, sizes: &[Size], counts: &[u32]) -> Result<()> {
        for (size, nodes) in sizes.iter().flat_map(|size| counts.iter().map(|nodes| (*size, *nodes as usize))) {
            let world = World::new(size, nodes, &FORMS)?;
            let (expected, objects) = (self.native_outcome(&world)?, size.name());
            for strategy in Strategy::ALL {
                for &tier in strategy.tiers() {
                    let mut pass = Pass::new(&self.products, strategy, tier)?;
                    let tier = if strategy == Strategy::Native { "-" } else { tier.name() };
                    let (strategy, name) = (strategy.name(), format!("{objects} {nodes}/{}/{tier}", strategy.name()));
                    let (nanos, samples) = self.timer.time(&name, &mut || timed(|| pass.cycle(&world, true)))?;
                    ensure!(pass.outcome() == expected, "{name} disagrees with native code");
                    self.report.cycles.push(Cell { strategy, tier, objects, nodes, nanos, samples });
                }
            }
        }
        Ok(())
    }

    /// Each update really changes a label, and each cycle is for a newly arrived pod, then bound.
    pub fn churn(&mut self) -> Result<()> {
        let (size, stride) = (Size::Realistic, NODES / CHURNING_NODES);
        let mut world = World::new(size, NODES, &FORMS)?;
        let expected = self.native_outcome(&world)?;
        let version = |(index, is_moved)| (index, Version::node(&objects::node(size, index, is_moved)));
        let bound = |index| (index, Version::pod(&objects::pod(size, Some(&objects::node_name(index)))));
        // A node is moved and the one before it moved back, so that as many stay feasible.
        let moves =
            (0..CHURNING_NODES).flat_map(|at| [((at + 1) % CHURNING_NODES * stride, true), (at * stride, false)]);
        let (updates, binds) =
            (Vec::from_iter(moves.map(version)), Vec::from_iter((0..NODES).step_by(stride).map(bound)));
        let next = Version::pod(&objects::pod(size, None));

        for strategy in Strategy::ALL {
            let (mut pass, form) = (Pass::new(&self.products, strategy, Tier::Compiled)?, strategy.form());
            let (mut changes, mut binds) = (updates.iter().cycle(), binds.iter().cycle());
            let mut update = |world: &mut World, count| {
                changes.by_ref().take(count).try_for_each(|(index, node)| world.update_node(form, *index, node))
            };
            let mut bind =
                |world: &mut World| binds.next().map_or(Ok(()), |(index, pod)| world.bind(form, *index, pod, &next));
            let mut time = |what: &str, work: &mut dyn FnMut() -> Result<()>| {
                self.timer
                    .time(&format!("churn/{}/{what}", strategy.name()), &mut || timed(&mut *work))
                    .map(|(nanos, _)| nanos)
            };
            let update_nanos = time("update", &mut || update(&mut world, 1))?;
            let bind_nanos = time("bind", &mut || bind(&mut world))?;
            let mut cycle_nanos = Vec::new();
            for rate in RATES {
                let mut cycle =
                    || update(&mut world, rate).and_then(|()| pass.cycle(&world, true)).and_then(|()| bind(&mut world));
                cycle_nanos.push((rate, time(&format!("{rate} per cycle"), &mut cycle)?));
            }
            for (index, node) in updates.iter().skip(1).step_by(2) {
                world.update_node(form, *index, node)?;
            }
            pass.cycle(&world, true)?;
            ensure!(pass.outcome() == expected, "{} disagrees with native code after churn", strategy.name());
            let cycle_nanos = cycle_nanos.into_iter().collect();
            self.report.churn.push(Churn { strategy: strategy.name(), update_nanos, bind_nanos, cycle_nanos });
        }
        Ok(())
    }
}
