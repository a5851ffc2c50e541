//! Asking where a pod would go, with nothing changed.

use berth_abi::Hook;

use super::selection::{Choice, NO_NODES, ReportedChoice, select_node_with_report};
use super::state::{NewCycle, Scheduler};
use crate::action::NodeReport;
use crate::framework::{Framework, Status};

pub struct Explanation {
    /// The node, or why there is none.
    pub outcome: Result<String, String>,
    pub nodes: Vec<NodeReport>,
}

impl Scheduler {
    /// `None` unless it is one of our pending pods.
    pub fn explain(&mut self, uid: &str) -> Option<Explanation> {
        let NewCycle { mut cycle, obstacle } = self.begin_cycle(self.pod_by_uid(uid)?, Hook::ALL)?;
        let explanation = self.run_plugins(&mut cycle, |framework| explain(framework, obstacle));
        self.end_cycle(cycle);
        self.serve_requests();
        Some(explanation)
    }
}

fn explain(framework: &mut Framework, obstacle: Option<Status>) -> Explanation {
    framework.set_dry(true);
    let selection = match obstacle {
        Some(status) => Err(status),
        None => framework.enqueue().and_then(|_| select_node_with_report(framework)),
    };
    match selection {
        Ok(ReportedChoice { choice, nodes }) => {
            let outcome = match choice {
                Choice::Node(node) => Ok(node),
                Choice::NoNodes => Err(NO_NODES.into()),
                Choice::NoneFits(diagnosis) => Err(diagnosis.message(framework.cluster().nodes().len())),
            };
            Explanation { outcome, nodes }
        }
        Err(status) => Explanation { outcome: Err(status.message()), nodes: framework.report_stopped(&status) },
    }
}
