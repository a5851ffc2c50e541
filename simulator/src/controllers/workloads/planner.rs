//! A plan for each workload in the files, within the limits on what they may create.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use berth_objects::BuiltIn;
use serde_json::Value;

use super::family::{Family, families};
use super::operators::{self, Templates};
use super::plan::Plan;
use super::revision::{self, Revisions};
use super::situation::Situation;
use super::spec::Workload;
use super::{daemon_set, templates};
use crate::controllers::names::Names;
use crate::read::json;
use crate::read::key::Key;
use crate::read::object::{Object, Progress};
use crate::read::warnings::Warnings;

pub const MAX_PODS: usize = 200_000;
/// Templates and admission both multiply what the files hold.
pub const MAX_CREATED_BYTES: usize = 2 << 30;

pub struct Workloads {
    plans: HashMap<Key, Plan>,
    deleted_pods: HashSet<Key>,
    /// The pods that each new object of an operator has already.
    pods_of_operators: HashMap<Key, Vec<Value>>,
    templates: Templates,
}

struct Planner<'a> {
    objects: &'a [Object],
    names: &'a mut Names,
    warnings: &'a mut Warnings,
    /// Parsed for the first DaemonSet.
    nodes: Vec<Value>,
    pods: usize,
    bytes: usize,
}

impl Workloads {
    pub fn new(objects: &[Object], names: &mut Names, warnings: &mut Warnings) -> Result<Self> {
        let mut workloads: Vec<_> = objects.iter().filter(|object| object.is_workload()).collect();
        // A StatefulSet's pods have fixed names, so they are named first.
        workloads.sort_by_key(|workload| !workload.is(BuiltIn::StatefulSet));
        let of_operators = Vec::from_iter(objects.iter().filter(|object| object.operator().is_some()));
        let families = if workloads.is_empty() && of_operators.is_empty() { HashMap::new() } else { families(objects) };

        let mut planner = Planner { objects, names, warnings, nodes: Vec::new(), pods: 0, bytes: 0 };
        let mut this = Self {
            plans: HashMap::new(),
            deleted_pods: HashSet::new(),
            pods_of_operators: HashMap::new(),
            templates: Templates::new(),
        };
        let mut referred = HashSet::new();
        for object in of_operators {
            referred.extend(operators::reference_of(object)?);
            let pods = families.get(&object.key()).into_iter().flat_map(|family| &family.pods);
            let pods = pods.filter(|pod| pod.progress() != Progress::Ended && !object.is_applied());
            this.pods_of_operators.insert(object.key(), pods.map(|pod| pod.tree()).collect::<Result<_>>()?);
        }
        let no_family = Family::default();
        for workload in workloads {
            if referred.contains(&workload.key()) {
                this.templates.insert(workload.key(), workload.tree()?["spec"]["template"].take());
            }
            // A ReplicaSet's Deployment says how many pods there should be.
            if workload.owners().iter().any(|owner| owner.kind == "Deployment") {
                continue;
            }
            let family = families.get(&workload.key()).unwrap_or(&no_family);
            let plan = match planner.plan(workload, family) {
                // One user's workload in a cluster must not stop everybody's simulation.
                Err(error) if workload.is_applied() => {
                    planner.warnings.leave_out(
                        &workload.place().file,
                        &format!("{}: its missing pods are left out: {error:#}", workload.title()),
                    );
                    None
                }
                plan => plan.with_context(|| workload.origin())?,
            };
            let Some(plan) = plan else { continue };
            this.deleted_pods.extend(plan.deleted.iter().map(|name| Key::new("Pod", workload.namespace(), name)));
            if !plan.pods.is_empty() {
                this.plans.insert(workload.key(), plan);
            }
        }
        Ok(this)
    }

    pub fn take_plan(&mut self, object: &Object) -> Option<Plan> {
        if object.is_workload() { self.plans.remove(&object.key()) } else { None }
    }

    pub fn take_pods_of_operator(&mut self, object: &Object) -> Vec<Value> {
        self.pods_of_operators.remove(&object.key()).unwrap_or_default()
    }

    pub fn templates(&self) -> &Templates {
        &self.templates
    }

