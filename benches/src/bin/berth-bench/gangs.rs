//! What a gang costs to place, and what saving up room does for waiting times and use.

use anyhow::{Context, Result};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::report::Target::{AtLeast, AtMost};
use crate::simulation::Simulation;

const GPU: &str = "nvidia.com/gpu";
const NODES_PER_RACK: usize = 40;
const RELEASED_GANG: &str = "../tests/fixtures/release-0.1.0/plugins/gang.wasm";
const REPLAY_NODES: usize = 32;
/// Pods arrive for this long, and use is measured over it.
const REPLAY_SECONDS: i64 = 8 * 3600;
const START: i64 = 1_800_000_000;

fn nodes(count: usize) -> Vec<Value> {
    let node = |index: usize| {
        let name = format!("node-{index}");
        let rack = index / NODES_PER_RACK;
        let labels =
            json!({"kubernetes.io/hostname": name, "block": format!("b{}", rack / 25), "rack": format!("r{rack}")});
        let room = json!({"cpu": "64", "memory": "512Gi", "pods": "110", GPU: "8"});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": {"allocatable": room}})
    };
    (0..count).map(node).collect()
}

fn pod(namespace: &str, name: &str, gpus: u32) -> Value {
    let resources = json!({"requests": {"cpu": (4 * gpus).to_string()}, "limits": {GPU: gpus.to_string()}});
    let spec = json!({"containers": [{"name": "main", "image": "train:1", "resources": resources}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

fn gang(namespace: &str, name: &str, size: usize, gpus: u32) -> Vec<Value> {
    let metadata = json!({"namespace": namespace, "name": name});
    let kind = "PodGroup";
    let mut objects = vec![
        json!({"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": {"minMember": size}}),
    ];
    for index in 0..size {
        let mut member = pod(namespace, &format!("{name}-{index}"), gpus);
        member["metadata"]["labels"] = json!({"scheduling.x-k8s.io/pod-group": name});
        member["metadata"]["annotations"] = json!({"kueue.x-k8s.io/podset-preferred-topology": "rack"});
        objects.push(member);
    }
    objects
}

fn gang_args() -> Value {
    json!({"guestConfig": {"topologyLevels": ["block", "rack"]}})
}

/// Each side's CPU is the least of three runs, less that of loading the nodes.
pub fn measure_cost(bench: &mut Bench) -> Result<()> {
    let config = Simulation::config(bench, &[("gang", gang_args())])?;
    let cpu = |pods: Vec<Value>, placed: usize| -> Result<f64> {
        println!("gangs/{placed} pods");
        let objects = [nodes(5000), pods].concat();
        let mut least = f64::MAX;
        for _ in 0..3 {
            least = least
                .min(Simulation::of_objects(bench, &objects, Some(&config), &[])?.expect_placed(placed)?.cpu_nanos);
        }
        Ok(least)
    };
    let loading = cpu(Vec::new(), 0)?;
    let singles = cpu((0..1000).map(|index| pod("ml", &format!("single-{index}"), 8)).collect(), 1000)? - loading;
    let thousand = cpu(gang("ml", "job", 1000, 8), 1000)? - loading;
    let five_thousand = cpu(gang("ml", "job", 5000, 8), 5000)? - loading;
    bench.report.ratio("CPU of a gang of 1,000 / 1,000 single pods", thousand, singles, Some(AtMost(3.0)));
    bench.report.ratio("CPU of a gang of 5,000 / one of 1,000", five_thousand, thousand, Some(AtMost(6.0)));
    Ok(())
}

/// Three teams' small pods and gangs, which together ask for 105% of the GPUs' time.
fn mixed_workload() -> Result<Vec<Value>> {
    let mut rng = Rng::with_seed(1);
    let mut objects = nodes(REPLAY_NODES);
    let mut arrival = 0;
    for turn in 0.. {
        arrival += rng.i64(1..=45);
        if arrival > REPLAY_SECONDS {
            break;
        }
        let team = format!("team-{}", rng.u8(..3));
        let is_gang = rng.u8(..60) == 0;
        let mut job = if is_gang {
            gang(&team, &format!("gang-{turn}"), [4, 8, 16][rng.usize(..3)], 8)
        } else {
            vec![pod(&team, &format!("small-{turn}"), [1, 1, 2, 4][rng.usize(..4)])]
        };
        let seconds = if is_gang { rng.u32(900..=2700) } else { [120, 300, 600, 1200, 1800, 5400][rng.usize(..6)] };
        for object in &mut job {
            object["metadata"]["creationTimestamp"] = jiff::Timestamp::from_second(START + arrival)?.to_string().into();
            if object["kind"] == "Pod" {
                object["metadata"]["labels"]["turn"] = turn.to_string().into();
                object["spec"]["activeDeadlineSeconds"] = seconds.into();
            }
        }
        objects.extend(job);
    }
    Ok(objects)
}

struct Replayed {
    longest_gang_wait: f64,
    /// In percent.
    gpu_use: f64,
}

fn replay(bench: &Bench, name: &str, objects: &[Value], plugins: &[(&str, Value)]) -> Result<Replayed> {
    let config = Simulation::config(bench, plugins)?;
    let pods = objects.iter().filter(|object| object["kind"] == "Pod").count();
    let run = Simulation::of_objects(bench, objects, Some(&config), &["--replay"])?.expect_placed(pods)?;
    let members = run.pods().filter(|pod| pod["name"].as_str().is_some_and(|name| name.starts_with("gang-")));
    let longest_gang_wait = members.filter_map(|pod| pod["waitSeconds"].as_f64()).fold(0.0, f64::max);

    let end = REPLAY_SECONDS as f64;
    let time = |sample: &Value| sample["seconds"].as_f64().unwrap_or(end).min(end);
    let timeline = run.report["timeline"].as_array().context("there is no timeline")?;
    let spans = timeline
        .array_windows()
        .map(|[from, to]| from["requested"][GPU].as_f64().unwrap_or(0.0) * (time(to) - time(from)));
    let gpu_use = 100.0 * spans.sum::<f64>() / end / (8 * REPLAY_NODES) as f64;
    println!("replay/{name}: {pods} pods, longest wait of a gang {longest_gang_wait} s, GPU use {gpu_use:.1}%");
    Ok(Replayed { longest_gang_wait, gpu_use })
}

pub fn measure_replay(bench: &mut Bench) -> Result<()> {
    let objects = mixed_workload()?;
    let ours = replay(bench, "gang", &objects, &[("gang", gang_args())])?;
    let released = replay(bench, "gang of 0.1.0", &objects, &[(RELEASED_GANG, json!({}))])?;
    let in_order = [("gang", gang_args()), ("test-plugins/bench-first-come.wasm", json!({}))];
    let strict = replay(bench, "first come", &objects, &in_order)?;

    let report = &mut bench.report;
    let [our_wait, their_wait] = [&ours, &released].map(|it| it.longest_gang_wait * 1e9);
    report.ratio("Longest wait of a gang / with the gang plugin of 0.1.0", our_wait, their_wait, Some(AtMost(0.2)));
    report.points("GPU use - with the gang plugin of 0.1.0", ours.gpu_use, released.gpu_use, AtLeast(-3.0));
    report.points("GPU use - in strict first-come order", ours.gpu_use, strict.gpu_use, AtLeast(10.0));
    Ok(())
}
