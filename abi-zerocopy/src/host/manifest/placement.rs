//! A pod's rules about where it may go: affinity, spread and tolerations.

use serde::Deserialize;

use super::Strings;
use crate::detail::{AffinityTermData, SpreadConstraintData, TolerationData};
use crate::selector::{NodeSelectorTermData, OwnedRequirement, OwnedSelector};
use crate::{AffinityKind, Operator, TaintEffect};

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Affinity {
    node_affinity: NodeAffinity,
    pod_affinity: PodAffinity,
    pod_anti_affinity: PodAffinity,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<NodeSelector>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: Vec<PreferredNodeTerm>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeSelector {
    node_selector_terms: Vec<NodeSelectorTermData>,
}

#[derive(Deserialize)]
struct PreferredNodeTerm {
    weight: i32,
    #[serde(default)]
    preference: NodeSelectorTermData,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct PodAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Vec<PodTerm>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: Vec<PreferredPodTerm>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PreferredPodTerm {
    weight: i32,
    pod_affinity_term: PodTerm,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodTerm {
    topology_key: String,
    label_selector: Option<Selector>,
    namespace_selector: Option<Selector>,
    #[serde(default)]
    namespaces: Vec<String>,
    #[serde(default)]
    match_label_keys: Vec<String>,
    #[serde(default)]
    mismatch_label_keys: Vec<String>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    match_labels: Strings,
    match_expressions: Vec<OwnedRequirement>,
}

impl Selector {
    fn into_data(self) -> OwnedSelector {
        let equals = |(key, value)| OwnedRequirement { key, operator: Operator::In, values: vec![value] };
        OwnedSelector::new(self.match_labels.into_iter().map(equals).chain(self.match_expressions).collect())
    }

    fn merge(&mut self, keys: impl IntoIterator<Item = String>, operator: Operator, labels: &Strings) {
        for key in keys {
            if let Some(value) = labels.get(&key) {
                self.match_expressions.push(OwnedRequirement { key, operator, values: vec![value.clone()] });
            }
        }
    }
}

impl PodTerm {
    fn into_data(self, kind: AffinityKind, weight: i32, namespace: &str, labels: &Strings) -> AffinityTermData {
        let mut selector = self.label_selector;
        if let Some(selector) = &mut selector {
            for (mut keys, operator) in
                [(self.match_label_keys, Operator::In), (self.mismatch_label_keys, Operator::NotIn)]
            {
                // The API server merges these once, when it creates the pod.
                keys.retain(|key| {
                    !selector.match_expressions.iter().any(|it| it.key == *key && it.operator == operator)
                });
                selector.merge(keys, operator, labels);
            }
        }
        let own = self.namespaces.is_empty() && self.namespace_selector.is_none();
        AffinityTermData {
            topology_key: self.topology_key,
            namespaces: if own { vec![namespace.into()] } else { self.namespaces },
            namespace_selector: self.namespace_selector.map(Selector::into_data),
            selector: selector.map(Selector::into_data),
            weight,
            kind,
        }
    }
}

impl Affinity {
    pub fn take_required_node_terms(&mut self) -> Option<Vec<NodeSelectorTermData>> {
        self.node_affinity.required.take().map(|selector| selector.node_selector_terms)
    }

    pub fn take_preferred_node_terms(&mut self) -> Vec<NodeSelectorTermData> {
        let terms = self.node_affinity.preferred.drain(..);
        terms.map(|term| NodeSelectorTermData { weight: term.weight, ..term.preference }).collect()
    }

    pub fn into_pod_terms(self, namespace: &str, labels: &Strings) -> Vec<AffinityTermData> {
        let mut terms = Vec::new();
        for (affinity, required, preferred) in [
            (self.pod_affinity, AffinityKind::RequiredAffinity, AffinityKind::PreferredAffinity),
            (self.pod_anti_affinity, AffinityKind::RequiredAntiAffinity, AffinityKind::PreferredAntiAffinity),
        ] {
            terms.extend(affinity.required.into_iter().map(|term| term.into_data(required, 0, namespace, labels)));
            let weighted = affinity.preferred.into_iter();
            terms.extend(
                weighted.map(|term| term.pod_affinity_term.into_data(preferred, term.weight, namespace, labels)),
            );
        }
        terms
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Spread {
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

impl Spread {
    pub fn into_data(self, labels: &Strings) -> SpreadConstraintData {
        SpreadConstraintData {
            topology_key: self.topology_key,
            selector: self.label_selector.map(|mut selector| {
                selector.merge(self.match_label_keys, Operator::In, labels);
                selector.into_data()
            }),
            max_skew: self.max_skew,
            min_domains: self.min_domains.unwrap_or(1),
            is_required: self.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule,
            honors_node_affinity: self.node_affinity_policy != Some(Policy::Ignore),
            honors_taints: self.node_taints_policy == Some(Policy::Honor),
        }
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Toleration {
    key: String,
    value: String,
    operator: TolerationOperator,
    effect: TolerationEffect,
}

#[derive(Deserialize, Default, PartialEq)]
enum TolerationOperator {
    #[default]
    #[serde(alias = "")]
    Equal,
    Exists,
    /// Behind a feature gate in later Kubernetes; they tolerate nothing here.
    Lt,
    Gt,
}

#[derive(Deserialize, Default)]
enum TolerationEffect {
    #[default]
    #[serde(rename = "")]
    Any,
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl Toleration {
    pub fn into_data(self) -> Option<TolerationData> {
        let effect = match self.effect {
            TolerationEffect::Any => None,
            TolerationEffect::NoSchedule => Some(TaintEffect::NoSchedule),
            TolerationEffect::PreferNoSchedule => Some(TaintEffect::PreferNoSchedule),
            TolerationEffect::NoExecute => Some(TaintEffect::NoExecute),
        };
        let any_value = self.operator == TolerationOperator::Exists;
        let known = any_value || self.operator == TolerationOperator::Equal;
        known.then_some(TolerationData { key: self.key, value: self.value, effect, any_value })
    }
}
