//! Label selectors that outlive a call, and finding the pods that they select.

use berth_sdk::{Cluster, LabelSelector, Labels, Operator, SameLabelPods, Value};
use serde::Deserialize;

use crate::args::nullable;

#[derive(Deserialize)]
#[serde(remote = "Operator")]
enum OperatorName {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    pub key: String,
    #[serde(with = "OperatorName")]
    pub operator: Operator,
    #[serde(default, deserialize_with = "nullable")]
    pub values: Vec<String>,
}

impl Requirement {
    pub fn equals((key, value): (&str, &str)) -> Self {
        Self { key: key.into(), operator: Operator::In, values: vec![value.into()] }
    }

    /// Reads one of a document's `matchExpressions`.
    pub fn read(expression: Value) -> Option<Self> {
        let operator = serde::de::value::StrDeserializer::<serde::de::value::Error>::new;
        let operator = OperatorName::deserialize(operator(expression.get("operator").as_str()?)).ok()?;
        let mut values = Vec::from_iter(expression.get("values").items().filter_map(Value::as_str).map(String::from));
        // A repeated value would find its pods twice.
        values.sort_unstable();
        values.dedup();
        Some(Self { key: expression.get("key").as_str()?.into(), operator, values })
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(String::as_str)
    }
}

impl From<&berth_sdk::Requirement> for Requirement {
    fn from(other: &berth_sdk::Requirement) -> Self {
        Self { key: other.key().into(), operator: other.operator(), values: other.values().map(Into::into).collect() }
    }
}

/// Requirements that must all hold.
#[derive(Clone, Default)]
pub struct Selector(pub Vec<Requirement>);

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|each| each.operator.matches(labels.get(&each.key), each.values()))
    }

    /// Visits each group of pods, in any namespace, that it selects. Only a selector without an
    /// `In` requirement has to try every group.
    pub fn for_each_group<'a>(&self, cluster: Cluster<'a>, visit: impl FnMut(SameLabelPods<'a>)) {
        let is_selected = |group: &SameLabelPods| self.matches(group.labels());
        let indexed = self
            .0
            .iter()
            .filter(|each| each.operator == Operator::In)
            .map(|each| Vec::from_iter(each.values().map(|value| cluster.same_label_pods_with(&each.key, value))));
        match indexed.min_by_key(|lists| lists.iter().map(ExactSizeIterator::len).sum::<usize>()) {
            Some(lists) => lists.into_iter().flatten().filter(is_selected).for_each(visit),
            None => cluster.same_label_pods().filter(is_selected).for_each(visit),
        }
    }
}

impl From<&LabelSelector> for Selector {
    fn from(other: &LabelSelector) -> Self {
        Self(other.requirements().iter().map(Into::into).collect())
    }
}
