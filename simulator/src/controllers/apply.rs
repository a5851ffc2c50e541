//! Does to new objects what the API server and the controllers would.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use berth_objects::BuiltIn;
use berth_scheduler::Millis;
use serde_json::json;

use super::admission::Admission;
use super::budgets;
use super::copies::{Copies, Original};
use super::creation::{Creation, Creator};
use super::history::History;
use super::limits;
use super::names::Names;
use super::workloads::operators::{self, Troupe};
use super::workloads::{self, MAX_PODS, Plan, PodMaker, Workloads};
use crate::read::key::Key;
use crate::read::object::Object;
use crate::read::operators::Operator;
use crate::read::schema::Schemas;
use crate::read::wanted::Wanted;
use crate::read::{Contents, Manifest, Omissions, Turn, defaults};

/// The objects that the cluster holds once the files are applied.
pub struct Input {
    /// In input order. What a workload creates takes its place, and implied Namespaces come last.
    pub manifests: Vec<Manifest>,
    pub warnings: Vec<String>,
    pub omissions: Omissions,
    /// Makes copies of the request's `original`.
    pub copies: Option<Copies>,
    /// When a replay starts that runs finished pods again.
    pub history_start: Option<Millis>,
}

pub fn apply(contents: Contents, wanted: &Wanted, is_replay: bool) -> Result<Input> {
    let Contents { mut objects, original, mut warnings } = contents;
    let mut names = Names::assign(&mut objects)?;
    let admission = Admission::new(&objects)?;
    workloads::bound_replicas(&mut objects, &mut warnings)?;
    let workloads = Workloads::new(&objects, &mut names, &mut warnings)?;
    let original = original.map(|object| Original::new(object, &objects, &admission, &mut warnings)).transpose()?;
    let mut applier = Applier {
        creation: Creation::new(&objects, names, wanted.clone())?,
        schemas: Schemas::default(),
        forms_gangs: wanted.includes("scheduling.x-k8s.io/v1alpha1", "PodGroup"),
        replica_sets: objects.iter().filter(|object| object.is(BuiltIn::ReplicaSet)).map(Object::key).collect(),
        history: if is_replay { History::of(&objects, &mut warnings)? } else { None },
        admission,
        workloads,
        dates_pods: is_replay,
        pods_of_operators: 0,
    };
    for object in objects {
        let file = Rc::clone(&object.place().file);
        let title = object.title();
        let mut warn = |text: String| warnings.leave_out(&file, &format!("{title}: {text}"));
        applier.add(object, &mut warn).with_context(|| format!("{file}: {title}"))?;
        for refusal in applier.creation.take_refusals() {
            warnings.leave_out(&file, &refusal);
        }
    }

    let mut manifests = applier.creation.take_manifests()?;
    budgets::count_disruptions(&mut manifests)?;
    if wanted.includes("v1", "Namespace") {
        manifests.extend(implied_namespaces(&manifests));
    }
    let history_start = applier.history.as_ref().map(History::start);
    let copies = original.map(|original| Copies::new(original, applier.creation));
    let (warnings, omissions) = warnings.finish();
    Ok(Input { manifests, warnings, omissions, copies, history_start })
}

struct Applier {
    creation: Creation,
    schemas: Schemas,
    /// A plugin reads PodGroups.
    forms_gangs: bool,
    admission: Admission,
    workloads: Workloads,
    history: Option<History>,
    replica_sets: HashSet<Key>,
    /// Whether a new workload's pods get the workload's `creationTimestamp`.
    dates_pods: bool,
    pods_of_operators: usize,
}

