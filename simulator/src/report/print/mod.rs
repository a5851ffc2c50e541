//! Reports as tables.

mod replay;
mod summary;
mod text;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, Write};

use berth_scheduler::NodeReport;

use self::text::say;
pub use self::text::table;
use super::comparison::{Comparison, Move};
use super::outcome::Outcome;
use super::plan::PlannedMove;
use super::summary::Summary;
use super::whole::Report;

/// Node by plugin, best first.
pub fn nodes_table(out: &mut dyn Write, nodes: &[NodeReport], chosen: Option<&str>) -> io::Result<()> {
    let plugins = BTreeSet::from_iter(nodes.iter().flat_map(|node| node.scores.keys().map(String::as_str)));
    let mut header = vec!["NODE", "TOTAL"];
    header.extend(&plugins);
    header.push("VERDICT");

    let mut nodes = Vec::from_iter(nodes);
    nodes.sort_by_key(|node| Reverse((node.feasible, node.total)));
    table(out, &header, nodes.into_iter().map(|node| node_row(node, &plugins, chosen)))
}

fn node_row(node: &NodeReport, plugins: &BTreeSet<&str>, chosen: Option<&str>) -> Vec<String> {
    let total = if node.feasible { node.total.to_string() } else { "-".into() };
    let verdict = match (&node.plugin, &node.reason) {
        (Some(plugin), Some(reason)) => format!("{plugin}: {reason}"),
        _ if chosen == Some(&node.name) => "chosen".into(),
        _ => "feasible".into(),
    };
    let mut row = vec![node.name.clone(), total];
    row.extend(plugins.iter().map(|plugin| node.scores.get(*plugin).map_or("-".into(), i32::to_string)));
    row.push(verdict);
    row
}

fn summary(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    summary::summary(out, summary)?;
    summary.replay.iter().try_for_each(|it| replay::replay(out, it))
}

fn verdicts(out: &mut dyn Write, pod: &Outcome, nodes: &[NodeReport]) -> io::Result<()> {
    say(out, &pod.to_string())?;
    nodes_table(out, nodes, pod.node.as_deref())?;
    if !pod.weights.is_empty() {
        let weights = Vec::from_iter(pod.weights.iter().map(|(plugin, weight)| format!("{plugin} {weight}")));
        say(out, &format!("Weights: {}", weights.join(", ")))?;
    }
    writeln!(out)
}

pub fn report(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    summary(out, &report.summary)?;
    for pod in &report.pods {
        if let Some(nodes) = &pod.nodes {
            verdicts(out, pod, nodes)?;
        }
    }
    if let Some(moves) = &report.moves {
        let row = |PlannedMove { namespace, name, from, to }: &PlannedMove| {
            vec![format!("{namespace}/{name}"), from.clone(), to.clone()]
        };
        if !moves.is_empty() {
            table(out, &["MOVE", "FROM", "TO"], moves.iter().map(row))?;
        }
        if report.pods.is_empty() {
            return Ok(());
        }
        writeln!(out)?;
    }
    table(out, &["POD", "NODE", "NOTE"], report.pods.iter().map(outcome_row))?;
    let placed = report.pods.iter().filter(|pod| pod.node.is_some()).count();
    writeln!(out, "\n{placed} of {} pods placed", report.pods.len())
}

fn outcome_row(pod: &Outcome) -> Vec<String> {
    let mut notes = Vec::new();
    notes.extend(pod.from.as_ref().map(|node| format!("was on {node}")));
    notes.extend(pod.wait_seconds.flatten().map(|seconds| format!("waits {seconds} s")));
    if !pod.victims.is_empty() {
        notes.push(format!("preempts {}", pod.victims.join(", ")));
    }
    if !pod.released.is_empty() {
        notes.push(format!("its group gives up {}", pod.released.join(", ")));
    }
    if !pod.devices.is_empty() {
        let names = Vec::from_iter(pod.devices.iter().map(|device| device.device.as_str()));
        notes.push(format!("gets {}", names.join(", ")));
    }
    notes.extend(pod.message.clone());
    vec![format!("{}/{}", pod.namespace, pod.name), node_cell(pod.node.as_deref()), notes.join("; ")]
}

pub fn comparison(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    writeln!(out, "With the first config")?;
    summary(out, &comparison.summary_before)?;
    writeln!(out, "With the other config")?;
    summary(out, &comparison.summary)?;
    table(out, &["POD", "FROM", "TO", "NOTE"], comparison.moved.iter().map(move_row))?;
    writeln!(out, "\n{} of {} pods would move", comparison.moved.len(), comparison.pods)
}

fn move_row(pod: &Move) -> Vec<String> {
    let name = format!("{}/{}", pod.namespace, pod.name);
    vec![name, node_cell(pod.from.as_deref()), node_cell(pod.to.as_deref()), pod.message.clone().unwrap_or_default()]
}

fn node_cell(node: Option<&str>) -> String {
    node.unwrap_or("<none>").into()
}
