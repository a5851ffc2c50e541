//! The ElasticQuota of scheduler-plugins, and Koordinator's, which is the same in an older API group.

use berth_sdk::{Kind, Object, Value};

use super::terms::{Terms, Written, first_above, read_amounts, unsupported};

pub const ELASTIC_QUOTAS: Kind = Kind::new("scheduling.x-k8s.io/v1alpha1", "ElasticQuota", "elasticquotas");
pub const KOORDINATOR_QUOTAS: Kind = Kind::new("scheduling.sigs.k8s.io/v1alpha1", "ElasticQuota", "elasticquotas");

const KOORDINATOR_PREFIX: &str = "quota.scheduling.koordinator.sh/";
/// Koordinator's marks that decide placement, each with the values that mean nothing.
const UNSUPPORTED: [(&str, &[&str]); 5] = [
    ("parent", &["", "koordinator-root-quota"]),
    ("is-parent", &["", "false"]),
    ("allow-lent-resource", &["", "true"]),
    ("namespaces", &["", "[]"]),
    ("tree-id", &[""]),
];

pub fn read(object: Object) -> Written {
    Written {
        team: object.namespace().into(),
        title: format!("ElasticQuota {}/{}", object.namespace(), object.name()),
        parent: None,
        terms: read_terms(object.document()),
    }
}

fn read_terms(object: Value) -> Result<Terms, String> {
    let marks = object.path("metadata.labels").fields().chain(object.path("metadata.annotations").fields());
    for (key, value) in marks {
        let harmless = UNSUPPORTED.iter().find(|(name, _)| key.strip_prefix(KOORDINATOR_PREFIX) == Some(name));
        if harmless.is_some_and(|(_, values)| !values.contains(&value.as_str().unwrap_or_default())) {
            return Err(unsupported(&format!("{key}; use Queues for that")));
        }
    }
    let min = read_amounts(object, "spec.min")?;
    let max = read_amounts(object, "spec.max")?;
    if let Some(resource) = first_above(&min, &max) {
        return Err(format!("spec.min.{resource} is above spec.max.{resource}"));
    }
    Ok(Terms { min, max, ..Terms::default() })
}