    pub fn deletes(&self, object: &Object) -> bool {
        !self.deleted_pods.is_empty() && object.is(BuiltIn::Pod) && self.deleted_pods.contains(&object.key())
    }
}

impl Planner<'_> {
    fn plan(&mut self, object: &Object, family: &Family) -> Result<Option<Plan>> {
        // A dump shows the runs of its CronJobs.
        if object.is(BuiltIn::CronJob) && (object.is_applied() || !family.active_pods().is_empty()) {
            return Ok(None);
        }
        let tree = templates::with_pod_template(object.tree()?);
        let workload: Workload = json::typed(&tree)?;
        let template = &tree["spec"]["template"];
        if !template["spec"].is_object() {
            let may_be_bare =
                object.is_applied() || object.is(BuiltIn::ReplicaSet) || object.is(BuiltIn::ReplicationController);
            let parent = if object.is(BuiltIn::CronJob) { "spec.jobTemplate." } else { "" };
            ensure!(may_be_bare, "{parent}spec.template.spec: it is missing");
            return Ok(None);
        }
        if object.is_applied() && family.pods.is_empty() && !self.may_expand_without_pods(object, &workload) {
            return Ok(None);
        }

        let is_rolled =
            matches!(object.built_in(), Some(BuiltIn::Deployment | BuiltIn::StatefulSet | BuiltIn::DaemonSet));
        let revisions = if is_rolled {
            revision::sort(object, template, family)?
        } else {
            Revisions { current: family.active_pods(), ..Revisions::default() }
        };
        let situation = Situation { object, workload: &workload, family, revisions };
        let wanted = match object.built_in() {
            Some(BuiltIn::DaemonSet) => return self.plan_daemon_set(&situation, template).map(Some),
            Some(BuiltIn::Job | BuiltIn::CronJob) => workload.pods_of_job(family.succeeded()),
            _ => workload.spec.replicas.unwrap_or(1) as usize,
        };
        self.count(object, wanted.saturating_sub(situation.revisions.current.len()))?;
        let plan = match object.built_in() {
            Some(BuiltIn::Job | BuiltIn::CronJob) => situation.plan_job(wanted, self.names)?,
            Some(BuiltIn::StatefulSet) => situation.plan_stateful_set(wanted, self.names)?,
            _ => situation.plan_replicas(wanted, self.names),
        };
        Ok(Some(plan))
    }

    /// For a workload from a cluster, none of whose pods is in the files. Only its status says whether it has any.
    fn may_expand_without_pods(&mut self, object: &Object, workload: &Workload) -> bool {
        let is_counted = workload.status.observed_generation.is_some();
        if workload.counted_pods() == 0 {
            return is_counted;
        }
        if object.owners().is_empty() {
            let warning = "its running pods are left out: it has a metadata.uid, and none of its pods is in the files";
            self.warnings.leave_out(&object.place().file, &format!("{}: {warning}", object.title()));
        }
        !object.is(BuiltIn::DaemonSet)
    }

    fn plan_daemon_set(&mut self, situation: &Situation, template: &Value) -> Result<Plan> {
        if self.nodes.is_empty() {
            for node in self.objects.iter().filter(|object| object.is(BuiltIn::Node)) {
                let mut tree = node.tree()?;
                json::set(&mut tree, &[], "status", Value::Null);
                self.nodes.push(tree);
            }
        }
        let mut pod = template.clone();
        daemon_set::tolerate_trouble(&mut pod);
        let plan = situation.plan_daemon_set(&pod, &self.nodes, self.names)?;
        self.count(situation.object, plan.pods.len())?;
        Ok(plan)
    }

    fn count(&mut self, workload: &Object, count: usize) -> Result<()> {
        let pods = self.pods + count;
        ensure!(pods <= MAX_PODS, "its {count} pods take the workloads past {MAX_PODS} pods in all");
        let bytes = self.bytes + count * workload.json().len();
        ensure!(bytes <= MAX_CREATED_BYTES, "its {count} pods take the workloads past 2 GiB in all");
        (self.pods, self.bytes) = (pods, bytes);
        Ok(())
    }
}
