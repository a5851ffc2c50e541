//! The terms of a pod's node affinity.

use super::requirement::{OwnedRequirement, Requirement};
use crate::record::record;

record! {
    /// One term of a node affinity.
    #[derive(PartialEq)]
    pub struct NodeSelectorTerm;

    #[derive(Default, PartialEq)]
    #[cfg_attr(feature = "host", derive(serde::Deserialize), serde(default, rename_all = "camelCase"))]
    pub struct NodeSelectorTermData {
        pub match_expressions: Vec<OwnedRequirement>,
        pub match_fields: Vec<OwnedRequirement>,
        #[cfg_attr(feature = "host", serde(skip))]
        pub weight: i32,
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
