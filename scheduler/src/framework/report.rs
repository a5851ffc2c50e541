//! Each node's verdict and scores, for people.

use std::collections::BTreeMap;

use berth_abi::NodeId;

use super::context::Framework;
use super::diagnosis::Diagnosis;
use super::score::Scores;
use super::status::Status;
use crate::action::NodeReport;

impl Framework<'_> {
    /// Every node, by name.
    pub(crate) fn report(&self, diagnosis: &Diagnosis, feasible: &[NodeId], scores: &Scores) -> Vec<NodeReport> {
        let mut rows: Vec<_> = diagnosis.iter().map(|(node, status)| self.row(node, Some(status))).collect();
        for (position, node) in feasible.iter().enumerate() {
            let mut row = self.row(*node, None);
            for of_plugin in scores.by_plugin() {
                row.scores.insert(self.profile.plugin_name(of_plugin.plugin).into(), of_plugin.scores[position]);
            }
            row.total = scores.totals().get(position).copied().unwrap_or(0);
            rows.push(row);
        }
        rows.sort_by(|a, b| a.name.cmp(&b.name));
        rows
    }

    /// The report when one status stopped the pod before any node had its verdict.
    pub(crate) fn report_stopped(&self, status: &Status) -> Vec<NodeReport> {
        let nodes = self.cluster().nodes().map(|node| node.id());
        self.report(&Diagnosis::of_all(nodes, status.clone()), &[], &Scores::default())
    }

    pub(crate) fn row(&self, node: NodeId, rejection: Option<&Status>) -> NodeReport {
        let plugin = rejection.and_then(|status| status.plugin);
        NodeReport {
            name: self.cluster().node_at(node).name().into(),
            feasible: rejection.is_none(),
            plugin: plugin.map(|plugin| self.profile.plugin_name(plugin).into()),
            reason: rejection.map(Status::message),
            scores: BTreeMap::new(),
            total: 0,
        }
    }
}
