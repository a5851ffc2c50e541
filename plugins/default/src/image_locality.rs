//! ImageLocality.

use std::cell::{Cell, OnceCell};

use berth_sdk::{Cluster, Cycle, Events, Node, Plugin, Reuse, Signature, Status, plugin};

use crate::arithmetic::percent;

/// Fewer bytes than this score nothing.
const LEAST_BYTES: i64 = 23 << 20;
/// This many bytes for each container score full marks.
const MOST_BYTES_PER_CONTAINER: i64 = 1000 << 20;

/// From this Kubernetes version on, image volumes count too, though not as containers.
const COUNTS_VOLUMES_FROM: u32 = 36;

/// Making a table costs about as much as one search for each so many nodes, because a search misses the cache.
const NODES_PER_SEARCH: usize = 512;

/// Prefers the nodes that already have the pod's images.
#[derive(Default)]
pub struct ImageLocality;

/// An image that only some nodes have.
#[derive(Clone, Hash)]
struct RareImage {
    name: String,
    bytes: i64,
}

/// The bytes of the pod's images on each node. An image counts in proportion to the share of nodes
/// that have it, so that pods do not pile up on the few nodes with a rare one.
#[derive(Clone, Default)]
pub struct Held {
    most: i64,
    /// The sum for the images that every node has.
    everywhere: i64,
    rare: Vec<RareImage>,
    /// The score of a node with no rare image.
    base_score: i64,
    searches: Cell<usize>,
    /// Each node's sum for the rare images, once enough nodes have been asked about to pay for the table.
    by_node: OnceCell<Vec<i64>>,
}

impl Held {
    fn new(cycle: &Cycle) -> Self {
        let cluster = cycle.cluster();
        let containers = cycle.pod().containers();
        let mut held = Self { most: MOST_BYTES_PER_CONTAINER * containers.len().max(1) as i64, ..Self::default() };
        let volume_images = cycle.pod().volume_images().filter(|_| cluster.is_at_least(COUNTS_VOLUMES_FROM));
        for name in containers.iter().map(|container| container.image()).chain(volume_images) {
            let is_tagged = name.rfind(':') > name.rfind('/');
            let image = if is_tagged { cluster.image(name) } else { cluster.image(&format!("{name}:latest")) };
            let Some(image) = image else { continue };
            let share = image.nodes().len() as f64 / cluster.nodes().len() as f64;
            let bytes = (image.size() as f64 * share) as i64;
            if image.nodes().len() == cluster.nodes().len() {
                held.everywhere = held.everywhere.saturating_add(bytes);
            } else {
                held.rare.push(RareImage { name: image.name().into(), bytes });
            }
        }
        Self { base_score: held.score(0), ..held }
    }

    #[inline]
    fn score(&self, rare_bytes: i64) -> i64 {
        let bytes = self.everywhere.saturating_add(rare_bytes).max(LEAST_BYTES).min(self.most);
        percent(bytes - LEAST_BYTES, self.most - LEAST_BYTES)
    }

    #[inline(never)]
    fn search(&self, cluster: Cluster, node: Node) -> i64 {
        self.searches.set(self.searches.get() + 1);
        if self.searches.get() > cluster.node_indexes() / NODES_PER_SEARCH {
            self.by_node.get_or_init(|| self.make_table(cluster));
        }
        let is_on_node = |rare: &&RareImage| cluster.image(&rare.name).is_some_and(|image| image.is_on(node));
        self.rare.iter().filter(is_on_node).map(|rare| rare.bytes).fold(0, i64::saturating_add)
    }

    fn make_table(&self, cluster: Cluster) -> Vec<i64> {
        let mut by_node = vec![0_i64; cluster.node_indexes()];
        for rare in &self.rare {
            for node in cluster.image(&rare.name).iter().flat_map(|image| image.nodes()) {
                by_node[node.index()] = by_node[node.index()].saturating_add(rare.bytes);
            }
        }
        by_node
    }
}

#[plugin(library)]
impl Plugin for ImageLocality {
    /// Filled on first use: as in kube-scheduler, there is no PreScore.
    type State = OnceCell<Held>;
    const EVENTS: Events = Events::empty();
    const READS_POD_DOCUMENT: bool = false;

    fn sign(&self, cycle: &Cycle, state: &mut Self::State, signature: &mut Signature) -> Reuse {
        let held = state.get_or_init(|| Held::new(cycle));
        signature.add((held.most, held.everywhere, &held.rare));
        Reuse::PerNode
    }

    #[inline]
    fn score(&self, cycle: &Cycle, state: &Self::State, node: Node) -> Result<i64, Status> {
        let held = state.get_or_init(|| Held::new(cycle));
        if held.rare.is_empty() {
            return Ok(held.base_score);
        }
        let rare_bytes = match held.by_node.get() {
            Some(by_node) => by_node[node.index()],
            None => held.search(cycle.cluster(), node),
        };
        Ok(held.score(rare_bytes))
    }
}
