//! Runs fresh cycles of one plugin in one tier, until there are enough timings to judge by.

use std::time::{Duration, Instant};

use berth_abi::Hook;
use berth_abi::frame::{Call, Reply};
use berth_engine::{Plugin, Tier};
use berth_module::Module;

use super::cluster::Cluster;
use super::cycle::{Cycle, Ending};
use super::report::Samples;

const MIN_CYCLES: usize = 3;
const MAX_CYCLES: usize = 2000;
const BUDGET: Duration = Duration::from_secs(1);

pub fn measure(plugin: &Plugin, tier: Tier, cluster: &mut Cluster, samples: &mut Samples) -> anyhow::Result<()> {
    if tier == Tier::Compiled {
        return run_cycles(plugin, cluster, samples);
    }
    // Without a cache, a plugin stays interpreted.
    let module = Module::parse(plugin.module().bytes().to_vec())?;
    run_cycles(&Plugin::load(module, plugin.settings().clone(), None)?, cluster, samples)
}

fn run_cycles(plugin: &Plugin, cluster: &mut Cluster, samples: &mut Samples) -> anyhow::Result<()> {
    let Cluster { snapshot, now, nodes, pods } = cluster;
    let store = snapshot.store(&plugin.settings().name);
    let mut reply = Reply::default();
    let started = Instant::now();
    for (number, pod) in pods.iter().cycle().take(MAX_CYCLES).enumerate() {
        if number >= MIN_CYCLES && started.elapsed() > BUDGET {
            break;
        }
        snapshot.set_cycle_document(pod.id, Some(&pod.document));
        // The next id is for the cycle's dry run.
        let id = 2 * number as u64 + 1;
        let call = Call { now: *now, queued_at: *now, store, pod: pod.id, ..Call::new(Hook::Release, id) };
        let cycle = Cycle {
            snapshot,
            lease: plugin.lease()?,
            hooks: plugin.declaration().hooks,
            call,
            reply: &mut reply,
            samples,
        };
        // Some cycles are undone, so that Unreserve is timed too.
        cycle.run(nodes, if number % 3 == 2 { Ending::Unreserve } else { Ending::PostBind })?;
    }
    Ok(())
}
