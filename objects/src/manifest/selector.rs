//! A label selector in a pod's spec.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::metadata::StringMap;
use berth_abi::{Operator, OwnedRequirement, OwnedSelector};

/// A selector is not checked: a running pod must be counted even if today's API server would refuse its selector.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    match_labels: StringMap,
    match_expressions: Vec<OwnedRequirement>,
}

impl Selector {
    /// Adds a requirement on the pod's own value of each key, as `matchLabelKeys` asks.
    pub fn merge_label_keys(&mut self, keys: Vec<String>, operator: Operator, labels: &StringMap) {
        for key in keys {
            if let Some(value) = labels.get(&key) {
                self.match_expressions.push(OwnedRequirement { key, operator, values: vec![value.clone()] });
            }
        }
    }

    /// The keys for which the selector has no expression with this operator.
    pub fn unmerged_keys(&self, mut keys: Vec<String>, operator: Operator) -> Vec<String> {
        if !keys.is_empty() {
            let expressions = self.match_expressions.iter().filter(|expression| expression.operator == operator);
            let merged = BTreeSet::from_iter(expressions.map(|expression| &expression.key));
            keys.retain(|key| !merged.contains(key));
        }
        keys
    }

    pub fn into_data(self) -> OwnedSelector {
        let equals = |(key, value)| OwnedRequirement { key, operator: Operator::In, values: vec![value] };
        OwnedSelector::new(self.match_labels.into_iter().map(equals).chain(self.match_expressions).collect())
    }
}
