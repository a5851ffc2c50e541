//! Reading a namespace's ElasticQuota.

use berth_sdk::{Cluster, Kind, Value};

use crate::amounts::{Amounts, DEVICE_PREFIX};

pub const ELASTIC_QUOTAS: Kind = Kind::new("scheduling.x-k8s.io/v1alpha1", "ElasticQuota", "elasticquotas");
/// How a ResourceQuota names the devices of a class.
const DEVICE_SUFFIX: &str = ".deviceclass.resource.k8s.io/devices";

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
    let mut amounts = Amounts::default();
    for (name, amount) in written.fields() {
        let amount = amount.as_quantity().filter(|amount| amount.millis() >= 0);
        let amount = amount.ok_or_else(|| format!("spec.{field}.{name} is not a quantity of 0 or more"))?;
        let name = name.strip_prefix("requests.").unwrap_or(name);
        match name.strip_suffix(DEVICE_SUFFIX) {
            Some(class) => amounts.add_one(&format!("{DEVICE_PREFIX}{class}"), amount.units()),
            None => amounts.add_one(name, if name == "cpu" { amount.millis() } else { amount.units() }),
        }
    }
    Ok(amounts)
}

impl ElasticQuota {
    /// `None` if the namespace has no quota. An error is a sentence for the namespace's pods.
    pub fn of(namespace: &str, cluster: Cluster) -> Option<Result<Self, String>> {
        let mut objects = cluster.objects(ELASTIC_QUOTAS).in_namespace(namespace);
        let object = objects.next()?;
        if objects.len() > 0 {
            return Some(Err(format!(
                "namespace {namespace} has {} ElasticQuotas, and may have one",
                objects.len() + 1
            )));
        }
        let title = format!("ElasticQuota {namespace}/{}", object.name());
        Some(
            Self::read(&title, object.document().get("spec"))
                .map_err(|problem| format!("{title} is invalid: {problem}")),
        )
    }

    fn read(title: &str, spec: Value) -> Result<Self, String> {
        let min = read_amounts(spec, "min")?;
        let max = read_amounts(spec, "max")?;
        if let Some((resource, _)) = max.iter().find(|(resource, most)| min.get(resource) > *most) {
            return Err(format!("spec.min.{resource} is above spec.max.{resource}"));
        }
        Ok(Self { title: title.into(), min, max })
    }

    /// Whether the request is for something that `min` promises, and stays within every such promise.
    pub fn guarantees(&self, used: &Amounts, request: &Amounts) -> bool {
        let mut promised =
            request.used().filter_map(|(resource, amount)| Some((resource, amount, self.min.named(resource)?)));
        promised.clone().next().is_some()
            && promised.all(|(resource, amount, min)| used.get(resource).saturating_add(amount) <= min)
    }
}
