//! One condition on one label.

use std::fmt;

use rkyv::{Archive, Serialize};

use super::labels::Labels;
use super::operator::Operator;
use super::syntax::{is_label_value, is_qualified_name};
use crate::document::Value;

/// A selector that Kubernetes cannot use. The message starts with the field at fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidSelector(pub(super) String);

impl fmt::Display for InvalidSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for InvalidSelector {}

/// One condition on one label. Unlike a [`Requirement`], it can be built, and kept between calls.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "host", derive(serde::Deserialize, serde::Serialize))]
#[rkyv(archived = Requirement, derive(PartialEq))]
pub struct OwnedRequirement {
    /// The label's key.
    pub key: String,
    /// The comparison.
    pub operator: Operator,
    /// The values compared with.
    #[cfg_attr(feature = "host", serde(default, skip_serializing_if = "Vec::is_empty"))]
    pub values: Vec<String>,
}

impl OwnedRequirement {
    /// The label must have this value.
    pub fn equals(key: &str, value: &str) -> Self {
        Self::one_of(key, [value])
    }

    /// The label must have one of these values.
    pub fn one_of<'v>(key: &str, values: impl IntoIterator<Item = &'v str>) -> Self {
        Self { key: key.into(), operator: Operator::In, values: values.into_iter().map(String::from).collect() }
    }

    /// Reads and [checks](Self::check) one of the `matchExpressions` of a label or node selector.
    pub fn read(expression: Value) -> Result<Self, InvalidSelector> {
        let name = text(expression.get("operator"));
        let Some(operator) = Operator::from_name(name) else {
            return Err(InvalidSelector(format!("operator: {name:?} is not an operator")));
        };
        let values = expression.get("values").items().map(|value| text(value).into()).collect();
        let requirement = Self { key: text(expression.get("key")).into(), operator, values };
        requirement.check()?;
        Ok(requirement)
    }

    /// Makes Kubernetes' checks: the syntax of the key and the values, and how many values the operator takes.
    pub fn check(&self) -> Result<(), InvalidSelector> {
        let Self { key, operator, values } = self;
        if !is_qualified_name(key) {
            return Err(InvalidSelector(format!(
                "key: {key:?} is not a valid name, such as `zone` or `example.com/zone`"
            )));
        }
        let wrong_values = |expected| Err(InvalidSelector(format!("values: {operator:?} takes {expected}")));
        match operator {
            Operator::In | Operator::NotIn if values.is_empty() => return wrong_values("at least one value"),
            Operator::Exists | Operator::DoesNotExist if !values.is_empty() => return wrong_values("no values"),
            Operator::Gt | Operator::Lt if !is_one_integer(values) => return wrong_values("one integer"),
            _ => {}
        }
        match values.iter().find(|value| !is_label_value(value)) {
            Some(value) => Err(InvalidSelector(format!("values: {value:?} is not a valid label value"))),
            None => Ok(()),
        }
    }

    /// Whether a label with this value, or its absence, meets the requirement.
    #[inline]
    pub fn allows(&self, label: Option<&str>) -> bool {
        self.operator.matches(label, self.values.iter().map(String::as_str))
    }
}

pub(super) fn text(value: Value<'_>) -> &str {
    value.as_str().unwrap_or_default()
}

fn is_one_integer(values: &[String]) -> bool {
    matches!(values, [value] if value.parse::<i64>().is_ok())
}

impl From<&Requirement> for OwnedRequirement {
    fn from(other: &Requirement) -> Self {
        Self { key: other.key().into(), operator: other.operator(), values: other.values().map(String::from).collect() }
    }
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

    /// Whether `labels` meet the requirement.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.allows(labels.get(&self.key))
    }

    /// Whether a label with this value, or its absence, meets the requirement.
    #[inline]
    pub fn allows(&self, label: Option<&str>) -> bool {
        self.operator.matches(label, self.values())
    }
}
