//! A pod's affinity to nodes and to other pods.

use serde::Deserialize;

use super::selector::Selector;
use crate::metadata::StringMap;
use berth_abi::raw::detail::AffinityTermData;
use berth_abi::{AffinityKind, Operator, OwnedNodeSelectorTerm};

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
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
    node_selector_terms: Vec<OwnedNodeSelectorTerm>,
}

#[derive(Deserialize)]
struct PreferredNodeTerm {
    weight: i32,
    #[serde(default)]
    preference: OwnedNodeSelectorTerm,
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

impl PodTerm {
    fn into_data(self, kind: AffinityKind, weight: i32, namespace: &str, labels: &StringMap) -> AffinityTermData {
        let mut selector = self.label_selector;
        if let Some(selector) = &mut selector {
            // The API server merges these once, when it creates the pod.
            let match_keys = selector.unmerged_keys(self.match_label_keys, Operator::In);
            let mismatch_keys = selector.unmerged_keys(self.mismatch_label_keys, Operator::NotIn);
            selector.merge_label_keys(match_keys, Operator::In, labels);
            selector.merge_label_keys(mismatch_keys, Operator::NotIn, labels);
        }
        let is_own_namespace = self.namespaces.is_empty() && self.namespace_selector.is_none();
        AffinityTermData {
            topology_key: self.topology_key,
            namespaces: if is_own_namespace { vec![namespace.into()] } else { self.namespaces },
            namespace_selector: self.namespace_selector.map(Selector::into_data),
            selector: selector.map(Selector::into_data),
            weight,
            kind,
        }
    }
}

impl Affinity {
    pub fn take_required_node_terms(&mut self) -> Option<Vec<OwnedNodeSelectorTerm>> {
        self.node_affinity.required.take().map(|selector| selector.node_selector_terms)
    }

    pub fn take_preferred_node_terms(&mut self) -> Vec<OwnedNodeSelectorTerm> {
        let terms = self.node_affinity.preferred.drain(..);
        terms.map(|term| OwnedNodeSelectorTerm { weight: term.weight, ..term.preference }).collect()
    }

    pub fn into_pod_terms(self, namespace: &str, labels: &StringMap) -> Vec<AffinityTermData> {
        let mut terms = Vec::new();
        for (affinity, required, preferred) in [
            (self.pod_affinity, AffinityKind::RequiredAffinity, AffinityKind::PreferredAffinity),
            (self.pod_anti_affinity, AffinityKind::RequiredAntiAffinity, AffinityKind::PreferredAntiAffinity),
        ] {
            for term in affinity.required {
                terms.push(term.into_data(required, 0, namespace, labels));
            }
            for term in affinity.preferred {
                terms.push(term.pod_affinity_term.into_data(preferred, term.weight, namespace, labels));
            }
        }
        terms
    }
}
