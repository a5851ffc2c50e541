//! Reports as tables.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, Write};

use berth_scheduler::NodeReport;
use berth_scheduler::text::printable;
use comfy_table::Table;

use crate::report::{Comparison, Move, Outcome, Report};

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

pub fn report(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    for pod in &report.pods {
        if let Some(nodes) = &pod.nodes {
            writeln!(out, "{}", printable(&format!("{}/{}", pod.namespace, pod.name), 1024))?;
            nodes_table(out, nodes, pod.node.as_deref())?;
            writeln!(out)?;
        }
    }
    table(out, &["POD", "NODE", "NOTE"], report.pods.iter().map(outcome_row))?;
    let placed = report.pods.iter().filter(|pod| pod.node.is_some()).count();
    writeln!(out, "\n{placed} of {} pods placed", report.pods.len())
}

fn outcome_row(pod: &Outcome) -> Vec<String> {
    let mut notes = Vec::new();
    if !pod.victims.is_empty() {
        notes.push(format!("preempts {}", pod.victims.join(", ")));
    }
    if !pod.devices.is_empty() {
        let names = Vec::from_iter(pod.devices.iter().map(|device| device.device.as_str()));
        notes.push(format!("gets {}", names.join(", ")));
    }
    notes.extend(pod.message.clone());
    vec![format!("{}/{}", pod.namespace, pod.name), node_cell(pod.node.as_deref()), notes.join("; ")]
}

pub fn comparison(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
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
