//! Kueue's topology annotations. Each error is the rest of a sentence that starts with the gang's name.

use berth_sdk::Pod;
use serde::Deserialize;

const PREFIX: &str = "kueue.x-k8s.io/podset-";
/// Kueue's own limit.
const MAX_LAYERS: usize = 3;

/// Every so many members must share a domain of this level.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layer {
    pub topology: String,
    pub size: usize,
}

/// What a member's annotations say, as written. Members that agree in all of it have one *role*.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Annotations<'a> {
    pub required: Option<&'a str>,
    pub preferred: Option<&'a str>,
    slice_level: Option<&'a str>,
    slice_size: Option<&'a str>,
    slice_layers: Option<&'a str>,
    /// Its group of pod sets, or else its pod set.
    set: Option<&'a str>,
}

impl<'a> Annotations<'a> {
    /// `None` if the member asks for nothing.
    pub fn of(member: Pod<'a>) -> Result<Option<Self>, String> {
        let mut found = Self::default();
        let mut group_name = None;
        for (key, value) in member.annotations().iter() {
            let field = match key.strip_prefix(PREFIX) {
                None | Some("unconstrained-topology") => continue,
                Some("required-topology") => &mut found.required,
                Some("preferred-topology") => &mut found.preferred,
                Some("slice-required-topology") => &mut found.slice_level,
                Some("slice-size") => &mut found.slice_size,
                Some("slice-required-topology-constraints") => &mut found.slice_layers,
                Some("group-name") => &mut group_name,
                Some(_) => return Err(format!("has a member with the annotation {key}, which Berth does not know")),
            };
            *field = Some(value);
        }
        let set = group_name.or(member.label("kueue.x-k8s.io/podset"));
        Ok((found != Self::default()).then_some(Self { set, ..found }))
    }

    /// Whether all the role's members are to share a domain.
    pub fn has_level(&self) -> bool {
        self.required.is_some() || self.preferred.is_some()
    }

    /// How the role is sliced, the widest layer first.
    pub fn layers(&self) -> Result<Vec<Layer>, String> {
        let invalid = |problem: &str| format!("has a member whose annotation {PREFIX}{problem}");
        match (self.slice_level, self.slice_size, self.slice_layers) {
            (None, None, None) => Ok(Vec::new()),
            (Some(level), Some(size), None) => {
                let size = size.trim().parse().ok().filter(|size| *size > 0);
                let size = size.ok_or_else(|| invalid("slice-size is not a whole number above 0"))?;
                Ok(vec![Layer { topology: level.into(), size }])
            }
            (None, None, Some(json)) => {
                parse_layers(json).map_err(|problem| invalid(&format!("slice-required-topology-constraints {problem}")))
            }
            (Some(_), None, None) => Err(invalid(&format!("slice-required-topology lacks {PREFIX}slice-size"))),
            (None, Some(_), None) => Err(invalid(&format!("slice-size lacks {PREFIX}slice-required-topology"))),
            (.., Some(_)) => Err(invalid("slice-required-topology-constraints comes with another slice annotation")),
        }
    }
}

fn parse_layers(json: &str) -> Result<Vec<Layer>, String> {
    let layers: Vec<Layer> = serde_json::from_str(json).map_err(|error| format!("is not valid: {error}"))?;
    if layers.is_empty() || layers.len() > MAX_LAYERS || layers.iter().any(|layer| layer.size == 0) {
        return Err(format!("must have 1 to {MAX_LAYERS} entries, each with a size above 0"));
    }
    if layers.windows(2).any(|pair| pair[0].size % pair[1].size != 0) {
        return Err("has a size that does not divide the one before it".into());
    }
    Ok(layers)
}
