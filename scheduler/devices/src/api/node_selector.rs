//! The nodes that can reach a device.

use berth_abi::{Node, OwnedNodeSelectorTerm, OwnedRequirement};
use serde::{Deserialize, Serialize};

use super::common::nullable;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    #[serde(deserialize_with = "nullable")]
    node_selector_terms: Vec<OwnedNodeSelectorTerm>,
}

fn add_missing(all: &mut Vec<OwnedRequirement>, more: &[OwnedRequirement]) {
    let covers =
        |one: &OwnedRequirement, other: &OwnedRequirement| other.values.iter().all(|it| one.values.contains(it));
    for new in more {
        let is_same = |old: &OwnedRequirement| {
            old.key == new.key && old.operator == new.operator && covers(old, new) && covers(new, old)
        };
        if !all.iter().any(is_same) {
            all.push(new.clone());
        }
    }
}

impl NodeSelector {
    pub fn of_node(name: &str) -> Self {
        Self { node_selector_terms: vec![OwnedNodeSelectorTerm::of_node(name)] }
    }

    /// The nodes that all the `selectors` select; `None` for every node. A slice's selector has one term.
    pub fn of_all<'a>(selectors: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let mut all = OwnedNodeSelectorTerm::default();
        for term in selectors.flat_map(|selector| &selector.node_selector_terms) {
            add_missing(&mut all.match_expressions, &term.match_expressions);
            add_missing(&mut all.match_fields, &term.match_fields);
        }
        (!all.is_empty()).then(|| Self { node_selector_terms: vec![all] })
    }

    pub fn terms(&self) -> usize {
        self.node_selector_terms.len()
    }

    pub fn selects(&self, node: Node) -> bool {
        self.node_selector_terms.iter().any(|term| term.matches_by(node.name(), |key| node.label(key)))
    }
}
