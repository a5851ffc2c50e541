//! What Berth makes of the node that another scheduler has chosen.

use crate::framework::filter::find_feasible;
use crate::framework::score::score;
use crate::framework::{Framework, Status};
use crate::report::row;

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

impl Verdict {
    pub fn is_feasible(&self) -> bool {
        matches!(self, Self::Agreed | Self::Outscored { .. })
    }
}

pub(crate) fn judge(framework: &mut Framework, node: &str) -> Result<Verdict, Status> {
    framework.set_dry(true);
    let Some(chosen) =
        framework.cluster().node(node).filter(|node| framework.env().cache.is_selected(*node)).map(|node| node.id())
    else {
        return Ok(Verdict::Unjudged {
            reason: format!("node {node} is not among the nodes that Berth places pods on"),
        });
    };
    let mut nodes = framework.all_nodes();
    let diagnosis = find_feasible(framework, &mut nodes)?;
    let Some(position) = nodes.iter().position(|node| *node == chosen) else {
        let status = diagnosis.iter().find(|(node, _)| *node == chosen).map(|(_, status)| status);
        let report = row(framework, chosen, status);
        return Ok(Verdict::Infeasible {
            plugin: report.plugin.unwrap_or_default(),
            reason: report.reason.unwrap_or_default(),
        });
    };
    // Berth too takes a nominated node, whatever its score.
    if nodes.len() == 1 || framework.held_room().own_node() == Some(chosen) {
        return Ok(Verdict::Agreed);
    }
    let scores = score(framework, &nodes)?;
    if scores.totals().get(position) == scores.totals().get(scores.best()) {
        return Ok(Verdict::Agreed);
    }
    Ok(Verdict::Outscored { better_node: framework.cluster().node_at(nodes[scores.best()]).name().into() })
}
