//! A pod's topology spread constraints.

use serde::Deserialize;

use super::selector::Selector;
use crate::metadata::StringMap;
use berth_abi::Operator;
use berth_abi::raw::detail::SpreadConstraintData;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SpreadConstraint {
    max_skew: i32,
    topology_key: String,
    when_unsatisfiable: WhenUnsatisfiable,
    label_selector: Option<Selector>,
    min_domains: Option<i32>,
    node_affinity_policy: Option<Policy>,
    node_taints_policy: Option<Policy>,
    #[serde(default)]
    match_label_keys: Vec<String>,
}

#[derive(Deserialize, PartialEq)]
enum WhenUnsatisfiable {
    DoNotSchedule,
    ScheduleAnyway,
}

#[derive(Deserialize, PartialEq)]
enum Policy {
    Honor,
    Ignore,
}

impl SpreadConstraint {
    pub fn into_data(self, labels: &StringMap) -> SpreadConstraintData {
        let mut selector = self.label_selector;
        if let Some(selector) = &mut selector {
            selector.merge_label_keys(self.match_label_keys, Operator::In, labels);
        }
        SpreadConstraintData {
            topology_key: self.topology_key,
            selector: selector.map(Selector::into_data),
            max_skew: self.max_skew,
            min_domains: self.min_domains.unwrap_or(1),
            is_required: self.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule,
            honors_node_affinity: self.node_affinity_policy != Some(Policy::Ignore),
            honors_taints: self.node_taints_policy == Some(Policy::Honor),
        }
    }
}
