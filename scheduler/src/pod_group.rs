//! A group of pods that are placed together, and the part of the cluster that one of its trials is about.

use std::cmp::Reverse;
use std::rc::Rc;

use berth_abi::{Cluster, NodeId, PodId};
use rustc_hash::FxHashSet;

use crate::clock::Millis;
use crate::configuration::PluginIndex;

/// What a FormGroup plugin gave, checked.
pub(crate) struct PodGroup {
    pub plugin: PluginIndex,
    /// Printable.
    pub name: String,
    /// Pending or placed.
    pub members: FxHashSet<PodId>,
    /// The members whose domain is always `whole_cluster`.
    pub unconfined: FxHashSet<PodId>,
    pub whole_cluster: Rc<Domain>,
    /// How many of the pending members must be placed; at least one.
    pub needed: usize,
    /// In the order in which they are tried; at least one.
    pub domains: Vec<Rc<Domain>>,
    pub timeout: Millis,
    pub backoff: Millis,
    pub saving_since: Option<Millis>,
}

impl PodGroup {
    pub fn has_member(&self, pod: PodId) -> bool {
        self.members.contains(&pod)
    }
}

/// Nodes that must take the whole group. A domain lasts for one attempt, in which no node comes or goes.
pub(crate) struct Domain {
    /// Unique among all domains, of any attempt.
    pub id: u64,
    /// Printable.
    pub name: String,
    /// Sorted. `None` for every node.
    pub nodes: Option<Vec<NodeId>>,
    pub level: u32,
    /// At most so many members fit now.
    pub room: usize,
    /// At most so many would fit on empty nodes.
    pub capacity: usize,
}

impl Domain {
    pub fn size(&self, cluster: Cluster) -> usize {
        self.nodes.as_ref().map_or(cluster.nodes().len(), Vec::len)
    }

    pub fn contains(&self, node: NodeId) -> bool {
        self.nodes.as_ref().is_none_or(|nodes| nodes.binary_search(&node).is_ok())
    }
}

/// A group's claim to saved room. The lowest is the most senior, and has the first pick of the nodes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Seniority {
    pub priority: Reverse<i32>,
    pub since: Millis,
    /// The first member's place in the order of arrival.
    pub arrival: u64,
}

/// What sets a member's cycle apart from that of a pod by itself.
#[derive(Clone)]
pub(crate) struct Scope {
    pub group: Rc<PodGroup>,
    pub domain: Rc<Domain>,
    /// `None` if the group saves no room.
    pub seniority: Option<Seniority>,
    /// The trial is about room to save, so the members' deadlines do not count from now.
    pub starts_later: bool,
}

impl Scope {
    /// The scope of one member in this trial.
    pub fn for_member(&self, member: PodId) -> Self {
        let domain = if self.group.unconfined.contains(&member) { &self.group.whole_cluster } else { &self.domain };
        Self { domain: Rc::clone(domain), ..self.clone() }
    }
}
