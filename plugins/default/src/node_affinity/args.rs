//! kube-scheduler's `NodeAffinityArgs`.

use berth_sdk::{Operator, OwnedRequirement};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::matcher::Term;
use crate::args::nullable;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Args {
    pub(super) added_affinity: Option<Affinity>,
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
    #[serde(rename = "nodeSelectorTerms", deserialize_with = "nullable")]
    pub terms: Vec<Term>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preference {
    pub weight: i32,
    pub preference: Term,
}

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

impl<'de> Deserialize<'de> for Term {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let args = TermArgs::deserialize(deserializer)?;
        Ok(Self::new(args.match_expressions, args.match_fields))
    }
}
