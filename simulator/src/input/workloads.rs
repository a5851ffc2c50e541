//! The pods that the controllers would create for a new Deployment, StatefulSet or Job.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::admission::Admission;
use super::json::{self, set};
use super::kinds::WORKLOADS;
use super::names::{Key, Names};
use super::object::Object;
use super::templates;

const MAX_PODS: u64 = 200_000;
/// Templates and admission both multiply what the files hold.
pub const MAX_CREATED_BYTES: usize = 2 << 30;

#[derive(Deserialize)]
struct Workload {
    spec: Spec,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", expecting = "a mapping")]
struct Spec {
    replicas: Option<u32>,
    paused: bool,
    ordinals: Ordinals,
    volume_claim_templates: Vec<Value>,
    parallelism: Option<u32>,
    completions: Option<u32>,
    suspend: bool,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "a mapping")]
struct Ordinals {
    start: u32,
}

impl Spec {
    fn pods(&self, kind: &str) -> u32 {
        match kind {
            _ if self.paused || self.suspend => 0,
            "Job" => self.parallelism.unwrap_or(1).min(self.completions.unwrap_or(u32::MAX)),
            _ => self.replicas.unwrap_or(1),
        }
    }
}

/// What is to become of each workload in the input.
pub struct Workloads(HashMap<Key, Plan>);

pub enum Plan {
    Expand(Expansion),
    Warn(&'static str),
}

pub struct Expansion {
    spec: Spec,
    pod_names: Vec<String>,
}

impl Workloads {
    pub fn new(objects: &[Object], names: &mut Names) -> Result<Self> {
        let with_pods = owners_of_pods(objects);
        let mut workloads: Vec<_> = objects.iter().filter(|object| is_workload(object)).collect();
        // A StatefulSet's pods have fixed names, so they are named first.
        workloads.sort_by_key(|workload| !workload.is("StatefulSet"));

        let mut plans = HashMap::new();
        let mut total = Total::default();
        for workload in workloads {
            let key = Key::of(workload);
            let has_pods = with_pods.contains(&key);
            if let Some(plan) = plan(workload, has_pods, names, &mut total).with_context(|| workload.origin())? {
                plans.insert(key, plan);
            }
        }
        Ok(Self(plans))
    }

    pub fn take_plan(&mut self, object: &Object) -> Option<Plan> {
        if is_workload(object) { self.0.remove(&Key::of(object)) } else { None }
    }
}

fn is_workload(object: &Object) -> bool {
    WORKLOADS.iter().any(|kind| object.is(kind))
}

/// The workloads that have pods in the files, directly or through a ReplicaSet or Job.
fn owners_of_pods(objects: &[Object]) -> HashSet<Key> {
    let mut owners = HashSet::new();
    for kind in ["Pod", "ReplicaSet", "Job"] {
        for object in objects.iter().filter(|object| object.is(kind)) {
            if kind == "Pod" || owners.contains(&Key::of(object)) {
                owners.extend(object.owners.iter().map(|owner| Key::new(&owner.kind, &object.namespace, &owner.name)));
            }
        }
    }
    owners
}

impl Expansion {
    /// Passes the workload and all that it creates to `emit`, each with the part of the object that it comes from.
    pub fn run(
        self,
        object: &Object,
        admission: &Admission,
        emit: &mut dyn FnMut(&str, Value) -> Result<()>,
        warn: &mut dyn FnMut(String),
    ) -> Result<()> {
        let mut workload = object.tree()?;
        set(&mut workload, &["metadata"], "uid", templates::uid(&object.title()));
        let mut template = templates::pod_template(&mut workload);
        emit("", workload.clone())?;
        let mut owners = templates::controller(&workload);
        if object.is("Deployment") {
            let replica_set = templates::replica_set(&workload, &template);
            owners = templates::controller(&replica_set);
            emit("", replica_set)?;
        }
        set(&mut template, &["metadata"], "ownerReferences", owners);
        admission.admit(&mut template, &mut |text| warn(format!("pod template: {text}"))).context("pod template")?;

        for (index, name) in (0u64..).zip(self.pod_names) {
            let mut pod = template.clone();
            set(&mut pod, &["metadata"], "name", name);
            if object.is("StatefulSet") {
                let ordinal = u64::from(self.spec.ordinals.start) + index;
                for claim in templates::identify(&mut pod, &workload, &self.spec.volume_claim_templates, ordinal)? {
                    emit(" (claim template)", claim)?;
                }
            } else if workload["spec"]["completionMode"] == "Indexed" {
                for map in ["labels", "annotations"] {
                    set(&mut pod, &["metadata", map], "batch.kubernetes.io/job-completion-index", index.to_string());
                }
            }
            emit(" (pod template)", pod)?;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Total {
    pods: u64,
    bytes: u64,
}

fn plan(object: &Object, has_pods: bool, names: &mut Names, total: &mut Total) -> Result<Option<Plan>> {
    let Object { kind, namespace, name, .. } = object;
    let tree = object.tree()?;
    if object.is_applied {
        let counts = ["replicas", "active", "desiredNumberScheduled"].map(|count| tree["status"][count].as_u64());
        let is_missed = !has_pods && object.owners.is_empty() && counts.iter().any(|count| *count > Some(0));
        let warning = "it is not expanded, because it has a metadata.uid, and none of its pods is in the files";
        return Ok(is_missed.then_some(Plan::Warn(warning)));
    }
    let is_expanded = ["Deployment", "StatefulSet", "Job"].contains(&&**kind);
    if !is_expanded {
        let warning = "its pods are left out: only Deployments, StatefulSets and Jobs are expanded";
        return Ok((!has_pods && tree["spec"]["replicas"] != 0).then_some(Plan::Warn(warning)));
    }
    if has_pods {
        return Ok(Some(Plan::Warn("it is not expanded, because pods of its own are in the files")));
    }
    ensure!(tree["spec"]["template"]["spec"].is_object(), "spec.template.spec: it is missing");
    let Workload { spec } = json::typed(&tree)?;

    let count = u64::from(spec.pods(kind));
    total.pods += count;
    ensure!(total.pods <= MAX_PODS, "its {count} pods take the workloads past {MAX_PODS} pods in all");
    total.bytes += count * object.json.len() as u64;
    ensure!(total.bytes <= MAX_CREATED_BYTES as u64, "its {count} pods take the workloads past 2 GiB in all");

    let mut pod_names = Vec::new();
    for index in 0..count {
        if kind == "StatefulSet" {
            let pod = format!("{name}-{}", u64::from(spec.ordinals.start) + index);
            let is_free = names.take("Pod", namespace, &pod);
            ensure!(is_free, "it would create Pod {namespace}/{pod}, which is already in the files");
            pod_names.push(pod);
        } else {
            pod_names.push(names.generate("Pod", namespace, &format!("{name}-")));
        }
    }
    Ok(Some(Plan::Expand(Expansion { spec, pod_names })))
}
