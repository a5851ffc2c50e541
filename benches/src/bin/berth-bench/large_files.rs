//! The `simulate` command on large files.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use berth_benches::objects::{self, Size::Realistic};
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::report::Target::AtMost;
use crate::simulation::Simulation;

const REPLICAS: usize = 100;
/// How many different requests the workloads have.
const POD_SIZES: usize = 20;
const DUMP_NODES: usize = 2000;
const DUMP_PODS: usize = 8000;
const GIB: f64 = (1_u64 << 30) as f64;

/// Simulates a file, and fails unless `placed` pods are placed.
fn run(bench: &Bench, file: &Path, placed: usize) -> Result<Simulation> {
    println!("simulate/{}", file.file_name().unwrap_or_default().display());
    Simulation::of_file(bench, file, &[])?.expect_placed(placed)
}

fn plain_node(index: usize) -> Value {
    let name = objects::node_name(index);
    let labels = json!({"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": format!("zone-{}", index % 3)});
    let room =
        json!({"cpu": (8 << (index % 4)).to_string(), "memory": format!("{}Gi", 32 << (index % 4)), "pods": "110"});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": {"allocatable": room}})
}

fn deployment(index: usize) -> Value {
    let name = format!("app-{index}");
    let size = 1 + index % POD_SIZES;
    let requests = json!({"cpu": format!("{}m", size * 100), "memory": format!("{}Mi", size * 256)});
    let container = json!({"name": "main", "image": format!("{name}:1"), "resources": {"requests": requests}});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"replicas": REPLICAS, "selector": {"matchLabels": {"app": name}}, "template": template},
    })
}

fn run_cluster(bench: &Bench, nodes: usize) -> Result<Simulation> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join(format!("{nodes}-nodes.json"));
    let workloads = nodes / 1000;
    let mut file = BufWriter::new(File::create(&path)?);
    for object in (0..nodes).map(plain_node).chain((0..workloads).map(deployment)) {
        writeln!(file, "{object}")?;
    }
    file.flush()?;
    run(bench, &path, workloads * REPLICAS)
}

pub fn measure_scale(bench: &mut Bench) -> Result<()> {
    let tenth = run_cluster(bench, 100_000)?;
    let whole = run_cluster(bench, 1_000_000)?;
    let report = &mut bench.report;
    report.ratio("simulate's CPU, 1,000,000 nodes / 100,000", whole.cpu_nanos, tenth.cpu_nanos, Some(AtMost(12.0)));
    report.memory_ratio(
        "simulate's memory, 1,000,000 nodes / 100,000",
        whole.peak_bytes,
        tenth.peak_bytes,
        AtMost(12.0),
    );
    report.memory_ratio("simulate's memory, 1,000,000 nodes / 4 GiB", whole.peak_bytes, 4.0 * GIB, AtMost(1.0));
    Ok(())
}

/// A cluster as `kubectl get` prints it, with one pod to place.
fn dump() -> Value {
    let mut items = Vec::from_iter((0..DUMP_NODES).map(|index| objects::node(Realistic, index, false)));
    for number in 0..DUMP_PODS {
        let mut pod = objects::pod(Realistic, Some(&objects::node_name(number % DUMP_NODES)));
        pod["metadata"]["name"] = format!("resident-{number}").into();
        pod["metadata"]["uid"] = format!("uid-{number}").into();
        items.push(pod);
    }
    items.push(objects::pod(Realistic, None));
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

pub fn measure_formats(bench: &mut Bench) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let json_file = directory.path().join("dump.json");
    let yaml_file = directory.path().join("dump.yaml");
    let dump = dump();
    std::fs::write(&json_file, serde_json::to_string_pretty(&dump)?)?;
    std::fs::write(&yaml_file, serde_saphyr::to_string(&dump)?)?;
    // The mean of several turns, because the machine's speed drifts. The least would favour the shorter run, which
    // more often falls wholly in a fast spell.
    const TURNS: u8 = 5;
    let mut json = 0.0;
    let mut yaml = 0.0;
    for _ in 0..TURNS {
        json += run(bench, &json_file, 1)?.cpu_nanos / f64::from(TURNS);
        yaml += run(bench, &yaml_file, 1)?.cpu_nanos / f64::from(TURNS);
    }
    bench.report.ratio("simulate's CPU, a YAML dump / JSON", yaml, json, Some(AtMost(5.0)));
    Ok(())
}
