//! The pods that the controllers would create for a new Deployment, StatefulSet or Job.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::admission::Admission;
use super::json::{self, default, default_all, set, text};
use super::kinds::WORKLOADS;
use super::object::{Names, Object};
use super::{MAX_CREATED_BYTES, defaults, volumes};

const MAX_PODS: u64 = 200_000;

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

/// What is to become of each workload in the input, by its kind, namespace and name.
pub struct Workloads(HashMap<[String; 3], Plan>);

enum Plan {
    Expand(Spec, Vec<String>),
    Warn(&'static str),
}

fn key(kind: &str, namespace: &str, name: &str) -> [String; 3] {
    [kind, namespace, name].map(String::from)
}

impl Workloads {
    pub fn new(objects: &[Object], names: &mut Names) -> Result<Self> {
        let mut with_pods = HashSet::new();
        for through in ["Pod", "ReplicaSet", "Job"] {
            for object in objects.iter().filter(|object| object.is(through)) {
                if through == "Pod" || with_pods.contains(&key(through, &object.namespace, &object.name)) {
                    with_pods.extend(object.owners.iter().map(|(kind, name)| key(kind, &object.namespace, name)));
                }
            }
        }
        let mut workloads: Vec<_> = objects.iter().filter(|it| WORKLOADS.iter().any(|kind| it.is(kind))).collect();
        // A StatefulSet's pods have fixed names, so they are named first.
        workloads.sort_by_key(|workload| !workload.is("StatefulSet"));

        let (mut plans, mut total) = (HashMap::new(), Total::default());
        for workload in workloads {
            let key = key(&workload.kind, &workload.namespace, &workload.name);
            let plan =
                plan(workload, with_pods.contains(&key), names, &mut total).with_context(|| workload.origin())?;
            plans.extend(plan.map(|plan| (key, plan)));
        }
        Ok(Self(plans))
    }

