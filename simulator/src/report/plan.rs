//! What a plan of moves gains and costs.

use berth_abi::Cluster;
use berth_scheduler::moves::{self, Plan};
use serde::Serialize;

#[derive(Default)]
pub struct PlanReport {
    pub moves: Vec<PlannedMove>,
    pub summary: PlanSummary,
}

#[derive(Clone, Serialize)]
pub struct PlannedMove {
    pub namespace: String,
    pub name: String,
    pub from: String,
    pub to: String,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanSummary {
    pub moves: usize,
    pub nodes_freed: Vec<String>,
    /// The allocatable millicores of those nodes.
    pub cpu_freed: i64,
    /// The other nodes that have pods, if the plan consolidates.
    pub nodes_kept: Vec<KeptNode>,
}

#[derive(Clone, Serialize)]
pub struct KeptNode {
    pub name: String,
    pub reason: String,
    pub pod: Option<String>,
}

impl PlanReport {
    pub(crate) fn add_move(&mut self, planned: &moves::Move) {
        let moves::Move { namespace, name, from, to, .. } = planned.clone();
        self.moves.push(PlannedMove { namespace, name, from, to });
        self.summary.moves += 1;
    }

    pub(crate) fn add_nodes(&mut self, plan: &Plan, cluster: Cluster) {
        let freed = plan.freed_nodes.iter().filter_map(|name| cluster.node(name));
        self.summary.cpu_freed = freed.map(|node| node.allocatable().cpu_millis).fold(0, i64::saturating_add);
        self.summary.nodes_freed.clone_from(&plan.freed_nodes);
        let kept = plan.kept_nodes.iter().cloned();
        self.summary.nodes_kept =
            kept.map(|moves::KeptNode { name, reason, pod }| KeptNode { name, reason, pod }).collect();
    }
}
