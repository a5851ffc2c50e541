//! The summary of a report.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use super::text::say;
use crate::report::plan::{KeptNode, PlanSummary};
use crate::report::summary::{BlockingBudget, Summary};

/// The longest list that a table shows. The JSON has every entry.
const MAX_LISTED: usize = 20;

fn list(out: &mut dyn Write, lines: impl ExactSizeIterator<Item = String>) -> io::Result<()> {
    let hidden = lines.len().saturating_sub(MAX_LISTED);
    for line in lines.take(MAX_LISTED) {
        say(out, &line)?;
    }
    if hidden > 0 { writeln!(out, "         and {hidden} more") } else { Ok(()) }
}

pub fn summary(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    let Summary { placed, unplaced, nodes, nodes_used, nodes_used_before, .. } = summary;
    let evicted = if summary.evicted > 0 { format!(", {} evicted", summary.evicted) } else { String::new() };
    writeln!(out, "Pods: {placed} placed, {unplaced} not placed{evicted}")?;
    list(out, summary.reasons.iter().map(|reason| format!("{:>7}  {}", reason.pods, reason.reason)))?;
    writeln!(out, "Nodes: {nodes_used} of {nodes} used, {nodes_used_before} before")?;
    for resource in &summary.resources {
        let [requested, allocatable] = [resource.requested, resource.allocatable].map(|it| amount(&resource.name, it));
        let percent = 100.0 * resource.requested as f64 / resource.allocatable.max(1) as f64;
        say(out, &format!("{percent:>6.0}%  {}: {requested} of {allocatable} requested", resource.name))?;
    }
    if let (Some(copies), Some(limit)) = (summary.fit, &summary.fit_limit) {
        let each = summary.fit_pods.filter(|pods| *pods > 1).map(|pods| format!(", of {pods} pods each"));
        say(out, &format!("Fit: {copies} more{}. Then: {limit}", each.unwrap_or_default()))?;
    }
    for (what, names) in [("removed", &summary.nodes_removed), ("added", &summary.nodes_added)] {
        if !names.is_empty() {
            say(out, &format!("Nodes {what}: {}", some_of(names)))?;
        }
    }
    if !summary.blocking_budgets.is_empty() {
        writeln!(out, "These disruption budgets would block a drain:")?;
    }
    let budget = |BlockingBudget { name, reason, .. }: &BlockingBudget| format!("         {name}: {reason}");
    list(out, summary.blocking_budgets.iter().map(budget))?;
    if let Some(plan) = &summary.plan {
        plan_summary(out, plan)?;
    }
    if !summary.uncontrolled.is_empty() {
        writeln!(out, "These pods have no controller, so nothing would recreate them:")?;
    }
    list(out, summary.uncontrolled.iter().map(|pod| format!("         {pod}")))?;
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