    /// If the object is a workload to expand, passes it and all that it creates to `emit`, each
    /// with the part of the object that it comes from, and returns true.
    pub fn expand(
        &mut self,
        object: &Object,
        admission: &Admission,
        emit: &mut dyn FnMut(&str, Value) -> Result<()>,
        warn: &mut dyn FnMut(String),
    ) -> Result<bool> {
        let plan = object.is(&object.kind).then(|| self.0.remove(&key(&object.kind, &object.namespace, &object.name)));
        let (spec, names) = match plan.flatten() {
            Some(Plan::Expand(spec, names)) => (spec, names),
            Some(Plan::Warn(warning)) => {
                warn(warning.into());
                return Ok(false);
            }
            None => return Ok(false),
        };
        let mut workload = object.tree()?;
        set(&mut workload, &["metadata"], "uid", format!("{:016x}", hash(&object.title())));
        let mut template = pod_template(&mut workload);
        emit("", workload.clone())?;
        let owner = if object.is("Deployment") { replica_set(&workload, &template) } else { workload.clone() };
        set(&mut template, &["metadata"], "ownerReferences", controller(&owner));
        if object.is("Deployment") {
            emit("", owner)?;
        }
        admission.admit(&mut template, &mut |text| warn(format!("pod template: {text}"))).context("pod template")?;

        for (index, name) in (0u64..).zip(names) {
            let mut pod = template.clone();
            set(&mut pod, &["metadata"], "name", &*name);
            if object.is("StatefulSet") {
                for claim in identify(&mut pod, &workload, &spec, index)? {
                    emit(" (claim template)", claim)?;
                }
            } else if workload["spec"]["completionMode"] == "Indexed" {
                for map in ["labels", "annotations"] {
                    set(&mut pod, &["metadata", map], "batch.kubernetes.io/job-completion-index", index.to_string());
                }
            }
            emit(" (pod template)", pod)?;
        }
        Ok(true)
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

    let pods = (0..count).map(|index| {
        if kind != "StatefulSet" {
            return Ok(names.generate("Pod", namespace, &format!("{name}-")));
        }
        let pod = format!("{name}-{}", u64::from(spec.ordinals.start) + index);
        ensure!(
            names.take("Pod", namespace, &pod),
            "it would create Pod {namespace}/{pod}, which is already in the files"
        );
        Ok(pod)
    });
    let pods = pods.collect::<Result<_>>()?;
    Ok(Some(Plan::Expand(spec, pods)))
}

/// What the workload's pods have in common. It also completes the workload's selector.
fn pod_template(workload: &mut Value) -> Value {
    let (metadata, template) = (&workload["metadata"], &workload["spec"]["template"]);
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": metadata["namespace"]}});
    for key in ["labels", "annotations"] {
        if let Some(map) = template["metadata"].get(key) {
            set(&mut pod, &["metadata"], key, map.clone());
        }
    }
    set(&mut pod, &[], "spec", template["spec"].clone());
    defaults::apply("Pod", &mut pod);

    let (name, revision) = (&metadata["name"], format!("{:010x}", hash(&template.to_string()) >> 24));
    let own_labels = json!({"matchLabels": pod["metadata"].get("labels").unwrap_or(&json!({}))});
    let (labels, selector) = match text(&workload["kind"]) {
        "Deployment" => (json!({"pod-template-hash": revision}), own_labels),
        "StatefulSet" => (json!({"controller-revision-hash": format!("{}-{revision}", text(name))}), own_labels),
        _ => {
            let uid = &metadata["uid"];
            let labels = json!({
                "batch.kubernetes.io/job-name": name, "job-name": name,
                "batch.kubernetes.io/controller-uid": uid, "controller-uid": uid,
            });
            (labels, json!({"matchLabels": {"batch.kubernetes.io/controller-uid": uid}}))
        }
    };
    default_all(&mut pod, &["metadata", "labels"], &labels);
    default(workload, &["spec"], "selector", selector);
    pod
}

/// Default spreading finds a pod's siblings through its ReplicaSet.
fn replica_set(deployment: &Value, pod: &Value) -> Value {
    let (metadata, labels) = (&deployment["metadata"], &pod["metadata"]["labels"]);
    let revision = text(&labels["pod-template-hash"]);
    let name = format!("{}-{revision}", text(&metadata["name"]));
    let mut replica_set = json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {
            "namespace": metadata["namespace"],
            "uid": format!("{:016x}", hash(&format!("{}{revision}", metadata["uid"]))),
            "name": name,
            "labels": labels,
            "ownerReferences": controller(deployment),
        },
        "spec": {
            "replicas": deployment["spec"].get("replicas").unwrap_or(&json!(1)),
            "selector": deployment["spec"]["selector"],
            "template": deployment["spec"]["template"],
        },
    });
    for path in [&["spec", "selector", "matchLabels"][..], &["spec", "template", "metadata", "labels"]] {
        set(&mut replica_set, path, "pod-template-hash", revision);
    }
    replica_set
}

/// Gives a StatefulSet's pod its identity and volumes, and returns the claims for them.
fn identify(pod: &mut Value, stateful_set: &Value, spec: &Spec, index: u64) -> Result<Vec<Value>> {
    let name = text(&pod["metadata"]["name"]).to_owned();
    let ordinal = u64::from(spec.ordinals.start) + index;
    set(pod, &["metadata", "labels"], "statefulset.kubernetes.io/pod-name", &*name);
    set(pod, &["metadata", "labels"], "apps.kubernetes.io/pod-index", ordinal.to_string());

    let claims = spec.volume_claim_templates.iter().enumerate().map(|(index, template)| {
        let field = || format!("spec.volumeClaimTemplates[{index}]");
        let volume =
            template["metadata"]["name"].as_str().context("metadata.name: it is missing").with_context(field)?;
        let claim_name = format!("{volume}-{name}");
        if let Some(volumes) = json::list(pod, &["spec"], "volumes") {
            volumes.retain(|other| other["name"] != volume);
            volumes.push(json!({"name": volume, "persistentVolumeClaim": {"claimName": claim_name}}));
        }
        let namespace = text(&stateful_set["metadata"]["namespace"]);
        let mut claim = volumes::claim(template, namespace, &claim_name).with_context(field)?;
        default_all(&mut claim, &["metadata", "labels"], &stateful_set["spec"]["selector"]["matchLabels"]);
        Ok(claim)
    });
    claims.collect()
}

fn controller(owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": true}])
}

/// FNV-1a: the same in every build, unlike the standard hasher.
fn hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
