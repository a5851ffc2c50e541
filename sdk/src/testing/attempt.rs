//! The outcome of one cycle.

use std::collections::BTreeMap;

use berth_abi::frame::Call;
use berth_abi::{Hook, NodeId, PodId};

use crate::status::Status;

/// What the plugin made of one pod, from PreFilter to Score.
#[derive(Debug)]
pub struct Attempt {
    pub(super) cycle: u64,
    pub(super) pod: PodId,
    pub(super) skips_filter: bool,
    pub(super) statuses: BTreeMap<String, Status>,
    pub(super) scores: BTreeMap<String, i64>,
}

impl Attempt {
    pub(super) fn new(cycle: u64, pod: PodId) -> Self {
        Self { cycle, pod, skips_filter: false, statuses: BTreeMap::new(), scores: BTreeMap::new() }
    }

    pub(super) fn call<'a>(&self, hook: Hook, nodes: &'a [NodeId]) -> Call<'a> {
        Call { pod: self.pod, nodes, ..Call::new(hook, self.cycle) }
    }

    /// The nodes that passed, by name.
    pub fn feasible(&self) -> Vec<&str> {
        self.statuses.iter().filter(|(_, status)| status.is_success()).map(|(name, _)| name.as_str()).collect()
    }

    /// The verdict on a node, from PreFilter or Filter.
    pub fn status(&self, node: &str) -> &Status {
        &self.statuses[node]
    }

    /// A node's normalised score; `None` if it was not scored.
    pub fn score(&self, node: &str) -> Option<i64> {
        self.scores.get(node).copied()
    }
}
