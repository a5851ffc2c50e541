//! kube-scheduler's `NodeAffinityArgs`.

use berth_sdk::{Operator, OwnedNodeSelectorTerm, OwnedRequirement};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::args::nullable;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Args {
    pub added_affinity: Option<Affinity>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Affinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution", deserialize_with = "nullable")]
    pub preferred: Vec<Preference>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NodeSelector {
    #[serde(rename = "nodeSelectorTerms", deserialize_with = "terms")]
    pub terms: Vec<OwnedNodeSelectorTerm>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preference {
    pub weight: i32,
    #[serde(deserialize_with = "term")]
    pub preference: OwnedNodeSelectorTerm,
}

/// How a config writes a term. Unlike an object from the API server, a config may have no unknown field.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct TermArgs {
    #[serde(deserialize_with = "nullable")]
    match_expressions: Vec<RequirementArgs>,
    #[serde(deserialize_with = "nullable")]
    match_fields: Vec<RequirementArgs>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RequirementArgs {
    key: String,
    #[serde(deserialize_with = "operator")]
    operator: Operator,
    #[serde(default, deserialize_with = "nullable")]
    values: Vec<String>,
}

fn operator<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Operator, D::Error> {
    const NAMES: &[&str] = &["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"];
    let name = String::deserialize(deserializer)?;
    Operator::from_name(&name).ok_or_else(|| D::Error::unknown_variant(&name, NAMES))
}

impl From<RequirementArgs> for OwnedRequirement {
    fn from(args: RequirementArgs) -> Self {
        Self { key: args.key, operator: args.operator, values: args.values }
    }
}

impl From<TermArgs> for OwnedNodeSelectorTerm {
    fn from(args: TermArgs) -> Self {
        Self {
            match_expressions: args.match_expressions.into_iter().map(Into::into).collect(),
            match_fields: args.match_fields.into_iter().map(Into::into).collect(),
            weight: 0,
        }
    }
}

fn term<'de, D: Deserializer<'de>>(deserializer: D) -> Result<OwnedNodeSelectorTerm, D::Error> {
    TermArgs::deserialize(deserializer).map(Into::into)
}

fn terms<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<OwnedNodeSelectorTerm>, D::Error> {
    let terms: Vec<TermArgs> = nullable(deserializer)?;
    Ok(terms.into_iter().map(Into::into).collect())
}
