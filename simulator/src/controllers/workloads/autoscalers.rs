//! The bounds that HorizontalPodAutoscalers put on replicas. A simulation has no load, so they do no more.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::read::json::{self, set};
use crate::read::key::Key;
use crate::read::object::Object;
use crate::read::wanted::is_autoscaler;
use crate::read::warnings::Warnings;

#[derive(Deserialize)]
struct Autoscaler {
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    scale_target_ref: Target,
    min_replicas: Option<u32>,
    max_replicas: u32,
}

#[derive(Deserialize)]
struct Target {
    kind: String,
    name: String,
}

pub fn bound_replicas(objects: &mut [Object], warnings: &mut Warnings) -> Result<()> {
    let mut by_target = HashMap::new();
    for object in objects.iter().filter(|object| is_autoscaler(object.api_version(), object.kind())) {
        let Autoscaler { spec } = json::typed(&object.tree()?).with_context(|| object.origin())?;
        let is_ordered = spec.min_replicas.unwrap_or(0) <= spec.max_replicas;
        ensure!(is_ordered, "{}: spec.minReplicas: it is above spec.maxReplicas", object.origin());
        let target = Key::new(&spec.scale_target_ref.kind, object.namespace(), &spec.scale_target_ref.name);
        by_target.insert(target, (spec, object.is_applied()));
    }
    if by_target.is_empty() {
        return Ok(());
    }
    for workload in objects.iter_mut().filter(|object| object.is_workload() || object.operator().is_some()) {
        let Some((spec, is_applied)) = by_target.get(&workload.key()) else { continue };
        let stated = workload.tree()?["spec"].get("replicas").map_or(Some(1), serde_json::Value::as_u64);
        // An autoscaler leaves alone a workload that has been scaled to nothing.
        let Some(stated) = stated.filter(|stated| *stated > 0 && !(*is_applied && workload.is_applied())) else {
            continue;
        };
        let replicas = stated.max(spec.min_replicas.unwrap_or(1).into()).min(spec.max_replicas.into());
        workload.edit(|tree| set(tree, &["spec"], "replicas", replicas))?;
        if replicas < spec.max_replicas.into() {
            let note =
                format!("it counts with {replicas} replicas, and its autoscaler may go up to {}", spec.max_replicas);
            warnings.leave_out(&workload.place().file, &format!("{}: {note}", workload.title()));
        }
    }
    Ok(())
}
