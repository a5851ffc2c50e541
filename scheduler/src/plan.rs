//! What a planner of moves is asked, and what it answers.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_abi::Pod;
use berth_objects::NodeSelector;

use crate::clock::Millis;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Find the fewest moves that let pending pods be placed.
    pub makes_room: bool,
    /// Free the most CPU in whole nodes, with the fewest moves.
    pub consolidates: bool,
    pub limits: Limits,
}

/// Which pods and nodes take part.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub max_moves: Option<usize>,
    /// How much of a node's CPU and memory a move must leave free.
    pub headroom_percent: u32,
    /// The nodes that may lose or get pods; all if `None`.
    pub nodes: Option<NodeSelector>,
    /// The namespaces whose pods may move; all if empty.
    pub namespaces: Vec<String>,
    /// The schedulers whose pods take part; all if empty.
    pub schedulers: Vec<String>,
    pub moves_jobs: bool,
    /// A younger pod or node is left alone.
    pub least_age: Millis,
    /// The workloads that must not be disturbed for now.
    pub resting: BTreeSet<Workload>,
    /// The UIDs of the pending pods that have not taken the room that was made for them.
    pub passed_over: BTreeSet<String>,
    /// The UIDs of the pods that must stay because an earlier plan has moved them.
    pub moved: BTreeSet<String>,
    /// The UIDs of the pods that have only just been given a node, and so move at no cost.
    pub unstarted: BTreeSet<String>,
}

impl Limits {
    pub(crate) fn includes_scheduler_of(&self, pod: Pod) -> bool {
        self.schedulers.is_empty() || self.schedulers.iter().any(|name| name == pod.scheduler_name())
    }
}

/// What a pod has in common with its replacement: its controller, whose name stands for one template.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Workload {
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

impl Workload {
    pub(crate) fn of(pod: Pod) -> Option<Self> {
        let owner = pod.owner()?;
        Some(Self { namespace: pod.namespace().into(), kind: owner.kind().into(), name: owner.name().into() })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Each is valid once those before it are made. No pod comes twice.
    pub moves: Vec<Move>,
    /// Where pending pods go once the moves are made.
    pub placements: Vec<Placement>,
    /// The nodes that the moves empty.
    pub freed_nodes: Vec<String>,
    /// The other nodes that have pods, if the plan consolidates.
    pub kept_nodes: Vec<KeptNode>,
}

#[derive(Clone, Debug)]
pub struct Move {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub from: String,
    pub to: String,
    pub purpose: Purpose,
    /// Moves with the same gang are made together.
    pub gang: Option<String>,
    /// The pod is a Deployment's only replica, and its replacement can start while it runs.
    pub surges: bool,
    pub manifest: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// The name of the node.
    Empty(String),
    /// The UID of the pending pod, or of one member of the gang.
    MakeRoom(String),
}

#[derive(Clone, Debug)]
pub struct Placement {
    pub uid: String,
    pub node: String,
}

#[derive(Clone, Debug)]
pub struct KeptNode {
    pub name: String,
    /// Why the node is not emptied, in the same words for all nodes with that trouble.
    pub reason: String,
    /// The pod that the reason is about, as `namespace/name`.
    pub pod: Option<String>,
}
