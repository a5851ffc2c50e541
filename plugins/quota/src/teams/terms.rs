//! What an ElasticQuota or a Queue says, in the words of both.

use berth_sdk::Value;

use crate::amounts::{Amounts, DEVICE_PREFIX};

/// How a ResourceQuota names the devices of a class.
const DEVICE_SUFFIX: &str = ".deviceclass.resource.k8s.io/devices";
/// In each list of amounts. Every team's pods may have to look through another team's quota.
const MAX_RESOURCES: usize = 256;

/// One object.
#[derive(PartialEq, Eq)]
pub struct Written {
    /// An ElasticQuota's namespace, or a Queue's name.
    pub team: String,
    /// Such as `ElasticQuota team-a/gpus`.
    pub title: String,
    pub parent: Option<String>,
    /// An error says what is wrong with the object.
    pub terms: Result<Terms, String>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Terms {
    pub min: Amounts,
    /// A resource that `max` does not name has no limit.
    pub max: Amounts,
    /// The part of `min` that no sibling may grow into.
    pub guarantee: Amounts,
    pub weight: i64,
    pub priority: i64,
    pub is_reclaimable: bool,
    pub is_closed: bool,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            min: Amounts::default(),
            max: Amounts::default(),
            guarantee: Amounts::default(),
            weight: 1,
            priority: 0,
            is_reclaimable: true,
            is_closed: false,
        }
    }
}

/// `path` leads from the object to the amounts.
pub fn read_amounts(object: Value, path: &str) -> Result<Amounts, String> {
    let written = object.path(path);
    let is_scalar = written.as_str().is_some() || written.as_f64().is_some() || written.as_bool().is_some();
    if is_scalar || written.items().len() > 0 {
        return Err(format!("{path} is not a mapping of resources"));
    }
    if written.fields().len() > MAX_RESOURCES {
        return Err(format!("{path} names more than {MAX_RESOURCES} resources"));
    }
    let mut amounts = Amounts::default();
    for (name, amount) in written.fields() {
        let amount = amount.as_quantity().filter(|amount| amount.millis() >= 0);
        let amount = amount.ok_or_else(|| format!("{path}.{name} is not a quantity of 0 or more"))?;
        let name = name.strip_prefix("requests.").unwrap_or(name);
        let resource = name.strip_suffix(DEVICE_SUFFIX).map_or(name.into(), |class| format!("{DEVICE_PREFIX}{class}"));
        let amount = if resource == "cpu" { amount.millis() } else { amount.units() };
        match amounts.named(&resource) {
            None => amounts.add_one(&resource, amount),
            Some(earlier) if earlier == amount => {}
            Some(_) => return Err(format!("{path} gives two amounts of {resource}, under two names")),
        }
    }
    Ok(amounts)
}

/// The first resource of which `min` promises more than `max` allows.
pub fn first_above<'m>(min: &Amounts, max: &'m Amounts) -> Option<&'m str> {
    max.iter().find(|(resource, most)| min.get(resource) > *most).map(|(resource, _)| resource)
}

/// For a field or mark that decides placement.
pub fn unsupported(what: &str) -> String {
    format!("Berth does not support {what}")
}
