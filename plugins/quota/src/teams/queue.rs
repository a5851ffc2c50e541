//! Volcano's Queue.

use berth_sdk::{Kind, Object, Value};

use super::terms::{Terms, Written, first_above, read_amounts, unsupported};
use crate::amounts::Amounts;

pub const QUEUES: Kind = Kind::new("scheduling.volcano.sh/v1beta1", "Queue", "queues");
/// The parent of every queue that names none. It need not exist.
pub const ROOT: &str = "root";

/// `type` is only a label for people.
const FOLLOWED: [&str; 8] =
    ["deserved", "capability", "guarantee", "weight", "reclaimable", "parent", "priority", "type"];
/// The tree of another of Volcano's plugins.
const HIERARCHY: &str = "volcano.sh/hierarchy";

pub fn read(object: Object) -> Written {
    let name = object.name();
    let parent = object.document().path("spec.parent").as_str().filter(|parent| !parent.is_empty());
    Written {
        team: name.into(),
        title: format!("Queue {name}"),
        parent: (name != ROOT).then(|| parent.unwrap_or(ROOT).into()),
        terms: read_terms(object.document()),
    }
}

fn check_fields(object: Value) -> Result<(), String> {
    for (field, value) in object.get("spec").fields() {
        let is_empty = value.is_null() || (value.is_list() && value.items().len() == 0);
        let is_default = field == "dequeueStrategy" && value.as_str() == Some("traverse");
        if !FOLLOWED.contains(&field) && !is_empty && !is_default {
            return Err(unsupported(&format!("spec.{field}")));
        }
    }
    if !object.path("metadata.annotations").get(HIERARCHY).is_null() {
        return Err(unsupported(&format!("the annotation {HIERARCHY}; use spec.parent")));
    }
    Ok(())
}

/// `None` if the field is absent.
fn read_field<'a, T>(
    object: Value<'a>,
    path: &str,
    expected: &str,
    read: impl FnOnce(Value<'a>) -> Option<T>,
) -> Result<Option<T>, String> {
    let written = Some(object.path(path)).filter(|value| !value.is_null());
    written.map(|value| read(value).ok_or_else(|| format!("{path} is not {expected}"))).transpose()
}

fn read_terms(object: Value) -> Result<Terms, String> {
    check_fields(object)?;
    if object.path("spec.guarantee").fields().any(|(field, _)| field != "resource") {
        return Err("spec.guarantee must have its amounts under resource".into());
    }
    let guarantee = read_amounts(object, "spec.guarantee.resource")?;
    let mut min = read_amounts(object, "spec.deserved")?;
    min.raise(&guarantee);
    // Volcano takes a capability of 0 CPUs or no memory for no limit.
    let is_limit = |(resource, amount): &(&str, i64)| *amount > 0 || !["cpu", "memory"].contains(resource);
    let max: Amounts = read_amounts(object, "spec.capability")?.iter().filter(is_limit).collect();
    if let Some(resource) = first_above(&min, &max) {
        return Err(format!("its deserved or guaranteed {resource} is above spec.capability.{resource}"));
    }
    let count = |path| read_field(object, path, "a whole number of 0 or more", |it| it.as_i64().filter(|it| *it >= 0));
    read_field(object, "spec.parent", "a name", Value::as_str)?;
    Ok(Terms {
        min,
        max,
        guarantee,
        weight: count("spec.weight")?.unwrap_or(1).max(1),
        priority: count("spec.priority")?.unwrap_or(0),
        is_reclaimable: read_field(object, "spec.reclaimable", "true or false", Value::as_bool)?.unwrap_or(true),
        is_closed: matches!(object.path("status.state").as_str(), Some("Closed" | "Closing")),
    })
}
