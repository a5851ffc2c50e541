//! Taking a dump back to the time when its first finished pod was created, so that a replay can run its pods again.

use anyhow::Result;
use berth_objects::BuiltIn;
use berth_scheduler::Millis;
use jiff::Timestamp;
use serde_json::Value;

use crate::read::json::{self, has_finished, items, set, text};
use crate::read::object::Object;
use crate::read::warnings::Warnings;

/// How long a pod runs in a replay. It is taken off the pod before any plugin sees that.
pub const RUN_SECONDS: &str = "berth/run-seconds";
/// The status of these kinds says how their pods have fared.
const KINDS_WITH_OUTCOME: [&str; 3] = ["Job", "JobSet", "PodGroup"];

pub struct History {
    start: Timestamp,
}

fn time_in(value: &Value) -> Option<Timestamp> {
    text(value).parse().ok()
}

fn belongs_to_its_node(pod: &Value) -> bool {
    items(&pod["metadata"]["ownerReferences"])
        .iter()
        .any(|owner| owner["kind"] == "DaemonSet" || owner["kind"] == "Node")
}

/// From when the kubelet took the pod until its last container ended.
fn run_seconds(pod: &Value) -> Option<i64> {
    let status = &pod["status"];
    let containers = || ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|key| items(&status[key]));
    let times = |key| containers().filter_map(move |container| time_in(&container["state"]["terminated"][key]));
    // A container that never ran has the time 1970.
    let finish = times("finishedAt").max().filter(|time| time.as_second() > 0)?;
    let start =
        time_in(&status["startTime"]).or_else(|| times("startedAt").filter(|time| time.as_second() > 0).min())?;
    Some((finish.as_second() - start.as_second()).clamp(0, u32::MAX.into()))
}

fn created_at(pod: &Value) -> Option<Timestamp> {
    time_in(&pod["metadata"]["creationTimestamp"]).or_else(|| time_in(&pod["status"]["startTime"]))
}

impl History {
    /// `None` if no pod has run to its end.
    pub fn of(objects: &[Object], warnings: &mut Warnings) -> Result<Option<Self>> {
        let mut start = None;
        let mut timeless = Vec::new();
        for object in objects.iter().filter(|object| object.is(BuiltIn::Pod) && !object.progress().is_active()) {
            let pod = object.tree()?;
            if !has_finished(&pod) || belongs_to_its_node(&pod) {
                continue;
            }
            match created_at(&pod).filter(|_| run_seconds(&pod).is_some()) {
                Some(time) => start = Some(start.map_or(time, |start: Timestamp| start.min(time))),
                None => timeless.push(object),
            }
        }
        if let Some(first) = timeless.first() {
            let note = format!(
                "{} finished pods, such as {}, are left out: they do not say when they ran",
                timeless.len(),
                first.name()
            );
            warnings.leave_out(&first.place().file, &note);
        }
        Ok(start.map(|start| Self { start }))
    }

    pub fn start(&self) -> Millis {
        self.start.as_millisecond()
    }

    /// The object as it was when it was created. `None` if that makes no difference, or was before the start.
    pub fn rewind(&self, object: &Object) -> Result<Option<Value>> {
        if KINDS_WITH_OUTCOME.contains(&object.kind()) && object.is_applied() {
            let mut tree = object.tree()?;
            json::remove(&mut tree, "", "status");
            return Ok(Some(tree));
        }
        if !object.is(BuiltIn::Pod) {
            return Ok(None);
        }
        let mut pod = object.tree()?;
        let Some(created) = created_at(&pod).filter(|time| *time >= self.start && !belongs_to_its_node(&pod)) else {
            return Ok(None);
        };
        // The claims that a template gave a finished pod have been deleted, and are made again.
        let mut claims = None;
        if has_finished(&pod) {
            let Some(seconds) = run_seconds(&pod) else { return Ok(None) };
            set(&mut pod, &["metadata", "annotations"], RUN_SECONDS, seconds.to_string());
        } else if pod["spec"].get("nodeName").is_some() && pod["metadata"].get("deletionTimestamp").is_none() {
            claims = pod["status"].get("resourceClaimStatuses").cloned();
        } else {
            return Ok(None);
        }
        set(&mut pod, &["metadata"], "creationTimestamp", created.to_string());
        json::remove(&mut pod, "/metadata", "deletionTimestamp");
        json::remove(&mut pod, "/spec", "nodeName");
        json::remove(&mut pod, "", "status");
        set(&mut pod, &["status"], "phase", "Pending");
        if let Some(claims) = claims {
            set(&mut pod, &["status"], "resourceClaimStatuses", claims);
        }
        Ok(Some(pod))
    }
}
