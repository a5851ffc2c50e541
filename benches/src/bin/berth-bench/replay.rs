//! What saving up room does for waiting times and use.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::gangs::{GPU, gang, gang_args, nodes, pod};
use crate::report::Target::{AtLeast, AtMost};
use crate::simulation::Simulation;

const RELEASED_GANG: &str = "../tests/fixtures/release-0.1.0/plugins/gang.wasm";
const NODES: usize = 32;
/// Pods arrive for this long, and use is measured over it.
const SECONDS: i64 = 8 * 3600;
const START: i64 = 1_800_000_000;
/// With hidden run times one workload says little, since a few pods that never end decide what can still start.
const SEEDS: u64 = 5;
const SAVING_LIMITS: [u32; 5] = [0, 900, 1800, DEFAULT_SAVING_LIMIT, 14_400];
const DEFAULT_SAVING_LIMIT: u32 = 3600;

#[derive(Clone, Copy, PartialEq)]
enum RunTimes {
    /// Each pod has a deadline, and runs until then.
    Stated,
    /// No pod has a deadline, and nothing tells apart the tenth of the small pods that never end, of those that arrive
    /// by this second.
    Hidden { endless_until: i64 },
}

/// Three teams' small pods and gangs. With stated run times, they ask for 105% of the GPUs' time.
fn mixed_workload(seed: u64, run_times: RunTimes) -> Result<Vec<Value>> {
    let mut rng = Rng::with_seed(seed);
    let mut objects = nodes(NODES);
    let mut arrival = 0;
    for turn in 0.. {
        arrival += rng.i64(1..=45);
        if arrival > SECONDS {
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
        }
        for pod in job.iter_mut().filter(|object| object["kind"] == "Pod") {
            pod["metadata"]["labels"]["turn"] = turn.to_string().into();
            match run_times {
                RunTimes::Stated => pod["spec"]["activeDeadlineSeconds"] = seconds.into(),
                RunTimes::Hidden { endless_until } if !is_gang && turn % 10 == 9 && arrival <= endless_until => {}
                RunTimes::Hidden { .. } => {
                    pod["metadata"]["annotations"]["berth/run-seconds"] = seconds.to_string().into()
                }
            }
        }
        objects.extend(job);
    }
    Ok(objects)
}

#[derive(Default)]
struct Replayed {
    /// A gang that never starts has waited until the last arrival.
    longest_gang_wait: f64,
    mean_gang_wait: f64,
    gangs: f64,
    gangs_started: f64,
    /// In percent.
    gpu_use: f64,
}

fn gpu_use(timeline: &[Value]) -> f64 {
    let end = SECONDS as f64;
    let time = |sample: &Value| sample["seconds"].as_f64().unwrap_or(end).min(end);
    let span = |[from, to]: &[Value; 2]| from["requested"][GPU].as_f64().unwrap_or(0.0) * (time(to) - time(from));
    100.0 * timeline.array_windows().map(span).sum::<f64>() / end / (8 * NODES) as f64
}

fn replay(bench: &Bench, objects: &[Value], config: &Value) -> Result<Replayed> {
    let run = Simulation::of_objects(bench, objects, Some(config), &["--replay"])?;
    let timeline = run.report["timeline"].as_array().context("there is no timeline")?;
    let mut replayed = Replayed { gpu_use: gpu_use(timeline), ..Replayed::default() };
    for group in objects.iter().filter(|object| object["kind"] == "PodGroup") {
        let text = |field: &str| group["metadata"][field].as_str().unwrap_or_default();
        let arrival = text("creationTimestamp").parse::<jiff::Timestamp>()?.as_second() - START;
        let first = format!("{}-0", text("name"));
        let wait = run.pods().find(|pod| pod["name"] == first).and_then(|pod| pod["waitSeconds"].as_f64());
        replayed.gangs += 1.0;
        replayed.gangs_started += f64::from(wait.is_some());
        let wait = wait.unwrap_or((SECONDS - arrival) as f64);
        replayed.longest_gang_wait = replayed.longest_gang_wait.max(wait);
        replayed.mean_gang_wait += wait;
    }
    replayed.mean_gang_wait /= replayed.gangs;
    Ok(replayed)
}