impl Applier {
    fn add(&mut self, object: Object, warn: &mut dyn FnMut(String)) -> Result<()> {
        if self.workloads.deletes(&object) {
            return Ok(());
        }
        let new_tree = if object.is_applied() { None } else { Some(object.tree()?) };
        if let Some(tree) = &new_tree {
            self.schemas.check(&object, tree, warn)?;
        }
        if object.kind() == "ResourceQuota" {
            for name in limits::unfollowed_limits(&object.tree()?) {
                warn(format!("its limit on {name} is left out"));
            }
        }
        if let Some(plan) = self.workloads.take_plan(&object) {
            return self.expand(&object, plan, warn);
        }
        if let Some(past) = self.history.as_ref().map(|history| history.rewind(&object)).transpose()?.flatten() {
            return self.creation.create(&object.origin(), past, Creator::Controller);
        }
        let Some(mut tree) = new_tree else { return self.creation.keep(object) };
        if let Some(operator) = object.operator() {
            return self.operate(&object, operator, warn);
        }
        self.admission.admit(&mut tree, warn)?;
        self.creation.create(&object.origin(), tree, Creator::User)
    }

    fn operate(&mut self, object: &Object, operator: &'static Operator, warn: &mut dyn FnMut(String)) -> Result<()> {
        let origin = object.origin();
        let mut troupe = Troupe::new(object, operator, self.workloads.templates(), &self.admission, warn)?;
        let tree = troupe.object(object.name());
        self.creation.create(&origin, tree.clone(), Creator::Controller)?;
        if operators::is_suspended(object)? {
            warn("it is suspended, and so has no pods".into());
            return Ok(());
        }
        self.pods_of_operators = self.pods_of_operators.saturating_add(troupe.size());
        ensure!(
            self.pods_of_operators <= MAX_PODS,
            "its {} pods take the workloads past {MAX_PODS} pods in all",
            troupe.size()
        );
        if self.forms_gangs && !operator.scales_by_group {
            warn("any PodGroup that its operator would create is left out".into());
        }
        if self.dates_pods {
            troupe.date_pods();
        }
        let existing = self.workloads.take_pods_of_operator(object);
        if !existing.is_empty() {
            warn(format!("its {} pods stay as they are, even if it has changed", existing.len()));
        }
        for replica_set in troupe.replica_sets(&tree) {
            self.creation.create(&origin, replica_set, Creator::Controller)?;
        }
        for mut made in troupe.make(&tree, &existing) {
            self.creation.rename_if_taken(&mut made.pod);
            self.creation.create_pod(&origin, made, Turn::default())?;
        }
        Ok(())
    }

    fn expand(&mut self, object: &Object, plan: Plan, warn: &mut dyn FnMut(String)) -> Result<()> {
        let origin = object.origin();
        let mut maker = match PodMaker::new(object, plan.replica_set.as_deref(), &self.admission, warn) {
            // In the cluster, too, such a workload gets no pods, and harms no other.
            Err(error) if object.is_applied() => {
                warn(format!("its missing pods are left out: {error:#}"));
                return self.creation.create(&origin, object.tree()?, Creator::Controller);
            }
            maker => maker?,
        };
        if self.dates_pods && !object.is_applied() {
            maker.date_pods();
        }
        self.creation.create(&origin, maker.workload().clone(), Creator::Controller)?;
        let is_in_files = |name: &String| self.replica_sets.contains(&Key::new("ReplicaSet", object.namespace(), name));
        if let Some(replica_set) = maker.replica_set().filter(|_| !plan.replica_set.as_ref().is_some_and(is_in_files)) {
            self.creation.create(&origin, replica_set.clone(), Creator::Controller)?;
        }
        for new in plan.pods {
            self.creation.create_pod(&origin, maker.make_planned(&new)?, new.turn)?;
        }
        Ok(())
    }
}

/// A namespace selector can only match a namespace that exists.
fn implied_namespaces(manifests: &[Manifest]) -> Vec<Manifest> {
    let given = manifests.iter().filter(|manifest| manifest.is_core("Namespace"));
    let mut known: HashSet<_> = given.map(|namespace| &namespace.name).collect();
    let mut implied = Vec::new();
    for pod in manifests.iter().filter(|manifest| manifest.is_core("Pod")) {
        if known.insert(&pod.namespace) {
            let mut tree = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": pod.namespace}});
            defaults::apply(BuiltIn::Namespace, &mut tree);
            implied.push(Manifest::new(format!("{} (its namespace)", pod.origin), &tree));
        }
    }
    implied
}
