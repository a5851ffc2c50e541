//! `simulate --repack` on a dump of a large cluster.

use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::Result;
use berth_benches::objects::{self, Size::Realistic};
use serde_json::json;

use crate::bench::Bench;
use crate::report::Target::AtMost;
use crate::simulation::Simulation;

const PODS_PER_NODE: usize = 20;
const REPLICAS: usize = 50;

struct Cost {
    loading: f64,
    repacking: f64,
}

fn cost(bench: &Bench, nodes: usize) -> Result<Cost> {
    println!("repack/{nodes} nodes");
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("dump.json");
    let mut file = BufWriter::new(File::create(&path)?);
    for index in 0..nodes {
        writeln!(file, "{}", objects::node(Realistic, index, false))?;
    }
    let pods = nodes * PODS_PER_NODE;
    let mut pod = objects::pod(Realistic, None);
    for number in 0..pods {
        let workload = number / REPLICAS;
        let app = format!("app-{workload}");
        pod["metadata"]["name"] = format!("{app}-{number}").into();
        pod["metadata"]["uid"] = format!("uid-{number}").into();
        pod["metadata"]["labels"] = json!({"app": app});
        pod["spec"]["nodeName"] = objects::node_name(number % nodes).into();
        pod["spec"]["containers"][0]["resources"] =
            json!({"requests": {"cpu": format!("{}m", 20 + workload % 8 * 10)}});
        writeln!(file, "{pod}")?;
    }
    file.flush()?;
    let loading = Simulation::of_file(bench, &path, &[])?.expect_placed(0)?.cpu_nanos;
    let repacking = Simulation::of_file(bench, &path, &["--repack"])?.expect_placed(pods)?.cpu_nanos;
    Ok(Cost { loading, repacking })
}

pub fn measure(bench: &mut Bench) -> Result<()> {
    let tenth = cost(bench, 500)?;
    let whole = cost(bench, 5000)?;
    let report = &mut bench.report;
    report.ratio(
        "Repacking 100,000 pods on 5,000 nodes / loading them",
        whole.repacking,
        whole.loading,
        Some(AtMost(5.0)),
    );
    report.ratio("The same repacking / a tenth of it", whole.repacking, tenth.repacking, Some(AtMost(12.0)));
    Ok(())
}
