//! The terms with which pods, devices and configs select nodes.

use rkyv::{Archive, Serialize};

use super::operator::Operator;
use super::requirement::{InvalidSelector, OwnedRequirement, Requirement};

/// One term of a node selector. Unlike a [`NodeSelectorTerm`], it can be built, and kept between calls.
#[derive(Archive, Serialize, Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "host", derive(serde::Deserialize, serde::Serialize), serde(default, rename_all = "camelCase"))]
#[rkyv(archived = NodeSelectorTerm, derive(PartialEq))]
pub struct OwnedNodeSelectorTerm {
    /// Requirements on the node's labels.
    #[cfg_attr(feature = "host", serde(skip_serializing_if = "Vec::is_empty"))]
    pub match_expressions: Vec<OwnedRequirement>,
    /// Requirements on the node's fields, of which only [`NAME_FIELD`](Self::NAME_FIELD) exists.
    #[cfg_attr(feature = "host", serde(skip_serializing_if = "Vec::is_empty"))]
    pub match_fields: Vec<OwnedRequirement>,
    /// The weight of a preferred term; 0 for a required one.
    #[cfg_attr(feature = "host", serde(skip))]
    pub weight: i32,
}

impl OwnedNodeSelectorTerm {
    /// The one field of a node that a term can test. Every other field reads as empty.
    pub const NAME_FIELD: &str = "metadata.name";

    /// A term that matches only the node with this name.
    pub fn of_node(name: &str) -> Self {
        Self { match_fields: vec![OwnedRequirement::equals(Self::NAME_FIELD, name)], ..Self::default() }
    }

    /// Whether the term has no requirements. Such a term matches no node.
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }

    /// Makes Kubernetes' checks of each requirement.
    pub fn check(&self) -> Result<(), InvalidSelector> {
        for (at, requirement) in self.match_expressions.iter().enumerate() {
            requirement.check().map_err(|error| InvalidSelector(format!("matchExpressions[{at}].{error}")))?;
        }
        for (at, field) in self.match_fields.iter().enumerate() {
            if !matches!(field.operator, Operator::In | Operator::NotIn) || field.values.len() != 1 {
                return Err(InvalidSelector(format!("matchFields[{at}]: a field takes In or NotIn, with one value")));
            }
        }
        Ok(())
    }

    /// Whether the term matches the node with this name. `label` gives the value of the node's label for a key.
    #[inline]
    pub fn matches_by<'l>(&self, name: &str, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        let field = |key: &str| if key == Self::NAME_FIELD { name } else { "" };
        !self.is_empty()
            && self.match_expressions.iter().all(|requirement| requirement.allows(label(&requirement.key)))
            && self.match_fields.iter().all(|requirement| requirement.allows(Some(field(&requirement.key))))
    }
}

impl From<&NodeSelectorTerm> for OwnedNodeSelectorTerm {
    fn from(term: &NodeSelectorTerm) -> Self {
        Self {
            match_expressions: term.match_expressions().iter().map(OwnedRequirement::from).collect(),
            match_fields: term.match_fields().iter().map(OwnedRequirement::from).collect(),
            weight: term.weight(),
        }
    }
}

impl NodeSelectorTerm {
    /// Requirements on the node's labels.
    pub fn match_expressions(&self) -> &[Requirement] {
        &self.match_expressions
    }

    /// Requirements on the node's fields, of which only `metadata.name` exists.
    pub fn match_fields(&self) -> &[Requirement] {
        &self.match_fields
    }

    /// The weight of a preferred term; 0 for a required one.
    pub fn weight(&self) -> i32 {
        self.weight.into()
    }
}

#[cfg(test)]
mod tests {
    use super::{OwnedNodeSelectorTerm, OwnedRequirement};

    #[test]
    fn a_term_needs_its_labels_and_its_name_and_an_empty_term_matches_nothing() {
        let mut term = OwnedNodeSelectorTerm::of_node("n1");
        term.match_expressions.push(OwnedRequirement::equals("zone", "a"));
        assert!(term.matches_by("n1", |_| Some("a")));
        assert!(!term.matches_by("n2", |_| Some("a")));
        assert!(!term.matches_by("n1", |_| None));
        assert!(!OwnedNodeSelectorTerm::default().matches_by("n1", |_| Some("a")));
    }
}
