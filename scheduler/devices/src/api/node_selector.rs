//! The nodes that can reach a device.

use berth_abi::{Node, OwnedRequirement};
use serde::{Deserialize, Serialize};

use super::common::nullable;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    #[serde(deserialize_with = "nullable")]
    node_selector_terms: Vec<Term>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    match_expressions: Vec<OwnedRequirement>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    match_fields: Vec<OwnedRequirement>,
}

impl Term {
    fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }

    fn selects(&self, node: Node) -> bool {
        !self.is_empty()
            && self.match_expressions.iter().all(|requirement| requirement.allows(node.label(&requirement.key)))
            && self.match_fields.iter().all(|requirement| requirement.allows(Some(node.name())))
    }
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
        let term = Term { match_fields: vec![OwnedRequirement::equals("metadata.name", name)], ..Term::default() };
        Self { node_selector_terms: vec![term] }
    }

    /// The nodes that all of them select; `None` for every node. A slice's selector has one term.
    pub fn of_all<'a>(selectors: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let mut all = Term::default();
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
        self.node_selector_terms.iter().any(|term| term.selects(node))
    }
}
