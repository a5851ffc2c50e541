//! Volcano's PodGroup.

use std::collections::BTreeMap;

use berth_sdk::{Cluster, Kind, Pod, Value};

use crate::members::Members;
use crate::pod_group::{PodGroup, created_at, read_count, unsupported};

pub const VOLCANO: Kind = Kind::new("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups");
pub const PRIORITY_CLASSES: Kind = Kind::new("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses");

/// The `quota` plugin follows `queue`.
const FOLLOWED: [&str; 5] = ["minMember", "minTaskMember", "minResources", "priorityClassName", "queue"];
const TASK_TOPOLOGY: &str = "volcano.sh/task-topology-";
const TASK: &str = "volcano.sh/task-spec";

fn check_fields(object: Value) -> Result<(), String> {
    for (field, value) in object.get("spec").fields() {
        let is_empty = value.is_null() || (value.is_list() && value.items().len() == 0);
        let is_preference = field == "networkTopology" && value.get("mode").as_str() == Some("soft");
        if !FOLLOWED.contains(&field) && !is_empty && !is_preference {
            return Err(unsupported(&format!("spec.{field}")));
        }
    }
    let mut annotations = object.path("metadata.annotations").fields();
    match annotations.find(|(key, _)| key.starts_with(TASK_TOPOLOGY)) {
        Some((key, _)) => Err(unsupported(&format!("the annotation {key}"))),
        None => Ok(()),
    }
}

pub fn read(object: Value<'_>) -> Result<PodGroup<'_>, String> {
    check_fields(object)?;
    let spec = object.get("spec");
    let min_members = read_count(spec.get("minMember"), "spec.minMember")?;
    let mut min_by_task = BTreeMap::new();
    for (task, count) in spec.get("minTaskMember").fields() {
        min_by_task.insert(task, read_count(count, &format!("spec.minTaskMember.{task}"))?);
    }
    // Volcano too passes over minimums that the gang's own cannot cover.
    if min_by_task.values().sum::<usize>() > min_members {
        min_by_task.clear();
    }
    Ok(PodGroup {
        min_members,
        min_field: Some("minMember"),
        min_by_task,
        created_at: created_at(object),
        min_resources: Some(spec.get("minResources")),
        ..PodGroup::default()
    })
}

/// Volcano ranks a gang by its PodGroup's class, and Berth by its pods' priority, so the two must agree.
pub fn read_for<'a>(object: Value<'a>, member: Pod, cluster: Cluster) -> Result<PodGroup<'a>, String> {
    let Some(name) = object.path("spec.priorityClassName").as_str().filter(|name| !name.is_empty()) else {
        return read(object);
    };
    // As in Volcano, a class that does not exist says nothing.
    let class = cluster.objects(PRIORITY_CLASSES).get("", name);
    let priority = class.and_then(|class| class.document().get("value").as_i64());
    if priority.is_some_and(|priority| priority != i64::from(member.priority())) {
        return Err(format!("has spec.priorityClassName {name}, which its pods lack; give them that class too"));
    }
    read(object)
}

/// For a gang that has yet to start: keeps the pending members that make up each task's minimum, and enough others for
/// the `missing` ones. All that are kept must then be placed. The first pending member stays the first.
pub fn choose_by_task(members: &mut Members, pod_group: &PodGroup, missing: usize) -> Result<(), String> {
    let mut lacking = pod_group.min_by_task.clone();
    let mut makes_up_minimum = |member: &Pod| {
        let count = member.annotations().get(TASK).and_then(|task| lacking.get_mut(task));
        count.filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    };
    let is_needed = Vec::from_iter(members.pending.iter().map(&mut makes_up_minimum));
    if let Some((task, _)) = lacking.iter().find(|(_, count)| **count > 0) {
        let least = pod_group.min_by_task[task];
        return Err(format!("has fewer than minTaskMember ({least}) pods of the task {task} that can be scheduled"));
    }

    let mut others_left = missing.saturating_sub(is_needed.iter().filter(|is_needed| **is_needed).count());
    let mut chosen = Vec::new();
    for (member, is_needed) in members.pending.iter().zip(is_needed) {
        if is_needed || others_left > 0 || chosen.is_empty() {
            chosen.push(*member);
            others_left = others_left.saturating_sub((!is_needed).into());
        }
    }
    members.pending = chosen;
    Ok(())
}
