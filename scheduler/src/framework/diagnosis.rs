//! Why nodes were rejected.

use std::collections::{BTreeMap, BTreeSet};

use berth_abi::{Code, NodeId};

use super::status::Status;
use crate::configuration::PluginIndex;
use crate::rivals::GIVING_WAY;
use crate::text::printable;

/// Nodes that were rejected for the same reason share one status.
#[derive(Default)]
pub struct Diagnosis {
    statuses: Vec<Status>,
    rejections: Vec<RejectedNode>,
    /// The status with which PreFilter rejected the pod as a whole.
    pre_filter_status: Option<u32>,
    /// The plugins that ruled nodes out by naming others.
    limiting_plugins: Vec<PluginIndex>,
    /// Set if PreFilter has said that more nodes would not help.
    condition_reason: Option<String>,
    /// The pod would fit some node, which is left to another scheduler for now.
    gives_way: bool,
}

#[derive(Clone, Copy)]
pub struct RejectedNode {
    pub node: NodeId,
    /// A position in [`Diagnosis::statuses`].
    pub status: u32,
}

impl Diagnosis {
    pub fn of_all(nodes: impl IntoIterator<Item = NodeId>, status: Status) -> Self {
        let mut diagnosis = Self::default();
        diagnosis.reject(nodes, status);
        diagnosis
    }

    /// For a rejection of the pod as a whole, before Filter.
    pub(crate) fn of_pod(nodes: impl IntoIterator<Item = NodeId>, status: Status) -> Self {
        let mut diagnosis = Self::default();
        diagnosis.reject_in_pre_filter(nodes, status);
        diagnosis
    }

    pub(crate) fn condition_reason(&self) -> Option<&str> {
        self.condition_reason.as_deref().or(self.gives_way.then_some(GIVING_WAY))
    }

    pub(crate) fn gives_way(&self) -> bool {
        self.gives_way
    }

    pub(crate) fn give_way(&mut self, node: NodeId, scheduler: &str) {
        self.gives_way = true;
        let reason =
            format!("node(s) were left to pods of {} until that scheduler has had its turn", printable(scheduler, 253));
        self.reject_like_last(node, &Status::of_berth(Code::UnschedulableAndUnresolvable, reason));
    }

    pub(crate) fn set_condition_reason(&mut self, reason: Option<String>) {
        self.condition_reason = reason;
    }

    pub(crate) fn add_status(&mut self, status: Status) -> u32 {
        self.statuses.push(status);
        self.statuses.len() as u32 - 1
    }

    pub(crate) fn add_rejection(&mut self, node: NodeId, status: u32) {
        self.rejections.push(RejectedNode { node, status });
    }

    pub(crate) fn reject(&mut self, nodes: impl IntoIterator<Item = NodeId>, status: Status) {
        let status = self.add_status(status);
        self.rejections.extend(nodes.into_iter().map(|node| RejectedNode { node, status }));
    }

    /// Neighbours mostly share a status, which is then stored once.
    pub(crate) fn reject_like_last(&mut self, node: NodeId, status: &Status) {
        if self.statuses.last() != Some(status) {
            self.statuses.push(status.clone());
        }
        self.add_rejection(node, self.statuses.len() as u32 - 1);
    }

    /// Adds what Filter said of other nodes.
    pub(crate) fn append(&mut self, later: Self) {
        let offset = self.statuses.len() as u32;
        self.gives_way |= later.gives_way;
        self.statuses.extend(later.statuses);
        for rejection in later.rejections {
            self.add_rejection(rejection.node, offset + rejection.status);
        }
    }

    /// As [`reject`](Self::reject), with a status that stands alone in the message.
    pub(crate) fn reject_in_pre_filter(&mut self, nodes: impl IntoIterator<Item = NodeId>, status: Status) {
        self.pre_filter_status = Some(self.statuses.len() as u32);
        self.reject(nodes, status);
    }

    pub(crate) fn set_limiting_plugins(&mut self, plugins: Vec<PluginIndex>) {
        self.limiting_plugins = plugins;
    }

    pub(crate) fn into_last_status(mut self) -> Option<Status> {
        self.statuses.pop()
    }

    pub fn statuses(&self) -> &[Status] {
        &self.statuses
    }

    pub fn rejections(&self) -> &[RejectedNode] {
        &self.rejections
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Status)> + Clone {
        self.rejections.iter().map(|rejection| (rejection.node, &self.statuses[rejection.status as usize]))
    }

    /// The plugins that rejected a node.
    pub(crate) fn plugins(&self) -> BTreeSet<PluginIndex> {
        let mut plugins: BTreeSet<_> = self.statuses.iter().filter_map(|status| status.plugin).collect();
        plugins.extend(&self.limiting_plugins);
        plugins
    }

    /// In kube-scheduler's words.
    pub fn message(&self, nodes: usize) -> String {
        let reasons = match self.pre_filter_status {
            Some(status) if self.condition_reason.is_some() => return self.statuses[status as usize].message(),
            Some(status) => self.statuses[status as usize].message(),
            None => self.counted_reasons().join(", "),
        };
        format!("0/{nodes} nodes are available: {reasons}.")
    }

    fn counted_reasons(&self) -> Vec<String> {
        let mut nodes_by_status = vec![0; self.statuses.len()];
        for rejection in &self.rejections {
            nodes_by_status[rejection.status as usize] += 1;
        }
        let mut nodes_by_reason = BTreeMap::<&str, usize>::new();
        for (status, nodes) in self.statuses.iter().zip(nodes_by_status).filter(|(_, nodes)| *nodes > 0) {
            for reason in status.reason.lines() {
                *nodes_by_reason.entry(reason).or_default() += nodes;
            }
        }
        let mut reasons: Vec<_> = nodes_by_reason.iter().map(|(reason, nodes)| format!("{nodes} {reason}")).collect();
        reasons.sort();
        reasons
    }
}
