//! ImageLocality.

use std::cell::OnceCell;

use berth_sdk::{Cycle, Events, Node, Plugin, Status, plugin};

use crate::arithmetic::percent;

/// Fewer bytes than this score nothing.
const LEAST_BYTES: i64 = 23 << 20;
/// This many bytes for each container score full marks.
const MOST_BYTES_PER_CONTAINER: i64 = 1000 << 20;

/// Prefers the nodes that already have the pod's images.
#[derive(Default)]
pub struct ImageLocality;

/// The bytes of the pod's images on each node. An image counts in proportion to the share of nodes
/// that have it, so that pods do not pile up on the few nodes with a rare one.
#[derive(Clone)]
pub struct Held {
    most: i64,
    /// Of the images that every node has.
    everywhere: i64,
    /// Of the others; empty if there are none.
    by_node: Vec<i64>,
    /// The score of a node with none of the others.
    base_score: i64,
}

impl Held {
    fn new(cycle: &Cycle) -> Self {
        let (cluster, containers) = (cycle.cluster(), cycle.pod().containers());
        let most = MOST_BYTES_PER_CONTAINER * containers.len().max(1) as i64;
        let mut held = Self { most, everywhere: 0, by_node: Vec::new(), base_score: 0 };
        for name in containers.iter().map(|container| container.image()) {
            let is_tagged = name.rfind(':') > name.rfind('/');
            let image = if is_tagged { cluster.image(name) } else { cluster.image(&format!("{name}:latest")) };
            let Some(image) = image else { continue };
            let (holders, nodes) = (image.nodes().len(), cluster.nodes().len());
            let bytes = (image.size() as f64 * (holders as f64 / nodes as f64)) as i64;
            if holders == nodes {
                held.everywhere = held.everywhere.saturating_add(bytes);
                continue;
            }
            held.by_node.resize(cluster.node_indexes(), 0);
            for node in image.nodes() {
                if let Some(sum) = held.by_node.get_mut(node.index()) {
                    *sum = sum.saturating_add(bytes);
                }
            }
        }
        Self { base_score: held.score(0), ..held }
    }

    #[inline]
    fn score(&self, bytes: i64) -> i64 {
        let bytes = self.everywhere.saturating_add(bytes).max(LEAST_BYTES).min(self.most);
        percent(bytes - LEAST_BYTES, self.most - LEAST_BYTES)
    }
}

#[plugin(library)]
impl Plugin for ImageLocality {
    /// Filled on first use: as in kube-scheduler, there is no PreScore.
    type State = OnceCell<Held>;
    const EVENTS: Events = Events::empty();

    #[inline]
    fn score(&self, cycle: &Cycle, state: &Self::State, node: Node) -> Result<i64, Status> {
        let held = state.get_or_init(|| Held::new(cycle));
        Ok(held.by_node.get(node.index()).map_or(held.base_score, |bytes| held.score(*bytes)))
    }
}