/// The mean over these workloads.
fn replay_all(bench: &Bench, name: &str, workloads: &[Vec<Value>], config: &Value) -> Result<Replayed> {
    let count = workloads.len() as f64;
    let mut mean = Replayed::default();
    for objects in workloads {
        let one = replay(bench, objects, config)?;
        mean.longest_gang_wait += one.longest_gang_wait / count;
        mean.mean_gang_wait += one.mean_gang_wait / count;
        mean.gangs += one.gangs / count;
        mean.gangs_started += one.gangs_started / count;
        mean.gpu_use += one.gpu_use / count;
    }
    let Replayed { longest_gang_wait, mean_gang_wait, gangs, gangs_started, gpu_use } = mean;
    println!(
        "replay/{name}: {gangs_started:.1} of {gangs:.1} gangs start, wait {mean_gang_wait:.0} s, at most {longest_gang_wait:.0} s, GPU use {gpu_use:.1}%"
    );
    Ok(mean)
}

fn measure_stated(bench: &mut Bench) -> Result<()> {
    let workload = [mixed_workload(1, RunTimes::Stated)?];
    let with =
        |name, plugins: &[(&str, Value)]| replay_all(bench, name, &workload, &Simulation::config(bench, plugins)?);
    let ours = with("gang", &[("gang", gang_args())])?;
    let released = with("gang of 0.1.0", &[(RELEASED_GANG, json!({}))])?;
    let strict = with("first come", &[("gang", gang_args()), ("test-plugins/bench-first-come.wasm", json!({}))])?;
    anyhow::ensure!(ours.gangs_started == ours.gangs, "a gang never started");

    let report = &mut bench.report;
    let [our_wait, their_wait] = [&ours, &released].map(|it| it.longest_gang_wait * 1e9);
    report.ratio("Longest wait of a gang / with the gang plugin of 0.1.0", our_wait, their_wait, Some(AtMost(0.2)));
    report.points("GPU use - with the gang plugin of 0.1.0", ours.gpu_use, released.gpu_use, AtLeast(-3.0));
    report.points("GPU use - in strict first-come order", ours.gpu_use, strict.gpu_use, AtLeast(10.0));
    Ok(())
}

fn measure_hidden(bench: &mut Bench, name: &str, endless_until: i64) -> Result<()> {
    let workload = |seed| mixed_workload(seed, RunTimes::Hidden { endless_until });
    let workloads: Vec<_> = (1..=SEEDS).map(workload).collect::<Result<_>>()?;
    let mut results = BTreeMap::new();
    for limit in SAVING_LIMITS {
        let mut args = gang_args();
        args["guestConfig"]["maxSavingSeconds"] = limit.into();
        let config = Simulation::config(bench, &[("gang", args)])?;
        results.insert(limit, replay_all(bench, &format!("{name}, saving {limit} s"), &workloads, &config)?);
    }
    let [ours, none] = [DEFAULT_SAVING_LIMIT, 0].map(|limit| &results[&limit]);
    let [our_wait, their_wait] = [ours, none].map(|it| it.longest_gang_wait * 1e9);
    let title = |what: &str| format!("Hidden run times, {name}: {what} saving no room");
    bench.report.ratio(&title("longest wait of a gang /"), our_wait, their_wait, Some(AtMost(0.5)));
    bench.report.points(&title("GPU use -"), ours.gpu_use, none.gpu_use, AtLeast(-5.0));
    Ok(())
}

pub fn measure(bench: &mut Bench) -> Result<()> {
    measure_stated(bench)?;
    // Those of all eight hours fill nearly the whole cluster in the end.
    measure_hidden(bench, "endless pods all day", SECONDS)?;
    measure_hidden(bench, "endless pods in the first hour", 3600)
}
