//! What Berth makes of the node that another scheduler has chosen.

use berth_abi::Hook;

use super::state::{NewCycle, Scheduler};
use crate::framework::{Framework, Status};

/// From the best to the worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    /// No node has a higher score.
    Agreed,
    Outscored {
        better_node: String,
    },
    Infeasible {
        plugin: String,
        reason: String,
    },
    /// A plugin has failed, or Berth cannot read enough.
    Unjudged {
        reason: String,
    },
}

impl Scheduler {
    pub(crate) fn is_pending(&self, uid: &str) -> bool {
        self.pod_by_uid(uid).is_some_and(|pod| self.pending.contains_key(&pod))
    }

    pub(crate) fn priority_of(&self, uid: &str) -> Option<i32> {
        Some(self.cluster().pod_at(self.pod_by_uid(uid)?).priority())
    }

    /// Runs the hooks from PreFilter to Score for a pending pod, with nothing changed.
    pub(crate) fn judge(&mut self, uid: &str, node: &str) -> Verdict {
        let begun = self.pod_by_uid(uid).and_then(|pod| self.begin_cycle(pod, Hook::ALL));
        let Some(NewCycle { mut cycle, obstacle }) = begun else {
            return Verdict::Unjudged { reason: "the pod is not pending".into() };
        };
        let verdict = obstacle.map_or_else(|| self.run_plugins(&mut cycle, |framework| judge(framework, node)), Err);
        self.end_cycle(cycle);
        self.serve_requests();
        verdict.unwrap_or_else(|status| Verdict::Unjudged { reason: status.message() })
    }
}

fn judge(framework: &mut Framework, node: &str) -> Result<Verdict, Status> {
    framework.set_dry(true);
    let Some(chosen) = framework.cluster().node(node).map(|node| node.id()) else {
        return Ok(Verdict::Unjudged { reason: format!("node {node} is not among the nodes that Berth sees") });
    };
    let mut nodes = framework.all_nodes();
    let diagnosis = framework.find_feasible(&mut nodes)?;
    let Some(position) = nodes.iter().position(|node| *node == chosen) else {
        let status = diagnosis.iter().find(|(node, _)| *node == chosen).map(|(_, status)| status);
        let report = framework.row(chosen, status);
        return Ok(Verdict::Infeasible {
            plugin: report.plugin.unwrap_or_default(),
            reason: report.reason.unwrap_or_default(),
        });
    };
    // Berth too takes a nominated node, whatever its score.
    if nodes.len() == 1 || framework.nominated_node() == Some(chosen) {
        return Ok(Verdict::Agreed);
    }
    let scores = framework.score(&nodes)?;
    if scores.totals().get(position) == scores.totals().get(scores.best()) {
        return Ok(Verdict::Agreed);
    }
    Ok(Verdict::Outscored { better_node: framework.cluster().node_at(nodes[scores.best()]).name().into() })
}
