//! A group of pods that are placed together, and the part of the cluster that one of its trials is about.

use std::rc::Rc;

use berth_abi::{Cluster, NodeId, PodId};
use rustc_hash::FxHashSet;

use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::saved_room::Seniority;

/// What a FormGroup plugin gave, checked.
pub(crate) struct Group {
    pub plugin: PluginIndex,
    /// Printable.
    pub name: String,
    /// Pending or placed.
    pub members: FxHashSet<PodId>,
    /// How many of the pending members must be placed; at least one.
    pub needed: usize,
    /// In the order in which they are tried; at least one.
    pub domains: Vec<Rc<Domain>>,
    pub timeout: Millis,
    pub backoff: Millis,
    pub saving_since: Option<Millis>,
}

impl Group {
    pub fn has_member(&self, pod: PodId) -> bool {
        self.members.contains(&pod)
    }
}

/// It lasts for one attempt, in which no node comes or goes.
pub(crate) struct Domain {
    /// No other domain has had it.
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

/// What sets a member's cycle apart from that of a pod by itself.
#[derive(Clone)]
pub(crate) struct Scope {
    pub group: Rc<Group>,
    pub domain: Rc<Domain>,
    /// `None` if the group saves no room.
    pub seniority: Option<Seniority>,
    /// The trial is about room to save, so the members' deadlines do not count from now.
    pub starts_later: bool,
}
