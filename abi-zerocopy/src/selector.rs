//! Labels, and the selectors that match them.

use rkyv::{Archive, Serialize};

#[derive(Archive, Serialize, Clone, Debug, PartialEq)]
#[rkyv(archived = Pair, derive(PartialEq))]
pub struct PairData {
    pub(crate) key: String,
    pub(crate) value: String,
}

#[derive(Archive, Serialize, Clone, Debug, Default, PartialEq)]
#[rkyv(archived = Labels, derive(PartialEq))]
/// Labels or annotations, sorted by key.
pub struct LabelsData {
    pub(crate) pairs: Vec<PairData>,
}

impl Labels {
    /// The value for `key`.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&str> {
        // Lengths tell most keys apart without touching their bytes.
        let found = self.pairs.iter().find(|pair| crate::text::same(&pair.key, key))?;
        Some(found.value.as_str())
    }

    /// Every key and value, in key order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.pairs.iter().map(|pair| (pair.key.as_str(), pair.value.as_str()))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }
}

/// Defines a one-byte enum that is its own archived form.
macro_rules! byte_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident),* $(,)? }) => {
        $(#[$meta])*
        #[derive(rkyv::Archive, rkyv::Serialize, rkyv::Portable, Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "host", derive(serde::Deserialize))]
        #[rkyv(as = Self)]
        #[repr(u8)]
        pub enum $name { $($(#[$variant_meta])* $variant),* }
    };
}
pub(crate) use byte_enum;

byte_enum! {
    /// How a [`Requirement`] compares a label. `Gt` and `Lt` occur in node selectors only.
    Operator { In, NotIn, Exists, DoesNotExist, Gt, Lt }
}

impl Operator {
    /// Whether a label with this value, or its absence, meets a requirement on `values`.
    pub fn matches<'v>(self, label: Option<&str>, mut values: impl Iterator<Item = &'v str>) -> bool {
        let number = |text: Option<&str>| text?.parse::<i64>().ok();
        match self {
            Self::In => values.any(|value| Some(value) == label),
            Self::NotIn => values.all(|value| Some(value) != label),
            Self::Exists => label.is_some(),
            Self::DoesNotExist => label.is_none(),
            Self::Gt => number(label).zip(number(values.next())).is_some_and(|(a, b)| a > b),
            Self::Lt => number(label).zip(number(values.next())).is_some_and(|(a, b)| a < b),
        }
    }
}

#[derive(Archive, Serialize, Clone, Debug, PartialEq)]
#[cfg_attr(feature = "host", derive(serde::Deserialize))]
#[rkyv(archived = Requirement, derive(PartialEq))]
/// One condition on one label.
pub struct RequirementData {
    pub(crate) key: String,
    pub(crate) operator: Operator,
    #[cfg_attr(feature = "host", serde(default))]
    pub(crate) values: Vec<String>,
}

impl Requirement {
    /// The label's key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The comparison.
    pub fn operator(&self) -> Operator {
        self.operator
    }

    /// The values compared with.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.values.iter().map(|value| value.as_str())
    }

    /// Whether `labels` meet it.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.operator.matches(labels.get(&self.key), self.values())
    }
}

#[derive(Archive, Serialize, Clone, Debug, Default, PartialEq)]
#[rkyv(archived = LabelSelector, derive(PartialEq))]
/// A label selector, with `matchLabels` turned into `In` requirements.
pub struct LabelSelectorData {
    pub(crate) requirements: Vec<RequirementData>,
}

impl LabelSelector {
    /// What must all hold. With none, everything matches.
    pub fn requirements(&self) -> &[Requirement] {
        &self.requirements
    }

    /// Whether `labels` meet every requirement.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.requirements.iter().all(|requirement| requirement.matches(labels))
    }
}

#[derive(Archive, Serialize, Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "host", derive(serde::Deserialize), serde(default, rename_all = "camelCase"))]
#[rkyv(archived = NodeSelectorTerm, derive(PartialEq))]
/// One term of a node affinity.
pub struct NodeSelectorTermData {
    pub(crate) match_expressions: Vec<RequirementData>,
    pub(crate) match_fields: Vec<RequirementData>,
    #[cfg_attr(feature = "host", serde(skip))]
    pub(crate) weight: i32,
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
