//! The rules for where a pod may go.

use super::accessors::{accessors, read_by_value};
use crate::byte_enum::byte_enum;
use crate::record::record;
use crate::selector::{LabelSelector, OwnedSelector, tolerates_value};
use crate::text::same;

read_by_value!(TaintEffect => TaintEffect, AffinityKind => AffinityKind);

byte_enum! {
    /// What a taint does to pods that do not tolerate it.
    TaintEffect { NoSchedule, PreferNoSchedule, NoExecute }
}

record! {
    /// A node's taint.
    #[derive(PartialEq)]
    pub struct Taint;

    #[cfg_attr(feature = "host", derive(serde::Deserialize))]
    pub struct TaintData {
        pub key: String,
        #[cfg_attr(feature = "host", serde(default))]
        pub value: String,
        pub effect: TaintEffect,
    }
}

accessors!(Taint {
    /// The key.
    key: &str,
    /// The value, which may be empty.
    value: &str,
    /// The effect.
    effect: TaintEffect,
});

record! {
    /// A pod's toleration.
    #[derive(PartialEq)]
    pub struct Toleration;

    pub struct TolerationData {
        pub key: String,
        pub value: String,
        pub effect: Option<TaintEffect>,
        pub any_value: bool,
    }
}

impl Toleration {
    /// Whether it tolerates a taint with this key, value and effect.
    #[inline]
    pub fn tolerates(&self, key: &str, value: &str, effect: TaintEffect) -> bool {
        self.effect.as_ref().is_none_or(|own| *own == effect)
            && (self.key.is_empty() || same(&self.key, key))
            && (self.any_value || tolerates_value(&self.value, value))
    }
}

byte_enum! {
    /// The list that an [`AffinityTerm`] comes from.
    AffinityKind { RequiredAffinity, RequiredAntiAffinity, PreferredAffinity, PreferredAntiAffinity }
}

record! {
    /// A term of inter-pod affinity or anti-affinity.
    #[derive(PartialEq)]
    pub struct AffinityTerm;

    pub struct AffinityTermData {
        pub topology_key: String,
        pub namespaces: Vec<String>,
        pub namespace_selector: Option<OwnedSelector>,
        pub selector: Option<OwnedSelector>,
        pub weight: i32,
        pub kind: AffinityKind,
    }
}

accessors!(AffinityTerm {
    /// The node label that defines a domain.
    topology_key: &str,
    /// The weight of a preferred term; 0 for a required one.
    weight: i32,
    /// The list that it comes from.
    kind: AffinityKind,
});

impl AffinityTerm {
    /// The namespaces named, or the pod's own when the term has neither names nor a selector.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.iter().map(|namespace| namespace.as_str())
    }

    /// Selects further namespaces.
    pub fn namespace_selector(&self) -> Option<&LabelSelector> {
        self.namespace_selector.as_ref()
    }

    /// Selects pods, with `matchLabelKeys` and `mismatchLabelKeys` merged in. `None` selects none.
    pub fn selector(&self) -> Option<&LabelSelector> {
        self.selector.as_ref()
    }
}

record! {
    /// A topology spread constraint.
    #[derive(PartialEq)]
    pub struct SpreadConstraint;

    pub struct SpreadConstraintData {
        pub topology_key: String,
        pub selector: Option<OwnedSelector>,
        pub max_skew: i32,
        pub min_domains: i32,
        pub is_required: bool,
        pub honors_node_affinity: bool,
        pub honors_taints: bool,
    }
}

accessors!(SpreadConstraint {
    /// The node label that defines a domain.
    topology_key: &str,
    /// `maxSkew`.
    max_skew: i32,
    /// `minDomains`, 1 when unset.
    min_domains: i32,
    /// Whether `whenUnsatisfiable` is `DoNotSchedule`.
    is_required: bool,
    /// Whether `nodeAffinityPolicy` is `Honor`.
    honors_node_affinity: bool,
    /// Whether `nodeTaintsPolicy` is `Honor`.
    honors_taints: bool,
});

impl SpreadConstraint {
    /// Selects pods, with `matchLabelKeys` merged in. `None` selects none.
    pub fn selector(&self) -> Option<&LabelSelector> {
        self.selector.as_ref()
    }
}
