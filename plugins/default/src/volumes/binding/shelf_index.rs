//! Which shelves select a node. Shelves are filed by label, so that a node meets few but its own.

use std::cell::OnceCell;

use berth_sdk::{Cluster, Node, Operator, OwnedRequirement, OwnedSelector};
use rustc_hash::FxHashMap;

use crate::volumes::node_selector::NodeSelector;

/// Lists of shelves' numbers.
#[derive(Clone, Default)]
pub struct ShelfIndex {
    selectors: Vec<NodeSelector>,
    /// By the key and value of one `In` requirement of each term.
    filed: FxHashMap<String, FxHashMap<String, Vec<usize>>>,
    unfiled: Vec<usize>,
    /// By node index, for the nodes that have been asked about.
    selecting: Vec<OnceCell<Vec<usize>>>,
    /// Of the nodes in `selecting`. `None` once a shelf has been added.
    node_generation: Option<u64>,
}

impl ShelfIndex {
    /// By the shelf's number.
    pub fn selectors(&self) -> &[NodeSelector] {
        &self.selectors
    }

    /// Gives the new shelf's number.
    pub fn add(&mut self, selector: &NodeSelector) -> usize {
        let shelf = self.selectors.len();
        self.selectors.push(selector.clone());
        for term in selector.terms() {
            self.file(term, shelf);
        }
        self.node_generation = None;
        shelf
    }

    fn filed_under(&self, requirement: &OwnedRequirement) -> usize {
        let Some(lists) = self.filed.get(&requirement.key) else { return 0 };
        requirement.values.iter().filter_map(|value| lists.get(value)).map(Vec::len).sum()
    }

    fn file(&mut self, term: &OwnedSelector, shelf: usize) {
        let indexable = term.requirements().iter().filter(|requirement| requirement.operator == Operator::In);
        // The emptiest list is likely a node's own, rather than its zone's.
        let Some(chosen) = indexable.min_by_key(|requirement| self.filed_under(requirement)) else {
            self.unfiled.push(shelf);
            return;
        };
        let lists = self.filed.entry(chosen.key.clone()).or_default();
        for value in &chosen.values {
            lists.entry(value.clone()).or_default().push(shelf);
        }
    }

    pub fn knows_nodes_of(&self, cluster: Cluster) -> bool {
        self.node_generation == Some(cluster.node_generation())
    }

    pub fn start_afresh(&mut self, cluster: Cluster) {
        self.selecting = vec![OnceCell::new(); cluster.node_indexes()];
        self.node_generation = Some(cluster.node_generation());
    }

    /// The index must [know the nodes](Self::knows_nodes_of).
    pub fn shelves_of(&self, node: Node) -> &[usize] {
        self.selecting.get(node.index()).map_or(&[], |shelves| shelves.get_or_init(|| self.find_shelves_of(node)))
    }

    fn find_shelves_of(&self, node: Node) -> Vec<usize> {
        let filed = self.filed.iter().filter_map(|(key, lists)| lists.get(node.label(key)?));
        let near = filed.chain([&self.unfiled]).flatten().copied();
        near.filter(|shelf| self.selectors[*shelf].selects(node)).collect()
    }
}
