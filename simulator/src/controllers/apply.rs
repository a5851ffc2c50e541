//! Does to new objects what the API server and the controllers would.

use std::collections::HashSet;

use anyhow::{Context, Result};
use berth_objects::BuiltIn;
use serde_json::json;

use super::admission::Admission;
use super::budgets;
use super::copies::{Copies, Original};
use super::creation::{Creation, Creator};
use super::names::Names;
use super::workloads::{Plan, PodMaker, Workloads};
use crate::read::key::Key;
use crate::read::object::Object;
use crate::read::schema::Schemas;
use crate::read::wanted::Wanted;
use crate::read::{Contents, Manifest, defaults};

/// The objects that the cluster holds once the files are applied.
pub struct Input {
    /// In input order. What a workload creates takes its place, and implied Namespaces come last.
    pub manifests: Vec<Manifest>,
    pub warnings: Vec<String>,
    /// Makes copies of the request's `original`.
    pub copies: Option<Copies>,
}

/// With `dates_pods`, a new workload's pods get the workload's `creationTimestamp`.
pub fn apply(contents: Contents, wanted: &Wanted, dates_pods: bool) -> Result<Input> {
    let Contents { mut objects, original, mut warnings } = contents;
    let mut names = Names::assign(&mut objects)?;
    let admission = Admission::new(&objects)?;
    let mut workloads = Workloads::new(&objects, &mut names, &mut warnings)?;
    let original = original.map(|object| Original::new(object, &objects, &admission, &mut warnings)).transpose()?;
    let mut applier = Applier {
        creation: Creation::new(&objects, names, wanted.clone())?,
        schemas: Schemas::default(),
        replica_sets: objects.iter().filter(|object| object.is(BuiltIn::ReplicaSet)).map(Object::key).collect(),
        admission,
        dates_pods,
    };
    for object in objects {
        if workloads.deletes(&object) {
            continue;
        }
        let origin = object.origin();
        let plan = workloads.take_plan(&object);
        let mut warn = |text: String| warnings.push(format!("{origin}: {text}"));
        applier.add(object, plan, &mut warn).context(origin)?;
    }

    let mut manifests = applier.creation.take_manifests()?;
    budgets::count_disruptions(&mut manifests)?;
    if wanted.includes("v1", "Namespace") {
        manifests.extend(implied_namespaces(&manifests));
    }
    let copies = original.map(|original| Copies::new(original, applier.creation));
    Ok(Input { manifests, warnings: warnings.into_lines(), copies })
}

struct Applier {
    creation: Creation,
    schemas: Schemas,
    admission: Admission,
    replica_sets: HashSet<Key>,
    dates_pods: bool,
}

impl Applier {
    fn add(&mut self, object: Object, plan: Option<Plan>, warn: &mut dyn FnMut(String)) -> Result<()> {
        let new_tree = if object.is_applied() { None } else { Some(object.tree()?) };
        if let Some(tree) = &new_tree {
            self.schemas.check(&object, tree, warn)?;
        }
        if let Some(plan) = plan {
            return self.expand(&object, plan, warn);
        }
        let Some(mut tree) = new_tree else { return self.creation.keep(object) };
        self.admission.admit(&mut tree, warn)?;
        self.creation.create(&object.origin(), tree, Creator::User)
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
