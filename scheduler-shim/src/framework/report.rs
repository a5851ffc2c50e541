//! Each node's verdict and scores, for people.

use std::collections::BTreeMap;

use berth_abi::NodeId;
use serde::Serialize;

use super::{Cycle, Diagnosis, Framework, Scores, Status};

#[derive(Clone, Debug, Serialize)]
pub struct NodeReport {
    pub name: String,
    pub feasible: bool,
    pub plugin: Option<String>,
    pub reason: Option<String>,
    /// Normalised, before weights.
    pub scores: BTreeMap<String, i32>,
    #[serde(skip)]
    pub total: i64,
}

impl Cycle {
    /// Every node, by name.
    pub fn report(
        &self,
        framework: &Framework,
        diagnosis: &Diagnosis,
        feasible: &[NodeId],
        scores: &Scores,
    ) -> Vec<NodeReport> {
        let name = |plugin: usize| self.profile.plugins[plugin].name.to_string();
        let row = |node: NodeId, status: Option<&Status>| NodeReport {
            name: framework.snapshot.cluster().node_at(node).name().into(),
            feasible: status.is_none(),
            plugin: status.map(|status| name(status.plugin)),
            reason: status.map(Status::message),
            scores: BTreeMap::new(),
            total: 0,
        };
        let scored = feasible.iter().enumerate().map(|(at, node)| NodeReport {
            scores: scores.by_plugin.iter().map(|(plugin, scores)| (name(*plugin), scores[at])).collect(),
            total: scores.totals.get(at).copied().unwrap_or(0),
            ..row(*node, None)
        });
        let mut rows: Vec<_> = diagnosis.iter().map(|(node, status)| row(node, Some(status))).chain(scored).collect();
        rows.sort_by(|a, b| a.name.cmp(&b.name));
        rows
    }

    /// The report when one status stopped the pod before any node had its verdict.
    pub fn report_stopped(&self, framework: &Framework, status: &Status) -> Vec<NodeReport> {
        let diagnosis = Diagnosis::of_all(framework.snapshot.cluster().nodes().map(|node| node.id()), status.clone());
        self.report(framework, &diagnosis, &[], &Scores::default())
    }
}
