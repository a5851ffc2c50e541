//! What a gang asks for, whichever API says so.

use std::collections::BTreeMap;

use berth_sdk::{Group, Quorum, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum DisruptionMode {
    All,
    Single,
}

/// A PodGroup, or what a gang's owner amounts to. Each error is the rest of a sentence that starts with the gang's name.
#[derive(Default)]
pub struct PodGroup<'a> {
    pub min_members: usize,
    /// What the API calls `min_members`, if it has a name for that.
    pub min_field: Option<&'static str>,
    /// The least number of members of each of Volcano's tasks.
    pub min_by_task: BTreeMap<&'a str, usize>,
    /// How many members have succeeded, if the gang's owner knows that better than its pods do.
    pub succeeded: Option<usize>,
    pub created_at: Option<i64>,
    pub timeout_seconds: Option<u64>,
    /// As written.
    pub min_resources: Option<Value<'a>>,
    /// The node label whose value all members must share.
    pub topology_key: Option<&'a str>,
    /// Only Kubernetes' PodGroup can say.
    pub disruption_mode: Option<DisruptionMode>,
    /// The owner has been edited, and knows of no member that it has lost.
    pub may_have_grown: bool,
}

pub fn created_at(object: Value) -> Option<i64> {
    let time: jiff::Timestamp = object.path("metadata.creationTimestamp").as_str()?.parse().ok()?;
    Some(time.as_millisecond())
}

/// A count of members, which is 1 if it is absent.
pub fn read_count(written: Value, field: &str) -> Result<usize, String> {
    check_count(if written.is_null() { Some(1) } else { written.as_i64() }, field)
}

pub fn check_count(number: Option<i64>, field: &str) -> Result<usize, String> {
    let count = number.and_then(|number| usize::try_from(number).ok()).filter(|count| *count <= Group::MAX_MEMBERS);
    count.ok_or_else(|| format!("is invalid: {field} must be a whole number from 0 to {}", Group::MAX_MEMBERS))
}

/// For a field or annotation that decides placement.
pub fn unsupported(what: &str) -> String {
    format!("has {what}, which Berth does not support")
}

impl PodGroup<'_> {
    /// In the units of a pod's requests.
    pub fn totals(&self) -> Result<Vec<(String, i64)>, String> {
        let Some(written) = self.min_resources else { return Ok(Vec::new()) };
        if written.is_list() || written.as_str().is_some() || written.as_f64().is_some() {
            return Err("is invalid: spec.minResources is not a mapping of resources".into());
        }
        let written = written.fields();
        if written.len() > Group::MAX_TOTALS {
            return Err(format!("is invalid: spec.minResources names more than {} resources", Group::MAX_TOTALS));
        }
        let amount_of = |(resource, amount): (&str, Value)| {
            let amount = amount
                .as_quantity()
                .filter(|amount| amount.millis() >= 0)
                .ok_or_else(|| format!("is invalid: spec.minResources.{resource} is not a quantity of 0 or more"))?;
            let resource = resource.strip_prefix("requests.").or(resource.strip_prefix("count/")).unwrap_or(resource);
            Ok((resource.into(), if resource == "cpu" { amount.millis() } else { amount.units() }))
        };
        // Operators write a ResourceQuota's names, and often one resource under two of them.
        let requests = written.filter(|(resource, _)| !resource.starts_with("limits."));
        let totals: BTreeMap<String, i64> = requests.map(amount_of).collect::<Result<_, String>>()?;
        Ok(totals.into_iter().collect())
    }

    /// What a preemptor must leave of the gang, unless it evicts all. `None` if members may be evicted one by one.
    pub fn quorum(&self, succeeded: impl FnOnce() -> usize) -> Option<Quorum<'static>> {
        let minimum = match self.disruption_mode {
            Some(DisruptionMode::All) => usize::MAX,
            None if self.min_members > 1 => self.min_members.saturating_sub(self.succeeded.unwrap_or_else(succeeded)),
            Some(DisruptionMode::Single) | None => return None,
        };
        (minimum > 1).then(|| Quorum::of_gang(minimum))
    }

    /// Why a gang with too few pods is not tried.
    pub fn too_few(&self) -> String {
        let least = self.min_members;
        match self.min_field {
            Some(field) => format!("has fewer than {field} ({least}) pods that can be scheduled"),
            None => format!("has fewer than its {least} pods that can be scheduled"),
        }
    }
}
