//! Each node's verdict and scores, for people.

use std::collections::BTreeMap;

use berth_abi::NodeId;

use crate::action::NodeReport;
use crate::framework::score::Scores;
use crate::framework::{Diagnosis, Framework, Status};

/// A row for every node, in order of name.
pub(crate) fn report(
    framework: &Framework,
    diagnosis: &Diagnosis,
    feasible: &[NodeId],
    scores: &Scores,
) -> Vec<NodeReport> {
    let mut rows: Vec<_> = diagnosis.iter().map(|(node, status)| row(framework, node, Some(status))).collect();
    for (position, node) in feasible.iter().enumerate() {
        let mut row = row(framework, *node, None);
        for of_plugin in scores.by_plugin() {
            row.scores.insert(framework.profile().plugin_name(of_plugin.plugin).into(), of_plugin.scores[position]);
        }
        row.total = scores.totals().get(position).copied().unwrap_or(0);
        rows.push(row);
    }
    rows.sort_by(|a, b| a.name.cmp(&b.name));
    rows
}

/// The report when one status stopped the pod before any node had its verdict.
pub(crate) fn report_stopped(framework: &Framework, status: &Status) -> Vec<NodeReport> {
    let nodes = framework.env().cache.selected_nodes();
    report(framework, &Diagnosis::of_all(nodes, status.clone()), &[], &Scores::default())
}

pub(crate) fn row(framework: &Framework, node: NodeId, rejection: Option<&Status>) -> NodeReport {
    let plugin = rejection.and_then(|status| status.plugin);
    NodeReport {
        name: framework.cluster().node_at(node).name().into(),
        feasible: rejection.is_none(),
        plugin: plugin.map(|plugin| framework.profile().plugin_name(plugin).into()),
        reason: rejection.map(Status::message),
        scores: BTreeMap::new(),
        total: 0,
    }
}
