//! The nodes on which pods may be placed.

use berth_abi::{Node, OwnedSelector};
use rustc_hash::FxHashSet;

pub(super) struct NodeSelection {
    selector: Option<OwnedSelector>,
    /// The indexes of the present nodes that the selector leaves out.
    left_out: FxHashSet<usize>,
}

impl NodeSelection {
    pub fn new(selector: Option<OwnedSelector>) -> Self {
        Self { selector, left_out: FxHashSet::default() }
    }

    /// The node is new, or may have other labels.
    pub fn update(&mut self, node: Node) {
        if self.selector.as_ref().is_some_and(|selector| !selector.matches(node.labels())) {
            self.left_out.insert(node.index());
        } else {
            self.left_out.remove(&node.index());
        }
    }

    pub fn remove(&mut self, node: Node) {
        self.left_out.remove(&node.index());
    }

    pub fn includes(&self, node: Node) -> bool {
        !self.left_out.contains(&node.index())
    }

    pub fn left_out(&self) -> usize {
        self.left_out.len()
    }
}
