//! What the shadow has found so far. This is the JSON of `/shadow`.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;

use crate::judgement::Verdict;

const MAX_EXAMPLES: usize = 100;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    /// The sum of the next three.
    compared: u64,
    agreed: u64,
    outscored: u64,
    infeasible: u64,
    unjudged: u64,
    infeasible_by_plugin: BTreeMap<String, u64>,
    /// The latest of each sort, so that a common one does not push out a rare one.
    latest_infeasible: VecDeque<Example>,
    latest_outscored: VecDeque<Example>,
    latest_unjudged: VecDeque<Example>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Example {
    pod: String,
    node: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    better_node: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    plugin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

fn keep(examples: &mut VecDeque<Example>, example: Example) {
    examples.push_front(example);
    examples.truncate(MAX_EXAMPLES);
}

impl Findings {
    /// Gives the verdict's name in metrics.
    pub(super) fn count(&mut self, pod: String, node: String, verdict: Verdict) -> &'static str {
        let example = Example { pod, node, ..Example::default() };
        self.compared += u64::from(!matches!(verdict, Verdict::Unjudged { .. }));
        match verdict {
            Verdict::Agreed => {
                self.agreed += 1;
                "agreed"
            }
            Verdict::Outscored { better_node } => {
                self.outscored += 1;
                keep(&mut self.latest_outscored, Example { better_node: Some(better_node), ..example });
                "outscored"
            }
            Verdict::Infeasible { plugin, reason } => {
                self.infeasible += 1;
                *self.infeasible_by_plugin.entry(plugin.clone()).or_default() += 1;
                keep(&mut self.latest_infeasible, Example { plugin: Some(plugin), reason: Some(reason), ..example });
                "infeasible"
            }
            Verdict::Unjudged { reason } => {
                self.unjudged += 1;
                keep(&mut self.latest_unjudged, Example { reason: Some(reason), ..example });
                "unjudged"
            }
        }
    }
}
