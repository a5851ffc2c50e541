//! `bench`: what each hook of the user's plugins costs on their cluster, in each tier.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use berth_abi::frame::{self, Call, Reply, Tag};
use berth_abi::host::{Document, PodRecord, Snapshot};
use berth_abi::{Code, Hook, Hooks, Kind, NodeId, PodId};
use berth_engine::{Lease, Plugin, Tier};
use berth_module::Module;
use serde::Serialize;
use serde_json::Value;

use crate::bad_input::BadInput;
use crate::cli::Plugins;
use crate::simulate::{self, Format};
use berth_scheduler::text::printable;
use berth_simulator::input::Manifest;

const MAX_PODS: usize = 20;
const MIN_CYCLES: usize = 3;
const MAX_CYCLES: usize = 2000;
/// For one plugin in one tier.
const BUDGET: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Manifests or `kubectl get -o yaml|json` output: files, directories, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    plugins: Plugins,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Serialize)]
struct Report {
    nodes: usize,
    pods: usize,
    results: Vec<Timing>,
}

/// One plugin in one tier.
#[derive(Serialize)]
struct Timing {
    plugin: String,
    tier: &'static str,
    hooks: Vec<HookTiming>,
    /// Why the hooks are missing or incomplete.
    message: Option<String>,
}

/// Medians, in nanoseconds.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HookTiming {
    hook: &'static str,
    calls: usize,
    nanos_per_call: f64,
    nanos_per_node: Option<f64>,
}

pub fn main(args: &Args) -> anyhow::Result<()> {
    let (_loader, loaded) = args.plugins.load_compiled()?;
    let mut plugins: Vec<&Plugin> = Vec::new();
    for guest in loaded.guests() {
        if !plugins.iter().any(|known| std::ptr::eq(*known, &*guest.plugin)) {
            plugins.push(&guest.plugin);
        }
    }
    require(!plugins.is_empty(), "there is no WebAssembly plugin to time; name one with --plugin or --config")?;
    let mut manifests = simulate::read(&args.files, &[&loaded])?;
    unbind_sample(&mut manifests)?;
    let (scheduler, uids) = simulate::load(&loaded, &manifests, false)?;
    let mut pods = Vec::new();
    for uid in sample(&uids) {
        let Some((pod, json)) = scheduler.pod_by_uid(uid).zip(scheduler.pending_json(uid)) else { continue };
        pods.push((pod, berth_scheduler::ingest::document(&Kind::POD.into(), &json)?));
    }
    let now = scheduler.now();
    let snapshot = &mut scheduler.into_snapshot();
    let nodes = Vec::from_iter(snapshot.cluster().nodes().map(|node| node.id()));
    require(!nodes.is_empty() && !pods.is_empty(), "the files must hold at least one node and one unfinished pod")?;

    let (mut results, mut has_failed) = (Vec::new(), false);
    for plugin in plugins {
        for tier in [Tier::Compiled, Tier::Interpreted] {
            let store = snapshot.store(&plugin.settings().name);
            let call = Call { now, queued_at: now, store, ..Call::new(Hook::Release, 0) };
            let mut run = Run { snapshot, nodes: &nodes, call, reply: Reply::default(), samples: BTreeMap::new() };
            let message = if tier == Tier::Compiled && plugin.tier() != tier {
                Some("this tier is missing: the cache has no artifact, and aot did not make one".into())
            } else {
                let failure = run.measure(plugin, tier, &pods).err();
                has_failed |= failure.is_some();
                failure.map(|error| format!("{error:#}"))
            };
            let hooks = run.samples.into_iter().map(summarize).collect();
            results.push(Timing { plugin: plugin.settings().name.clone(), tier: tier.name(), hooks, message });
        }
    }
    let report = Report { nodes: nodes.len(), pods: pods.len(), results };
    args.output.print(&report, |out| print(out, &report))?;
    ensure!(!has_failed, "a plugin failed, so its timings are incomplete");
    Ok(())
}

fn require(condition: bool, message: &'static str) -> anyhow::Result<()> {
    if condition { Ok(()) } else { Err(anyhow!(message).context(BadInput)) }
}

/// Evenly spaced, because a dump lists like pods together.
fn sample<T>(all: &[T]) -> impl Iterator<Item = &T> {
    all.iter().step_by(all.len().div_ceil(MAX_PODS).max(1))
}

