//! What a search for feasible nodes ends with.

use std::hash::{BuildHasher, Hash};

use berth_abi::{Hook, NodeId};
use rustc_hash::FxBuildHasher;

use super::ranking::Finalist;
use crate::configuration::PluginIndex;
use crate::framework::score::score_node_groups;
use crate::framework::{Diagnosis, Framework, Profile, Status};

pub(crate) enum Found {
    /// At least one node, and none has been scored.
    Feasible(Vec<NodeId>),
    Finalists(Finalists),
    Nothing(NoFit),
}

/// The best node of each feasible node group; at least one.
pub(crate) struct Finalists {
    nodes: Vec<Finalist>,
    /// The plugins whose scores the finalists have.
    scored: Vec<PluginIndex>,
}

impl Finalists {
    pub(super) fn new(nodes: Vec<Finalist>, scored: Vec<PluginIndex>) -> Self {
        Self { nodes, scored }
    }

    /// Adds the scores that the finalists lack, and gives the winner.
    pub fn best(&self, framework: &mut Framework) -> Result<NodeId, Status> {
        if let [Finalist { node, group_size: 1, .. }] = self.nodes[..] {
            return Ok(node);
        }
        let nodes: Vec<NodeId> = self.nodes.iter().map(|finalist| finalist.node).collect();
        let sizes = self.nodes.iter().map(|finalist| finalist.group_size);
        let mut scores = score_node_groups(framework, &nodes, sizes, |plugin| !self.scored.contains(&plugin))?;
        scores.add_totals(self.nodes.iter().map(|finalist| finalist.score));
        Ok(nodes[scores.best()])
    }
}

/// Why a pod fits no node.
#[derive(Default)]
pub(crate) struct NoFit {
    pub diagnosis: Diagnosis,
    /// `None` unless this was found with the verdicts that are kept for equal pods.
    pub known: Option<KnownRejection>,
}

impl From<Diagnosis> for NoFit {
    fn from(diagnosis: Diagnosis) -> Self {
        Self { diagnosis, known: None }
    }
}

/// The kept verdicts with which a pod was found to fit nowhere.
pub(crate) struct KnownRejection {
    key: Vec<u8>,
    /// How many of the profile's filters gave the verdicts.
    leading_filters: usize,
    /// Those filters alone rule out every node, with or without preemption.
    is_shared: bool,
}

impl KnownRejection {
    pub(super) fn new(key: Vec<u8>, leading_filters: usize, is_shared: bool) -> Self {
        Self { key, leading_filters, is_shared }
    }

    /// The key of the verdicts in the memo.
    pub fn key(&self) -> &[u8] {
        &self.key
    }

    /// Whether the status comes from a filter whose verdicts equal pods share.
    pub fn covers(&self, status: &Status, profile: &Profile) -> bool {
        profile.at(Hook::Filter)[..self.leading_filters].iter().any(|enabled| Some(enabled.plugin) == status.plugin)
    }

    /// Something other than the leading filters has had a say, so an equal pod may fare better.
    pub fn set_apart(&mut self) {
        self.is_shared = false;
    }

    /// A number that this pod shares with the pods that fit nowhere for as long as it does not.
    /// `rest` is whatever else must be equal for that.
    pub fn likeness(&self, rest: impl Hash) -> Option<u64> {
        self.is_shared.then(|| FxBuildHasher.hash_one((&self.key, rest)))
    }
}
