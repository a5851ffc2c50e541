//! Telling whether a pod was made from a workload's template as it is now.

use anyhow::Result;
use berth_abi::Quantity;
use serde_json::Value;

use super::family::{Family, families};
use crate::read::json::{items, text};
use crate::read::object::Object;

/// The API server has no default for these fields, so a template that lacks one has had it removed.
const PLACEMENT: [&str; 6] =
    ["nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "priorityClassName", "resourceClaims"];

/// A workload's active pods.
#[derive(Default)]
pub struct Revisions<'a> {
    pub current: Vec<&'a Object>,
    pub outdated: Vec<&'a Object>,
    /// The ReplicaSet that has the template, as far as the files show one.
    pub replica_set: Option<String>,
}

pub fn sort<'a>(workload: &Object, template: &Value, family: &Family<'a>) -> Result<Revisions<'a>> {
    let mut revisions = Revisions::default();
    let mut outdated_sets = Vec::new();
    for replica_set in &family.replica_sets {
        if is_same_template(template, &replica_set.tree()?["spec"]["template"]) {
            revisions.replica_set = Some(replica_set.name().to_owned());
        } else {
            outdated_sets.push(replica_set.name());
        }
    }
    // A dump that was taken during a rollout stays as it is.
    let is_as_dumped = workload.is_applied() && revisions.replica_set.is_some();
    let has_changed = workload.live_template().map(|live| !is_same_template(template, live));
    for pod in family.active_pods() {
        let owner = pod.owners().iter().find(|owner| owner.kind == "ReplicaSet").map(|owner| owner.name.as_str());
        let is_outdated = if is_as_dumped || (owner.is_some() && owner == revisions.replica_set.as_deref()) {
            false
        } else if owner.is_some_and(|owner| outdated_sets.contains(&owner)) {
            true
        } else if let Some(has_changed) = has_changed {
            has_changed
        } else {
            // Webhooks edit pods, so a dumped workload is trusted to have made its own.
            !workload.is_applied() && !is_within(template, &pod.tree()?)
        };
        if is_outdated {
            revisions.outdated.push(pod);
        } else {
            revisions.replica_set = revisions.replica_set.take().or(owner.map(String::from));
            revisions.current.push(pod);
        }
    }
    Ok(revisions)
}

/// `live` has the API server's defaults, which `written` may lack.
fn is_same_template(written: &Value, live: &Value) -> bool {
    let containers = items(&written["spec"]["containers"]);
    let keeps_resources = |live: &Value| {
        containers.iter().any(|it| it["name"] == live["name"] && is_within(&live["resources"], &it["resources"]))
    };
    is_within(written, live)
        && PLACEMENT.iter().all(|field| is_within(&live["spec"][field], &written["spec"][field]))
        && items(&live["spec"]["containers"]).iter().all(keeps_resources)
}

/// Whether `whole` says all that `part` says.
fn is_within(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(key, field)| is_within(field, &whole[key])),
        Value::Array(parts) => parts.iter().all(|part| items(whole).iter().any(|item| is_within(part, item))),
        // The API server leaves out what is empty.
        Value::Null => true,
        _ if whole.is_null() => *part == "" || *part == false || *part == 0,
        _ => part == whole || quantity(part).is_some_and(|part| Some(part) == quantity(whole)),
    }
}

fn quantity(value: &Value) -> Option<Quantity> {
    if value.is_number() { value.to_string().parse().ok() } else { text(value).parse().ok() }
}

/// The ReplicaSet among `cluster` that a Deployment has for its template.
pub fn replica_set_of(workload: &Object, cluster: &[Object]) -> Result<Option<String>> {
    let families = families(cluster);
    let Some(family) = families.get(&workload.key()) else { return Ok(None) };
    Ok(sort(workload, &workload.tree()?["spec"]["template"], family)?.replica_set)
}
