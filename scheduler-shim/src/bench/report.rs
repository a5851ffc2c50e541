//! The timings, as JSON and as a table.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use berth_abi::Hook;
use berth_scheduler::text::printable;
use berth_simulator::print::table;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    pub nodes: usize,
    pub pods: usize,
    pub results: Vec<Timing>,
}

/// One plugin in one tier.
#[derive(Serialize)]
pub struct Timing {
    pub plugin: String,
    pub tier: &'static str,
    pub hooks: Vec<HookTiming>,
    /// Why the hooks are missing or incomplete.
    pub message: Option<String>,
}

/// Medians, in nanoseconds.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HookTiming {
    hook: &'static str,
    calls: usize,
    nanos_per_call: f64,
    nanos_per_node: Option<f64>,
}

/// Every timed call of one plugin in one tier.
#[derive(Default)]
pub struct Samples(BTreeMap<Hook, Vec<Sample>>);

struct Sample {
    nanos: f64,
    nodes: usize,
}

impl Samples {
    pub fn add(&mut self, hook: Hook, elapsed: Duration, nodes: usize) {
        self.0.entry(hook).or_default().push(Sample { nanos: elapsed.as_nanos() as f64, nodes });
    }

    pub fn summarize(&self) -> Vec<HookTiming> {
        let mut timings = Vec::new();
        for (hook, samples) in &self.0 {
            let per_node = samples.iter().map(|sample| sample.nanos / sample.nodes as f64);
            timings.push(HookTiming {
                hook: hook.name(),
                calls: samples.len(),
                nanos_per_call: median(samples.iter().map(|sample| sample.nanos)),
                nanos_per_node: matches!(hook, Hook::Filter | Hook::Score).then(|| median(per_node)),
            });
        }
        timings
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or_default()
}

impl Report {
    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let rows = self.results.iter().flat_map(|result| result.hooks.iter().map(|timing| row(result, timing)));
        table(out, &["PLUGIN", "TIER", "HOOK", "CALLS", "PER CALL", "PER NODE"], rows)?;
        writeln!(out, "\nMedians of fresh cycles for {} pod(s) on {} node(s).", self.pods, self.nodes)?;
        for result in &self.results {
            if let Some(message) = &result.message {
                writeln!(out, "{}", printable(&format!("{}, {}: {message}", result.plugin, result.tier), 4096))?;
            }
        }
        Ok(())
    }
}

fn row(result: &Timing, timing: &HookTiming) -> Vec<String> {
    vec![
        result.plugin.clone(),
        result.tier.into(),
        timing.hook.into(),
        timing.calls.to_string(),
        time(timing.nanos_per_call),
        timing.nanos_per_node.map_or("-".into(), time),
    ]
}

fn time(nanos: f64) -> String {
    match nanos {
        ..1e3 => format!("{nanos:.1} ns"),
        ..1e6 => format!("{:.1} µs", nanos / 1e3),
        _ => format!("{:.1} ms", nanos / 1e6),
    }
}
