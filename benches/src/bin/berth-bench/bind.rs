//! What one binding costs the snapshot, against building it anew and as the cluster grows.

use std::time::{Duration, Instant};

use anyhow::Result;
use berth_benches::objects::{self, Size::Realistic};
use berth_objects::PodRecord;
use berth_snapshot::Snapshot;

use crate::bench::Bench;
use crate::records::{self, Records};
use crate::report::Target::{AtLeast, AtMost};
use crate::sizes::NODES;
use crate::timer::timed;

pub fn measure(bench: &mut Bench) -> Result<()> {
    let cluster = records::cluster(NODES)?;
    let rebuild = || {
        snapshot(&cluster)?;
        Ok(())
    };
    let rebuild = bench.timer.time("bind/rebuild", &mut || timed(rebuild))?;
    let bind = bench.timer.time("bind/5000", &mut binder(&cluster)?)?;
    bench.report.ratio("Snapshot rebuild / one bind, 5,000 nodes", rebuild.nanos, bind.nanos, Some(AtLeast(100.0)));

    let mut few = binder(&records::cluster(500)?)?;
    let mut many = binder(&records::cluster(50_000)?)?;
    let [few, many] = bench.timer.compare([("bind/500", &mut few), ("bind/50000", &mut many)])?;
    bench.report.ratio("One bind, 50,000 nodes / 500", many, few, Some(AtMost(2.0)));
    Ok(())
}

fn snapshot(cluster: &[Records]) -> Result<Snapshot> {
    let mut snapshot = Snapshot::new()?;
    for records in cluster {
        snapshot.set_node(&records.node)?;
        snapshot.add_pod(&records.resident)?;
    }
    Ok(snapshot)
}

/// Times assuming a pod on a random node and confirming its binding.
fn binder(cluster: &[Records]) -> Result<impl FnMut() -> Result<Duration> + use<>> {
    let mut snapshot = snapshot(cluster)?;
    let mut random = fastrand::Rng::with_seed(1);
    let nodes = cluster.len();
    let pending = PodRecord::parse(&objects::pod(Realistic, None).to_string())?;
    let template = objects::pod(Realistic, Some("NODE")).to_string();
    Ok(move || {
        let node = objects::node_name(random.usize(..nodes));
        let pod = snapshot.add_pod(&pending)?;
        let bound = PodRecord::parse(&template.replace("NODE", &node))?;
        let started = Instant::now();
        snapshot.assume(pod, &node, 0);
        snapshot.update_pod(pod, &bound)?;
        let elapsed = started.elapsed();
        snapshot.release_pod(pod);
        Ok(elapsed)
    })
}
