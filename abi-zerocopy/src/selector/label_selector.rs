//! Label selectors: in place in the snapshot, or copied out of it.

use rkyv::{Archive, Serialize};

use super::labels::Labels;
use super::operator::Operator;
use super::requirement::{InvalidSelector, OwnedRequirement, Requirement, text};
use crate::document::Value;

/// A label selector, with `matchLabels` turned into `In` requirements. Unlike a [`LabelSelector`], it can be
/// read from any object, and kept between calls. The default is empty, and so matches everything.
#[derive(Archive, Serialize, Clone, Debug, Default, PartialEq, Eq, Hash)]
#[rkyv(archived = LabelSelector, derive(PartialEq))]
pub struct OwnedSelector {
    /// No requirement repeats a value, so an index finds each match once.
    requirements: Vec<OwnedRequirement>,
}

impl OwnedSelector {
    /// A selector that needs all of these to hold.
    pub fn new(mut requirements: Vec<OwnedRequirement>) -> Self {
        for requirement in &mut requirements {
            requirement.values.sort_unstable();
            requirement.values.dedup();
        }
        Self { requirements }
    }

    /// Reads a selector with `matchLabels` and `matchExpressions`, such as a PodDisruptionBudget's.
    ///
    /// `None` is a selector that is null or missing. In most of Kubernetes that selects nothing, while an
    /// [empty](Self::is_empty) one selects everything.
    pub fn read(selector: Value) -> Result<Option<Self>, InvalidSelector> {
        if selector.is_null() {
            return Ok(None);
        }
        let mut requirements = Vec::new();
        for (key, value) in selector.get("matchLabels").fields() {
            let requirement = OwnedRequirement::equals(key, text(value));
            requirement.check().map_err(|error| InvalidSelector(format!("matchLabels: {error}")))?;
            requirements.push(requirement);
        }
        for (at, expression) in selector.get("matchExpressions").items().enumerate() {
            let requirement = read_expression(expression);
            requirements.push(requirement.map_err(|error| InvalidSelector(format!("matchExpressions[{at}].{error}")))?);
        }
        Ok(Some(Self::new(requirements)))
    }

    /// What must all hold.
    pub fn requirements(&self) -> &[OwnedRequirement] {
        &self.requirements
    }

    /// The requirements, to build another selector from.
    pub fn into_requirements(self) -> Vec<OwnedRequirement> {
        self.requirements
    }

    /// Whether the selector has no requirements.
    pub fn is_empty(&self) -> bool {
        self.requirements.is_empty()
    }

    /// Whether `labels` meet every requirement.
    #[inline]
    pub fn matches(&self, labels: &Labels) -> bool {
        self.matches_by(|key| labels.get(key))
    }

    /// [`matches`](Self::matches), for labels held in another form: `label` gives the value for a key.
    #[inline]
    pub fn matches_by<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        self.requirements.iter().all(|requirement| requirement.allows(label(&requirement.key)))
    }
}

fn read_expression(expression: Value) -> Result<OwnedRequirement, InvalidSelector> {
    let requirement = OwnedRequirement::read(expression)?;
    if matches!(requirement.operator, Operator::Gt | Operator::Lt) {
        return Err(InvalidSelector(format!("operator: {:?} is for node selectors only", requirement.operator)));
    }
    Ok(requirement)
}

impl From<&LabelSelector> for OwnedSelector {
    fn from(other: &LabelSelector) -> Self {
        Self { requirements: other.requirements().iter().map(OwnedRequirement::from).collect() }
    }
}

impl LabelSelector {
    /// What must all hold. With none, everything matches.
    pub fn requirements(&self) -> &[Requirement] {
        &self.requirements
    }

    /// Whether `labels` meet every requirement.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.matches_by(|key| labels.get(key))
    }

    /// [`matches`](Self::matches), for labels held in another form: `label` gives the value for a key.
    #[inline]
    pub fn matches_by<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        self.requirements.iter().all(|requirement| requirement.allows(label(requirement.key())))
    }
}