/// If no pod is pending, takes some running ones off their nodes.
fn unbind_sample(manifests: &mut [Manifest]) -> anyhow::Result<()> {
    let is_pod = |manifest: &Manifest| manifest.api_version == "v1" && manifest.kind == Kind::POD.kind();
    let is_pending = |json: &str| PodRecord::parse(json).is_ok_and(|pod| pod.is_pending());
    if manifests.iter().any(|manifest| is_pod(manifest) && is_pending(&manifest.json)) {
        return Ok(());
    }
    let unbound = |json: &str| {
        let mut pod: Value = serde_json::from_str(json).ok()?;
        pod.get_mut("spec")?.as_object_mut()?.remove("nodeName");
        // With its status, so that a finished pod is not taken.
        is_pending(&pod.to_string()).then(|| pod.as_object_mut()?.remove("status"))?;
        Some(pod.to_string())
    };
    let is_running = |at: &usize| is_pod(&manifests[*at]) && unbound(&manifests[*at].json).is_some();
    let running = Vec::from_iter((0..manifests.len()).filter(is_running));
    for at in sample(&running) {
        manifests[*at].json = unbound(&manifests[*at].json).context("a pod could not be unbound")?;
    }
    Ok(())
}

/// Drives one plugin alone. What it asks of the host, such as store writes, is not done.
struct Run<'a> {
    snapshot: &'a mut Snapshot,
    nodes: &'a [NodeId],
    /// What every call of the current cycle shares.
    call: Call<'static>,
    reply: Reply,
    /// Each call's time, and the length of its list of nodes.
    samples: BTreeMap<Hook, Vec<(Duration, usize)>>,
}

impl Run<'_> {
    fn measure(&mut self, loaded: &Plugin, tier: Tier, pods: &[(PodId, Document)]) -> anyhow::Result<()> {
        let start = || {
            anyhow::Ok(Plugin::load(Module::parse(loaded.module().bytes().to_vec())?, loaded.settings().clone(), None)?)
        };
        let interpreted = (tier == Tier::Interpreted).then(start).transpose()?;
        let (plugin, started) = (interpreted.as_ref().unwrap_or(loaded), Instant::now());
        for (cycle, (pod, document)) in pods.iter().cycle().take(MAX_CYCLES).enumerate() {
            if cycle >= MIN_CYCLES && started.elapsed() > BUDGET {
                break;
            }
            // The next id is for the cycle's dry run.
            (self.call.cycle, self.call.pod) = (2 * cycle as u64 + 1, *pod);
            self.snapshot.set_cycle_document(*pod, Some(document));
            let lease = plugin.lease()?;
            let mut cycle = Cycle { is_bound: cycle % 3 != 2, run: self, lease, hooks: plugin.declaration().hooks };
            let outcome = cycle.schedule();
            cycle.run.snapshot.forget(*pod);
            outcome?;
            cycle.call(Hook::Release, cycle.run.call)?;
        }
        Ok(())
    }
}

struct Cycle<'r, 'a> {
    run: &'r mut Run<'a>,
    lease: Lease,
    hooks: Hooks,
    /// Some cycles end in Unreserve instead, so that it is timed too.
    is_bound: bool,
}

impl Cycle<'_, '_> {
    /// A hook that the plugin lacks succeeds, and passes every node.
    fn call(&mut self, hook: Hook, call: Call) -> anyhow::Result<Code> {
        let Run { snapshot, reply, samples, .. } = &mut *self.run;
        if hook > Hook::Release && !self.hooks.contains(hook) {
            reply.results = vec![0; call.nodes.len()];
            return Ok(Code::Success);
        }
        let started = Instant::now();
        self.lease.call(snapshot, &Call { hook, ..call }, reply).with_context(|| format!("{hook} failed"))?;
        let elapsed = started.elapsed();
        let Some(code) = Code::from_number(frame::split_verdict(reply.status).0).filter(|code| *code != Code::Error)
        else {
            let reason =
                frame::records(&reply.output).flatten().filter(|record| record.tag == Some(Tag::Reason)).last();
            bail!("{hook} failed: {}", String::from_utf8_lossy(reason.map_or(b"no reason", |record| record.fields[0])));
        };
        if hook > Hook::Release {
            samples.entry(hook).or_default().push((elapsed, call.nodes.len()));
        }
        Ok(code)
    }

