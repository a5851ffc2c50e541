//! Every strategy on a cluster that keeps changing. Each update really changes a label, and each cycle is for a newly
//! arrived pod, then bound.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use berth_benches::objects::{self, Size::Realistic};
use berth_benches::{Form, Strategy, Version, World};

use crate::bench::Bench;
use crate::report::Churn;
use crate::sizes::{COPIED_FORMS, NODES, RATES};
use crate::timer::timed;

const CHURNING_NODES: usize = 500;
const STRIDE: usize = NODES / CHURNING_NODES;

/// A new version of a node, or of the pod once it is bound to that node.
struct Change {
    node: usize,
    version: Version,
}

/// The changes, made ahead so that making them is not timed.
struct Script {
    /// In pairs: a node is moved and the one before it moved back, so that as many stay feasible.
    updates: Vec<Change>,
    binds: Vec<Change>,
    next_pod: Version,
}

impl Script {
    fn new() -> Self {
        let update =
            |node, is_moved| Change { node, version: Version::node(&objects::node(Realistic, node, is_moved)) };
        let mut updates = Vec::new();
        let mut binds = Vec::new();
        for node in (0..NODES).step_by(STRIDE) {
            updates.push(update((node + STRIDE) % NODES, true));
            updates.push(update(node, false));
            let bound = objects::pod(Realistic, Some(&objects::node_name(node)));
            binds.push(Change { node, version: Version::pod(&bound) });
        }
        Self { updates, binds, next_pod: Version::pod(&objects::pod(Realistic, None)) }
    }
}

/// Plays the script over and over on one form of the cluster.
struct Player<'a> {
    script: &'a Script,
    world: &'a mut World,
    form: Form,
    updates_done: usize,
    binds_done: usize,
}

impl Player<'_> {
    fn update(&mut self, count: usize) -> Result<()> {
        for _ in 0..count {
            let change = &self.script.updates[self.updates_done % self.script.updates.len()];
            self.updates_done += 1;
            self.world.update_node(self.form, change.node, &change.version)?;
        }
        Ok(())
    }

    fn bind(&mut self) -> Result<()> {
        let change = &self.script.binds[self.binds_done % self.script.binds.len()];
        self.binds_done += 1;
        self.world.bind(self.form, change.node, &change.version, &self.script.next_pod)
    }

    fn move_all_back(&mut self) -> Result<()> {
        for change in self.script.updates.iter().skip(1).step_by(2) {
            self.world.update_node(self.form, change.node, &change.version)?;
        }
        Ok(())
    }
}

pub fn measure(bench: &mut Bench) -> Result<()> {
    let mut world = World::new(Realistic, NODES, &COPIED_FORMS)?;
    let expected = bench.native_outcome(&world)?;
    let script = Script::new();

    for strategy in Strategy::ALL {
        let mut pass = bench.compiled(strategy)?;
        let mut player =
            Player { script: &script, world: &mut world, form: strategy.form(), updates_done: 0, binds_done: 0 };
        let name = |what: &str| format!("churn/{}/{what}", strategy.name());
        let update_nanos = bench.timer.time(&name("update"), &mut || timed(|| player.update(1)))?.nanos;
        let bind_nanos = bench.timer.time(&name("bind"), &mut || timed(|| player.bind()))?.nanos;
        let mut cycle_nanos = BTreeMap::new();
        for rate in RATES {
            let mut cycle = || {
                player.update(rate)?;
                pass.cycle(player.world, true)?;
                player.bind()
            };
            let median = bench.timer.time(&name(&format!("{rate} per cycle")), &mut || timed(&mut cycle))?;
            cycle_nanos.insert(rate, median.nanos);
        }
        player.move_all_back()?;
        pass.cycle(&world, true)?;
        ensure!(pass.outcome() == expected, "{} disagrees with native code after churn", strategy.name());
        bench.report.churn.push(Churn { strategy: strategy.name(), update_nanos, bind_nanos, cycle_nanos });
    }
    Ok(())
}
