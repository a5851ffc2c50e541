//! Finding a request's nodes in the cache.

use berth_abi::{Cluster, NodeId};
use berth_objects::NodeRecord;
use berth_scheduler::Scheduler;
use berth_snapshot::NodeKey;

use super::request::OfferedNodes;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct KnownNode {
    id: NodeId,
    /// The node's position in the request.
    position: usize,
}

/// A request's nodes, as found in the cache. An offer is valid only until the cache next changes.
pub struct Offer {
    /// Each node once, and in memory order, which is fastest to walk.
    known: Vec<KnownNode>,
    /// The positions of the nodes that the cache lacks.
    unknown: Vec<usize>,
}

impl Offer {
    pub fn find(nodes: &OfferedNodes, cluster: Cluster) -> Self {
        let mut offer = Self { known: Vec::with_capacity(nodes.names.len()), unknown: Vec::new() };
        for (position, name) in nodes.names.iter().enumerate() {
            match cluster.node(name) {
                Some(node) => offer.known.push(KnownNode { id: node.id(), position }),
                None => offer.unknown.push(position),
            }
        }
        offer.known.sort_unstable();
        offer.known.dedup_by_key(|node| node.id);
        offer
    }

    pub fn ids(&self) -> Vec<NodeId> {
        self.known.iter().map(|node| node.id).collect()
    }

    pub fn keys(&self, scheduler: &Scheduler) -> Vec<NodeKey> {
        self.known.iter().map(|node| scheduler.snapshot().node_key(node.id)).collect()
    }

    pub fn position_of(&self, id: NodeId) -> Option<usize> {
        let index = self.known.binary_search_by_key(&id, |node| node.id).ok()?;
        Some(self.known[index].position)
    }

    pub fn unknown(&self) -> &[usize] {
        &self.unknown
    }
}

/// Runs `call` with these nodes in the cache, and leaves the cache as it was.
pub fn with_unwatched_nodes<T>(
    scheduler: &mut Scheduler,
    nodes: &[NodeRecord],
    call: impl FnOnce(&mut Scheduler) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let mut added = Vec::new();
    let result = add_missing(scheduler, nodes, &mut added).and_then(|()| call(scheduler));
    for name in added {
        scheduler.remove_unwatched_node(name);
    }
    result
}

fn add_missing<'a>(scheduler: &mut Scheduler, nodes: &'a [NodeRecord], added: &mut Vec<&'a str>) -> anyhow::Result<()> {
    for node in nodes {
        // The watch may have reported the node since the request was parsed.
        if scheduler.cluster().node(node.name()).is_none() {
            scheduler.add_unwatched_node(node)?;
            added.push(node.name());
        }
    }
    Ok(())
}
