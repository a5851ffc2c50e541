//! The nodes that a storage object selects.

use berth_sdk::{Node, OwnedRequirement, OwnedSelector, Value};

use super::objects::text;

/// Label selectors, of which one must match a node. They are not node selector terms: storage is matched by labels
/// alone, and an empty selector here matches every node.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeSelector {
    terms: Vec<OwnedSelector>,
}

impl From<OwnedSelector> for NodeSelector {
    fn from(term: OwnedSelector) -> Self {
        Self { terms: vec![term] }
    }
}

/// `None` for a term that is empty or invalid, which matches no node. kube-scheduler shows a volume's
/// terms only labels, so `matchFields` always holds.
fn affinity_term(term: Value) -> Option<OwnedSelector> {
    let expressions = term.get("matchExpressions").items().map(OwnedRequirement::read);
    let requirements: Vec<_> = expressions.collect::<Result<_, _>>().ok()?;
    let is_empty = requirements.is_empty() && term.get("matchFields").at(0).is_null();
    (!is_empty).then(|| OwnedSelector::new(requirements))
}

fn topology_term(term: Value) -> OwnedSelector {
    let requirement = |expression: Value| {
        OwnedRequirement::one_of(text(expression.get("key")), expression.get("values").items().map(text))
    };
    OwnedSelector::new(term.get("matchLabelExpressions").items().map(requirement).collect())
}

impl NodeSelector {
    /// A volume's `nodeAffinity`.
    pub fn from_node_affinity(affinity: Value) -> Self {
        let required = affinity.get("required");
        if required.is_null() {
            return OwnedSelector::default().into();
        }
        Self { terms: required.get("nodeSelectorTerms").items().filter_map(affinity_term).collect() }
    }

    /// A StorageClass's `allowedTopologies`.
    pub fn from_topologies(topologies: Value) -> Self {
        if topologies.at(0).is_null() {
            return OwnedSelector::default().into();
        }
        Self { terms: topologies.items().map(topology_term).filter(|term| !term.is_empty()).collect() }
    }

    pub fn terms(&self) -> &[OwnedSelector] {
        &self.terms
    }

    /// The requirements of every term.
    pub fn requirements(&self) -> impl Iterator<Item = &OwnedRequirement> {
        self.terms.iter().flat_map(OwnedSelector::requirements)
    }

    /// Changes the requirements of each term in turn.
    pub fn edit_terms(&mut self, edit: impl Fn(&mut Vec<OwnedRequirement>)) {
        for term in &mut self.terms {
            let mut requirements = std::mem::take(term).into_requirements();
            edit(&mut requirements);
            *term = OwnedSelector::new(requirements);
        }
    }

    pub fn selects(&self, node: Node) -> bool {
        self.terms.iter().any(|term| term.matches(node.labels()))
    }
}
