//! A group of pods that are placed together, and the part of the cluster that one of its trials is about.

use std::cmp::Reverse;
use std::rc::Rc;

use berth_abi::frame::MAX_PERMIT_WAIT;
use berth_abi::{Cluster, NodeId, Pod, PodId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cache::Cache;
use crate::clock::Millis;
use crate::configuration::PluginIndex;

/// What a FormGroup plugin gave, checked.
pub(crate) struct PodGroup {
    pub plugin: PluginIndex,
    /// Printable.
    pub name: String,
    /// Pending or placed.
    pub members: FxHashSet<PodId>,
    /// The members in no part whose domain is always `whole_cluster`.
    pub unconfined: FxHashSet<PodId>,
    pub whole_cluster: Rc<Domain>,
    /// How many of the pending members must be placed; at least one.
    pub needed: usize,
    /// In the order in which they are tried; at least one.
    pub domains: Vec<Rc<Domain>>,
    /// Each comes after its parent.
    pub parts: Vec<Part>,
    /// What the group needs in all, and until when the rest of that is kept for it.
    pub totals: Vec<Amount>,
    pub totals_until: Millis,
    pub timeout: Millis,
    pub backoff: Millis,
    pub saving_since: Option<Millis>,
    pub saving_limit: Millis,
    /// `Some` if the group is partly placed: how long the placed members wait for the others, before they are evicted.
    pub completion_limit: Option<Millis>,
}

/// Some of a group's members, which must share one domain.
pub(crate) struct Part {
    /// Printable.
    pub name: String,
    /// A position among the group's parts.
    pub parent: Option<usize>,
    /// Without those of its own parts.
    pub members: Vec<PodId>,
    /// In the order in which they are tried; at least one.
    pub domains: Rc<[Rc<Domain>]>,
    /// Its members need not lie within the group's domain.
    pub is_unconfined: bool,
}

/// In the unit of a pod's requests.
#[derive(Clone)]
pub(crate) struct Amount {
    pub resource: String,
    pub amount: i64,
}

impl PodGroup {
    /// Whether every member must lie within the group's domain.
    pub fn is_confined(&self) -> bool {
        self.unconfined.is_empty() && !self.parts.iter().any(|part| part.is_unconfined)
    }

    /// A pod by itself, for a search that only groups have. The group has no name.
    pub fn of_one(pod: PodId, plugin: PluginIndex, whole_cluster: Rc<Domain>) -> Self {
        Self {
            plugin,
            name: String::new(),
            members: FxHashSet::from_iter([pod]),
            unconfined: FxHashSet::default(),
            domains: vec![Rc::clone(&whole_cluster)],
            whole_cluster,
            needed: 1,
            parts: Vec::new(),
            totals: Vec::new(),
            totals_until: 0,
            timeout: MAX_PERMIT_WAIT,
            backoff: 0,
            saving_since: None,
            saving_limit: 0,
            completion_limit: None,
        }
    }

    /// The members that have a node and are not leaving it, by name.
    pub fn placed_members<'a>(&self, cache: &'a Cache) -> Vec<Pod<'a>> {
        let mut placed = Vec::from_iter(self.members.iter().map(|member| cache.cluster().pod_at(*member)));
        placed.retain(|member| member.state().is_placed() && !cache.is_leaving(*member));
        placed.sort_unstable_by_key(Pod::name);
        placed
    }

    pub fn has_member(&self, pod: PodId) -> bool {
        self.members.contains(&pod)
    }
}

/// Nodes that must take the whole group. A domain lasts for one attempt, in which no node comes or goes.
#[derive(Clone)]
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
    pub fn whole_cluster(id: u64) -> Self {
        Self { id, name: "the cluster".into(), nodes: None, level: 0, room: usize::MAX, capacity: usize::MAX }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.nodes.as_ref().is_none_or(|nodes| nodes.iter().any(|node| other.contains(*node)))
    }

    /// The nodes that are in `outer` too. `id` is for the result, if that is neither of the two.
    pub fn within(self: &Rc<Self>, outer: &Rc<Self>, id: u64) -> Rc<Self> {
        let Some(nodes) = &self.nodes else { return Rc::clone(outer) };
        let shared = Vec::from_iter(nodes.iter().copied().filter(|node| outer.contains(*node)));
        if shared.len() == nodes.len() {
            return Rc::clone(self);
        }
        Rc::new(Self { id, name: format!("{} of {}", self.name, outer.name), nodes: Some(shared), ..**self })
    }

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
    /// A plugin has said so of the members together.
    pub is_owed_room: bool,
    /// The trial is about room to save, so the members' deadlines do not count from now.
    pub starts_later: bool,
    /// The trial chooses victims.
    pub is_preempting: bool,
    /// The members that have a domain of their own, in place of `domain`.
    pub own_domains: Option<Rc<FxHashMap<PodId, Rc<Domain>>>>,
}

impl Scope {
    /// The scope of one member in this trial.
    pub fn for_member(&self, member: PodId) -> Self {
        let domain = if self.group.unconfined.contains(&member) { &self.group.whole_cluster } else { &self.domain };
        let domain = self.own_domains.as_ref().and_then(|domains| domains.get(&member)).unwrap_or(domain);
        Self { domain: Rc::clone(domain), ..self.clone() }
    }
}
