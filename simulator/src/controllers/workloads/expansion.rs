//! Making a workload's pods.

use anyhow::{Context, Result};
use berth_objects::BuiltIn;
use serde_json::Value;

use super::plan::PlannedPod;
use super::{daemon_set, templates};
use crate::controllers::admission::Admission;
use crate::read::json::{default, items, set};
use crate::read::object::Object;

pub struct PodMaker {
    workload: Value,
    /// A Deployment's ReplicaSet for this template. Other workloads have none.
    new_replica_set: Option<Value>,
    template: Value,
}

/// A pod, and the claims that are made for it first.
pub struct Made {
    pub claims: Vec<Value>,
    pub pod: Value,
}

impl PodMaker {
    /// `replica_set` names the ReplicaSet that a Deployment already has for its template.
    pub fn new(
        object: &Object,
        replica_set: Option<&str>,
        admission: &Admission,
        warn: &mut dyn FnMut(String),
    ) -> Result<Self> {
        let mut workload = templates::with_pod_template(object.tree()?);
        default(&mut workload, &["metadata"], "uid", templates::uid(&object.title()));
        let revision = replica_set.and_then(|name| name.rsplit_once('-')).map(|(_, revision)| revision);
        let mut template = templates::pod_template(&mut workload, revision);
        let mut owners = templates::controller(&workload);
        let mut new_replica_set = None;
        if object.is(BuiltIn::Deployment) {
            let replica_set = templates::replica_set(&workload, &template);
            owners = templates::controller(&replica_set);
            new_replica_set = Some(replica_set);
        }
        if object.is(BuiltIn::DaemonSet) {
            daemon_set::tolerate_trouble(&mut template);
        }
        set(&mut template, &["metadata"], "ownerReferences", owners);
        admission.admit(&mut template, &mut |text| warn(format!("pod template: {text}"))).context("pod template")?;
        Ok(Self { workload, new_replica_set, template })
    }

    /// Makes copies of a pod that has been admitted.
    pub fn of_pod(template: Value) -> Self {
        Self { workload: Value::Null, new_replica_set: None, template }
    }

    /// The workload with its selector completed, or null for a pod's copies.
    pub fn workload(&self) -> &Value {
        &self.workload
    }

    pub fn replica_set(&self) -> Option<&Value> {
        self.new_replica_set.as_ref()
    }

    /// Has the pods created when the workload was.
    pub fn date_pods(&mut self) {
        if let Some(time) = self.workload["metadata"].get("creationTimestamp") {
            set(&mut self.template, &["metadata"], "creationTimestamp", time.clone());
        }
    }

    pub fn make(&self, name: &str, index: u64) -> Result<Made> {
        let mut pod = self.template.clone();
        set(&mut pod, &["metadata"], "name", name);
        let spec = &self.workload["spec"];
        let mut claims = Vec::new();
        if self.workload["kind"] == "StatefulSet" {
            claims = templates::identify(&mut pod, &self.workload, items(&spec["volumeClaimTemplates"]), index)?;
        } else if spec["completionMode"] == "Indexed" {
            for map in ["labels", "annotations"] {
                set(&mut pod, &["metadata", map], "batch.kubernetes.io/job-completion-index", index.to_string());
            }
        }
        Ok(Made { claims, pod })
    }

    pub fn make_planned(&self, new: &PlannedPod) -> Result<Made> {
        let mut made = self.make(&new.name, new.index)?;
        if let Some(node) = &new.node {
            daemon_set::pin(&mut made.pod, node);
        }
        Ok(made)
    }
}
