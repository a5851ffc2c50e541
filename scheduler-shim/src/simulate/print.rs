//! Tables and JSON.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};

use comfy_table::Table;
use serde_json::json;

use super::Outcome;
use berth_scheduler::NodeReport;
use berth_scheduler::text::{PrintableJson, printable};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
}

impl Format {
    /// Prints `json`, or has `table` write to standard output.
    pub fn print(
        self,
        json: &impl serde::Serialize,
        table: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        if self == Self::Json {
            serde_json::to_writer_pretty(PrintableJson(&mut out), json).map_err(io::Error::from)?;
            writeln!(out)?;
        } else {
            table(&mut out)?;
        }
        Ok(out.flush()?)
    }
}

/// Aligns every column but the last, which may be long.
pub fn table(out: &mut dyn Write, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let (mut table, mut tails) = (Table::new(), Vec::new());
    table.load_preset(comfy_table::presets::NOTHING);
    for row in [header.iter().map(|title| title.to_string()).collect()].into_iter().chain(rows) {
        let mut cells: Vec<_> = row.iter().map(|cell| printable(cell, 16 << 10)).collect();
        tails.extend(cells.pop());
        table.add_row(cells);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.lines().zip(tails).try_for_each(|(line, tail)| writeln!(out, "{}", (line + &tail).trim_end()))
}

/// Node by plugin, best first.
pub fn nodes_table(out: &mut dyn Write, nodes: &[NodeReport], chosen: Option<&str>) -> io::Result<()> {
    let plugins: BTreeSet<_> = nodes.iter().flat_map(|node| node.scores.keys().map(String::as_str)).collect();
    let header: Vec<_> = ["NODE", "TOTAL"].into_iter().chain(plugins.iter().copied()).chain(["VERDICT"]).collect();
    let mut nodes: Vec<_> = nodes.iter().collect();
    nodes.sort_by_key(|node| (!node.feasible, -node.total));
    let row = |node: &NodeReport| {
        let verdict = match node.plugin.as_ref().zip(node.reason.as_ref()) {
            Some((plugin, reason)) => format!("{plugin}: {reason}"),
            None => if chosen == Some(&node.name) { "chosen" } else { "feasible" }.into(),
        };
        let scores = plugins.iter().map(|plugin| node.scores.get(*plugin).map_or("-".into(), i32::to_string));
        [node.name.clone(), if node.feasible { node.total.to_string() } else { "-".into() }]
            .into_iter()
            .chain(scores)
            .chain([verdict])
            .collect()
    };
    table(out, &header, nodes.into_iter().map(row))
}

fn name(outcome: &Outcome) -> String {
    format!("{}/{}", outcome.namespace, outcome.name)
}

fn node(outcome: &Outcome) -> String {
    outcome.node.clone().unwrap_or("<none>".into())
}

pub fn outcomes(outcomes: &[Outcome], format: Format) -> anyhow::Result<()> {
    #[derive(serde::Serialize)]
    struct Output<'a> {
        pods: &'a [Outcome],
    }
    format.print(&Output { pods: outcomes }, |out| {
        for (outcome, nodes) in outcomes.iter().filter_map(|outcome| Some((outcome, outcome.nodes.as_ref()?))) {
            writeln!(out, "{}", printable(&name(outcome), 1024))?;
            nodes_table(out, nodes, outcome.node.as_deref())?;
            writeln!(out)?;
        }
        let note = |outcome: &Outcome| {
            let victims = (!outcome.victims.is_empty()).then(|| format!("preempts {}", outcome.victims.join(", ")));
            Vec::from_iter(victims.into_iter().chain(outcome.message.clone())).join("; ")
        };
        table(
            out,
            &["POD", "NODE", "NOTE"],
            outcomes.iter().map(|outcome| vec![name(outcome), node(outcome), note(outcome)]),
        )?;
        writeln!(
            out,
            "\n{} of {} pods placed",
            outcomes.iter().filter(|outcome| outcome.node.is_some()).count(),
            outcomes.len()
        )
    })
}

/// Both lists hold the same pods in the same order.
pub fn moves(before: &[Outcome], after: &[Outcome], format: Format) -> anyhow::Result<()> {
    let moved: Vec<_> = before.iter().zip(after).filter(|(before, after)| before.node != after.node).collect();
    let entry = |(from, to): &(&Outcome, &Outcome)| json!({"namespace": to.namespace, "name": to.name, "from": from.node, "to": to.node, "message": to.message});
    format.print(&json!({"moved": Vec::from_iter(moved.iter().map(entry))}), |out| {
        let rows =
            moved.iter().map(|(from, to)| vec![name(to), node(from), node(to), to.message.clone().unwrap_or_default()]);
        table(out, &["POD", "FROM", "TO", "NOTE"], rows)?;
        writeln!(out, "\n{} of {} pods would move", moved.len(), before.len())
    })
}
