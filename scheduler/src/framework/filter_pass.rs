//! One pass of the Filter plugins over some nodes.

use berth_abi::frame::{Call, split_verdict};
use berth_abi::{Code, Hook, NodeId};
use rustc_hash::FxHashMap;

use super::diagnosis::Diagnosis;
use super::reply::{reasons, rejection_text};
use super::runner::Framework;
use super::status::Status;
use crate::configuration::{Enabled, PluginIndex};

/// Calls each plugin once, on the nodes that are left. `cycle` is the id of the cycle or of a dry run.
pub(crate) fn run_filters(
    framework: &mut Framework,
    filters: &[Enabled],
    cycle: u64,
    nodes: &mut Vec<NodeId>,
    diagnosis: &mut Diagnosis,
) -> Result<(), Status> {
    for enabled in filters {
        if framework.skips_filter(enabled.plugin) || nodes.is_empty() {
            continue;
        }
        let code = framework.send(enabled.plugin, Call { nodes, ..Call::new(Hook::Filter, cycle) })?;
        if code != Code::Skip && has_rejection(&framework.reply().results) {
            remove_rejected(framework, enabled.plugin, nodes, diagnosis);
        }
    }
    Ok(())
}

/// Moves the nodes that the last reply rejects from `nodes` to the diagnosis.
fn remove_rejected(framework: &Framework, plugin: PluginIndex, nodes: &mut Vec<NodeId>, diagnosis: &mut Diagnosis) {
    let reply = framework.reply();
    let reasons: Vec<&[u8]> = reasons(&reply.output).collect();
    let status_of = |verdict: i32| {
        let (code, number) = split_verdict(verdict);
        let code = Code::from_number(code).unwrap_or(Code::Unschedulable);
        let reason = number.checked_sub(1).and_then(|position| reasons.get(position as usize).copied());
        Status::of_plugin(plugin, code, rejection_text(reason, framework.profile().plugin(plugin)))
    };

    let mut statuses = FxHashMap::default();
    // Neighbours mostly share a verdict, which saves the lookup.
    let mut last_verdict = 0;
    let mut last_status = 0;
    let mut kept = 0;
    for (position, &verdict) in reply.results.iter().enumerate() {
        let node = nodes[position];
        if is_success(verdict) {
            nodes[kept] = node;
            kept += 1;
            continue;
        }
        if verdict != last_verdict {
            last_verdict = verdict;
            last_status = *statuses.entry(verdict).or_insert_with(|| diagnosis.add_status(status_of(verdict)));
        }
        diagnosis.add_rejection(node, last_status);
    }
    nodes.truncate(kept);
}

fn is_success(verdict: i32) -> bool {
    let (code, _) = split_verdict(verdict);
    code == Code::Success as u32
}

/// Unlike `any`, a fold lets the compiler check many at once.
fn has_rejection(verdicts: &[i32]) -> bool {
    !is_success(verdicts.iter().fold(0, |bits, verdict| bits | verdict))
}
