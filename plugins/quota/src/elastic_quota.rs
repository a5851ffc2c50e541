//! Reading a namespace's ElasticQuota.

use berth_sdk::{Cluster, Kind, Object, Value};

use crate::amounts::{Amounts, DEVICE_PREFIX};
use crate::device_names::under_both_names;

pub const ELASTIC_QUOTAS: Kind = Kind::new("scheduling.x-k8s.io/v1alpha1", "ElasticQuota", "elasticquotas");
/// How a ResourceQuota names the devices of a class.
const DEVICE_SUFFIX: &str = ".deviceclass.resource.k8s.io/devices";
/// In each of `min` and `max`. Every team's pods may have to look through another team's quota.
const MAX_RESOURCES: usize = 256;

pub struct ElasticQuota {
    /// Such as `ElasticQuota team-a/gpus`.
    pub title: String,
    pub min: Amounts,
    /// A resource that `max` does not name has no limit.
    pub max: Amounts,
}

fn read_amounts(spec: Value, field: &str) -> Result<Amounts, String> {
    let written = spec.get(field);
    let is_scalar = written.as_str().is_some() || written.as_f64().is_some() || written.as_bool().is_some();
    if is_scalar || written.items().len() > 0 {
        return Err(format!("spec.{field} is not a mapping of resources"));
    }
    if written.fields().len() > MAX_RESOURCES {
        return Err(format!("spec.{field} names more than {MAX_RESOURCES} resources"));
    }
    let mut amounts = Amounts::default();
    for (name, amount) in written.fields() {
        let amount = amount.as_quantity().filter(|amount| amount.millis() >= 0);
        let amount = amount.ok_or_else(|| format!("spec.{field}.{name} is not a quantity of 0 or more"))?;
        let name = name.strip_prefix("requests.").unwrap_or(name);
        let resource = name.strip_suffix(DEVICE_SUFFIX).map_or(name.into(), |class| format!("{DEVICE_PREFIX}{class}"));
        let amount = if resource == "cpu" { amount.millis() } else { amount.units() };
        match amounts.named(&resource) {
            None => amounts.add_one(&resource, amount),
            Some(earlier) if earlier == amount => {}
            Some(_) => return Err(format!("spec.{field} gives two amounts of {resource}, under two names")),
        }
    }
    Ok(amounts)
}

impl ElasticQuota {
    /// An error is a sentence for the namespace's pods.
    pub fn read(object: Object) -> Result<Self, String> {
        let title = format!("ElasticQuota {}/{}", object.namespace(), object.name());
        Self::read_spec(&title, object.document().get("spec"))
            .map_err(|problem| format!("{title} is invalid: {problem}"))
    }

    fn read_spec(title: &str, spec: Value) -> Result<Self, String> {
        let min = read_amounts(spec, "min")?;
        let max = read_amounts(spec, "max")?;
        if let Some((resource, _)) = max.iter().find(|(resource, most)| min.get(resource) > *most) {
            return Err(format!("spec.min.{resource} is above spec.max.{resource}"));
        }
        Ok(Self { title: title.into(), min, max })
    }

    /// Whether `min` names any of what is requested.
    pub fn promises_any_of(&self, request: &Amounts) -> bool {
        request.used().any(|(resource, _)| self.min.named(resource).is_some())
    }

    /// The devices and extended resources in the request that `min` has under none of their names.
    pub fn unpromised(&self, request: &Amounts, cluster: Cluster) -> Amounts {
        let promised = under_both_names(self.min.iter().map(|(resource, _)| (resource, 1)).collect(), cluster);
        request.used().filter(|(resource, _)| resource.contains('/') && promised.get(resource) == 0).collect()
    }

    pub fn is_within_min(&self, used: &Amounts, request: &Amounts) -> bool {
        is_within(&self.min, used, request)
    }

    pub fn is_within_max(&self, used: &Amounts, request: &Amounts) -> bool {
        is_within(&self.max, used, request)
    }
}

/// Only what is requested counts, and only if `bound` names it.
fn is_within(bound: &Amounts, used: &Amounts, request: &Amounts) -> bool {
    let stays_within = |(resource, amount): (&str, i64)| {
        bound.named(resource).is_none_or(|bound| used.get(resource).saturating_add(amount) <= bound)
    };
    request.used().all(stays_within)
}