    fn schedule(&mut self) -> anyhow::Result<()> {
        let (call, nodes) = (self.run.call, self.run.nodes);
        self.call(Hook::PreEnqueue, call)?;
        self.call(Hook::QueueSort, call)?;
        let codes = match self.call(Hook::PreFilter, call)? {
            Code::Success => {
                self.call(Hook::Filter, Call { nodes, ..call })?;
                let codes = Vec::from_iter(
                    self.run.reply.results.iter().map(|verdict| frame::split_verdict(*verdict).0 as i32),
                );
                self.dry_run()?;
                codes
            }
            Code::Skip => vec![0; nodes.len()],
            rejection => vec![rejection as i32; nodes.len()],
        };
        let feasible = Vec::from_iter(nodes.iter().zip(&codes).filter(|(_, code)| **code == 0).map(|(node, _)| *node));
        let Some(chosen) = feasible.first() else {
            self.run.reply.results = codes;
            return self.call(Hook::PostFilter, Call { nodes, ..call }).map(drop);
        };
        if self.call(Hook::PreScore, Call { nodes: &feasible, ..call })? == Code::Success {
            self.call(Hook::Score, Call { nodes: &feasible, ..call })?;
        }
        self.bind(*chosen)
    }

    /// Takes one pod off its node and puts it back, as preemption does.
    fn dry_run(&mut self) -> anyhow::Result<()> {
        if !self.hooks.contains(Hook::AddPod) && !self.hooks.contains(Hook::RemovePod) {
            return Ok(());
        }
        let placed = self.run.snapshot.cluster().nodes().find_map(|node| Some((node.id(), node.pods().next()?.id())));
        let (Some((node, other_pod)), call) = (placed, self.run.call) else { return Ok(()) };
        let fork = Call { cycle: call.cycle + 1, source_cycle: call.cycle, ..call };
        self.call(Hook::Fork, fork)?;
        for hook in [Hook::RemovePod, Hook::AddPod] {
            self.call(hook, Call { nodes: &[node], other_pod, ..fork })?;
        }
        self.call(Hook::Release, fork).map(drop)
    }

    fn bind(&mut self, node: NodeId) -> anyhow::Result<()> {
        let (name, mut input) = (self.run.snapshot.cluster().node_at(node).name().to_owned(), Vec::new());
        frame::put_record(&mut input, Tag::NodeName, &[name.as_bytes()]);
        let call = Call { input: &input, ..self.run.call };
        self.run.snapshot.assume(call.pod, &name, call.now);
        for hook in [Hook::Reserve, Hook::Permit, Hook::PreBind, Hook::Bind] {
            if self.call(hook, call)?.is_rejection() {
                self.is_bound = false;
                break;
            }
        }
        self.call(if self.is_bound { Hook::PostBind } else { Hook::Unreserve }, call).map(drop)
    }
}

fn summarize((hook, samples): (Hook, Vec<(Duration, usize)>)) -> HookTiming {
    let median = |value: fn(f64, usize) -> f64| {
        let mut values = Vec::from_iter(samples.iter().map(|(time, nodes)| value(time.as_nanos() as f64, *nodes)));
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied().unwrap_or_default()
    };
    let is_per_node = matches!(hook, Hook::Filter | Hook::Score);
    HookTiming {
        hook: hook.name(),
        calls: samples.len(),
        nanos_per_call: median(|nanos, _| nanos),
        nanos_per_node: is_per_node.then(|| median(|nanos, nodes| nanos / nodes as f64)),
    }
}

fn time(nanos: f64) -> String {
    match nanos {
        ..1e3 => format!("{nanos:.1} ns"),
        ..1e6 => format!("{:.1} µs", nanos / 1e3),
        _ => format!("{:.1} ms", nanos / 1e6),
    }
}

fn print(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let rows = report.results.iter().flat_map(|result| {
        result.hooks.iter().map(|timing| {
            let (per_call, per_node) = (time(timing.nanos_per_call), timing.nanos_per_node.map_or("-".into(), time));
            vec![
                result.plugin.clone(),
                result.tier.into(),
                timing.hook.into(),
                timing.calls.to_string(),
                per_call,
                per_node,
            ]
        })
    });
    simulate::table(out, &["PLUGIN", "TIER", "HOOK", "CALLS", "PER CALL", "PER NODE"], rows)?;
    writeln!(out, "\nMedians of fresh cycles for {} pod(s) on {} node(s).", report.pods, report.nodes)?;
    for (result, message) in report.results.iter().filter_map(|result| Some((result, result.message.as_ref()?))) {
        writeln!(out, "{}", printable(&format!("{}, {}: {message}", result.plugin, result.tier), 4096))?;
    }
    Ok(())
}
