//! Label selectors as `kubectl --selector` takes them.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use berth_abi::{Node, Operator, OwnedRequirement, OwnedSelector};

#[derive(Clone, Debug)]
pub struct NodeSelector {
    written: String,
    selector: OwnedSelector,
}

impl NodeSelector {
    pub fn matches(&self, node: Node) -> bool {
        self.selector.matches(node.labels())
    }

    /// Equal for selectors that differ only in spelling or order.
    pub fn canonical(&self) -> String {
        let spell = |requirement: &OwnedRequirement| {
            let values = BTreeSet::from_iter(requirement.values.iter().map(String::as_str));
            format!("{} {:?} {}", requirement.key, requirement.operator, Vec::from_iter(values).join(" "))
        };
        Vec::from_iter(BTreeSet::from_iter(self.selector.requirements().iter().map(spell))).join(",")
    }

    pub fn into_selector(self) -> OwnedSelector {
        self.selector
    }
}

impl fmt::Display for NodeSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl FromStr for NodeSelector {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let mut is_in_set = false;
        let parts = written.split(|character| {
            is_in_set = character == '(' || (is_in_set && character != ')');
            character == ',' && !is_in_set
        });
        let requirements: Result<_> = parts.map(|part| requirement(part.trim())).collect();
        let selector = OwnedSelector::new(requirements.map_err(|error| format!("{error:#}"))?);
        Ok(Self { written: written.into(), selector })
    }
}

fn requirement(part: &str) -> Result<OwnedRequirement> {
    let requirement = if let Some((before, values)) = part.split_once('(') {
        let values = values.strip_suffix(')').context("a ) is missing")?;
        let (key, operator) = match before.split_whitespace().collect::<Vec<_>>()[..] {
            [key, "in"] => (key, Operator::In),
            [key, "notin"] => (key, Operator::NotIn),
            _ => bail!("write KEY in (A,B) or KEY notin (A,B)"),
        };
        OwnedRequirement { key: key.into(), operator, values: values.split(',').map(|it| it.trim().into()).collect() }
    } else {
        let signs = [
            ("!=", Operator::NotIn),
            ("==", Operator::In),
            ("=", Operator::In),
            (">", Operator::Gt),
            ("<", Operator::Lt),
        ];
        let comparison = signs.into_iter().find_map(|(sign, operator)| {
            let (key, value) = part.split_once(sign)?;
            Some(OwnedRequirement { key: key.trim().into(), operator, values: vec![value.trim().into()] })
        });
        let operator = if part.starts_with('!') { Operator::DoesNotExist } else { Operator::Exists };
        let key = part.strip_prefix('!').unwrap_or(part).trim();
        comparison.unwrap_or(OwnedRequirement { key: key.into(), operator, values: Vec::new() })
    };
    requirement.check()?;
    Ok(requirement)
}
