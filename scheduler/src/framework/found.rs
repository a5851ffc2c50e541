//! What a search for feasible nodes ends with.

use berth_abi::NodeId;

use super::diagnosis::Diagnosis;
use super::memo::Candidate;
use crate::configuration::PluginIndex;

pub(super) enum Found {
    /// At least one node, and none has been scored.
    Feasible(Vec<NodeId>),
    Finalists(Finalists),
    Nothing(Diagnosis),
}

/// The best node of each feasible group; at least one.
pub(super) struct Finalists {
    pub candidates: Vec<Candidate>,
    /// The plugins whose scores the candidates have.
    pub scored: Vec<PluginIndex>,
}
