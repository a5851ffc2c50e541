//! Reports as tables.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use berth_scheduler::NodeReport;
use berth_scheduler::text::printable;
use comfy_table::Table;

use super::comparison::{Comparison, Move};
use super::outcome::Outcome;
use super::plan::{KeptNode, PlanSummary, PlannedMove};
use super::summary::Summary;
use super::whole::Report;

/// The longest list that a table shows. The JSON has every entry.
const MAX_LISTED: usize = 20;

/// Aligns every column but the last, which may be long.
pub fn table(out: &mut dyn Write, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = Table::new();
    table.load_preset(comfy_table::presets::NOTHING);
    let header = Vec::from_iter(header.iter().map(|title| title.to_string()));
    let mut last_column = Vec::new();
    for row in [header].into_iter().chain(rows) {
        let mut cells = Vec::from_iter(row.iter().map(|cell| printable(cell, 16 << 10)));
        last_column.extend(cells.pop());
        table.add_row(cells);
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    for (line, last_cell) in table.lines().zip(last_column) {
        writeln!(out, "{}", (line + &last_cell).trim_end())?;
    }
    Ok(())
}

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

fn say(out: &mut dyn Write, line: &str) -> io::Result<()> {
    writeln!(out, "{}", printable(line, 16 << 10))
}

fn summary(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    let Summary { placed, unplaced, nodes, nodes_used, nodes_used_before, .. } = summary;
    writeln!(out, "Pods: {placed} placed, {unplaced} not placed")?;
    for reason in summary.reasons.iter().take(MAX_LISTED) {
        say(out, &format!("{:>7}  {}", reason.pods, reason.reason))?;
    }
    if summary.reasons.len() > MAX_LISTED {
        writeln!(out, "         and {} more reasons", summary.reasons.len() - MAX_LISTED)?;
    }
    writeln!(out, "Nodes: {nodes_used} of {nodes} used, {nodes_used_before} before")?;
    for resource in &summary.resources {
        let [requested, allocatable] = [resource.requested, resource.allocatable].map(|it| amount(&resource.name, it));
        let percent = 100.0 * resource.requested as f64 / resource.allocatable.max(1) as f64;
        say(out, &format!("{percent:>6.0}%  {}: {requested} of {allocatable} requested", resource.name))?;
    }
    if let (Some(copies), Some(limit)) = (summary.fit, &summary.fit_limit) {
        say(out, &format!("Fit: {copies} more. Then: {limit}"))?;
    }
    if let Some(plan) = &summary.plan {
        plan_summary(out, plan)?;
    }
    if !summary.uncontrolled.is_empty() {
        writeln!(out, "These pods have no controller, so nothing would recreate them:")?;
    }
    for pod in &summary.uncontrolled {
        say(out, &format!("         {pod}"))?;
    }
    for note in &summary.notes {
        say(out, note)?;
    }
    writeln!(out)
}

fn plan_summary(out: &mut dyn Write, plan: &PlanSummary) -> io::Result<()> {
    writeln!(out, "Moves: {}", plan.moves)?;
    if !plan.nodes_freed.is_empty() {
        let cpus = amount("cpu", plan.cpu_freed);
        say(
            out,
            &format!("Nodes freed: {}, with {cpus} CPUs: {}", plan.nodes_freed.len(), some_of(&plan.nodes_freed)),
        )?;
    }
    if !plan.nodes_kept.is_empty() {
        writeln!(out, "Nodes kept: {}", plan.nodes_kept.len())?;
    }
    let mut by_reason = BTreeMap::<&str, Vec<String>>::new();
    for KeptNode { name, reason, pod } in &plan.nodes_kept {
        by_reason.entry(reason).or_default().push(pod.as_ref().map_or(name.clone(), |pod| format!("{name} ({pod})")));
    }
    let mut by_reason = Vec::from_iter(by_reason);
    by_reason.sort_by_key(|(_, nodes)| Reverse(nodes.len()));
    for (reason, nodes) in by_reason.iter().take(MAX_LISTED) {
        say(out, &format!("{:>7}  {reason}: {}", nodes.len(), some_of(nodes)))?;
    }
    Ok(())
}

fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 3;
    let more = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    names[..names.len().min(SHOWN)].join(", ") + &more
}

fn amount(resource: &str, amount: i64) -> String {
    let is_bytes = ["memory", "ephemeral-storage", "hugepages-"].iter().any(|name| resource.starts_with(name));
    match resource {
        "cpu" => (amount as f64 / 1000.0).to_string(),
        _ if is_bytes => format!("{:.1}Gi", amount as f64 / f64::from(1 << 30)),
        _ => amount.to_string(),
    }
}

fn waits(out: &mut dyn Write, pods: &[Outcome]) -> io::Result<()> {
    let mut waits = Vec::from_iter(pods.iter().filter_map(|pod| pod.wait_seconds.flatten()));
    waits.sort_by(f64::total_cmp);
    let Some(longest) = waits.last() else { return Ok(()) };
    let [median, high] = [50, 95].map(|percent| waits[(waits.len() - 1) * percent / 100]);
    writeln!(out, "Waits: median {median} s, 95th percentile {high} s, longest {longest} s")
}

/// The mean share of each resource that was requested, from the first arrival to the last change.
fn mean_use(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let samples = report.timeline.as_deref().unwrap_or_default();
    let Some(length) = samples.last().map(|last| last.seconds).filter(|length| *length > 0.0) else { return Ok(()) };
    writeln!(out, "Mean use over {length} s:")?;
    for resource in &report.summary.resources {
        let area = samples.array_windows().map(|[from, to]| {
            from.requested.get(&resource.name).copied().unwrap_or(0) as f64 * (to.seconds - from.seconds)
        });
        let percent = 100.0 * area.sum::<f64>() / length / resource.allocatable.max(1) as f64;
        say(out, &format!("{percent:>6.0}%  {}", resource.name))?;
    }
    writeln!(out)
}

pub fn report(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    summary(out, &report.summary)?;
    waits(out, &report.pods)?;
    mean_use(out, report)?;
    for pod in &report.pods {
        if let Some(nodes) = &pod.nodes {
            writeln!(out, "{}", printable(&format!("{}/{}", pod.namespace, pod.name), 1024))?;
            nodes_table(out, nodes, pod.node.as_deref())?;
            writeln!(out)?;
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
