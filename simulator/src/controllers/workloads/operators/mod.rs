//! The pods that an operator would make for an object in its table.

mod fields;
mod roles;
mod spark;

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use self::roles::Cast;
use super::expansion::Made;
use super::templates;
use crate::controllers::admission::Admission;
use crate::read::json::{self, set};
use crate::read::key::Key;
use crate::read::object::Object;
use crate::read::operators::{BORROWS_PODS, Operator, SUSPENSIONS};

/// The pod templates of the Deployments and ReplicaSets, which a Rollout may refer to.
pub type Templates = HashMap<Key, Value>;

/// One object's roles, with their templates admitted.
pub struct Troupe {
    object: Value,
    casts: Vec<Cast>,
    scales_by_group: bool,
}

/// The workload whose pod template the object uses.
pub fn reference_of(object: &Object) -> Result<Option<Key>> {
    let reference = &object.tree()?["spec"]["workloadRef"];
    Ok(reference["name"].as_str().map(|name| Key::new(json::text(&reference["kind"]), object.namespace(), name)))
}

pub fn is_suspended(object: &Object) -> Result<bool> {
    let tree = object.tree()?;
    let flags: Result<Vec<_>> = SUSPENSIONS.iter().map(|pointer| fields::is_true(&tree, "", pointer)).collect();
    Ok(flags?.contains(&true))
}

/// The fields that the object sets, and that a simulation does not follow.
fn left_out(tree: &Value, operator: &Operator, casts: &[Cast]) -> BTreeSet<String> {
    let bases = casts.iter().map(Cast::pointer).chain([operator.root]);
    let pointers = bases.flat_map(|base| operator.left_out.iter().map(move |pointer| format!("{base}{pointer}")));
    let is_set = |pointer: &String| tree.pointer(pointer).is_some_and(|value| *value != false);
    pointers.filter(is_set).map(|pointer| fields::field_name(&pointer)).collect()
}

impl Troupe {
    pub fn new(
        object: &Object,
        operator: &'static Operator,
        templates: &Templates,
        admission: &Admission,
        warn: &mut dyn FnMut(String),
    ) -> Result<Self> {
        let mut tree = object.tree()?;
        if let Some(reference) = reference_of(object)? {
            let template = templates.get(&reference).context("spec.workloadRef: that workload is not in the files")?;
            set(&mut tree, &["spec"], "template", template.clone());
        }
        let mut casts = Cast::all_of(&tree, operator)?;
        let borrows_pods = tree.pointer(BORROWS_PODS).is_some();
        ensure!(!casts.is_empty() || borrows_pods, "{}: it has no pod template", fields::field_name(operator.root));
        for field in left_out(&tree, operator, &casts) {
            warn(format!("{field} is left out"));
        }
        for cast in &mut casts {
            cast.admit(admission, warn)?;
        }
        Ok(Self { object: tree, casts, scales_by_group: operator.scales_by_group })
    }

    /// How many pods the whole object has.
    pub fn size(&self) -> usize {
        self.casts.iter().map(Cast::size).fold(0, usize::saturating_add)
    }

    /// What `--fit` copies, with one group of each role if the object scales by those.
    pub fn into_unit(mut self) -> Self {
        if self.scales_by_group {
            self.casts.iter_mut().for_each(Cast::keep_one_group);
        }
        self
    }

    /// Has the pods created when the object was.
    pub fn date_pods(&mut self) {
        if let Some(time) = self.object["metadata"].get("creationTimestamp") {
            self.casts.iter_mut().for_each(|cast| cast.date_pods(time));
        }
    }

    /// The object, under this name.
    pub fn object(&self, name: &str) -> Value {
        let mut object = self.object.clone();
        set(&mut object, &["metadata"], "name", name);
        let uid = templates::uid(&format!("{}{name}", object["metadata"]["namespace"]));
        json::default(&mut object, &["metadata"], "uid", uid);
        object
    }

    /// Default spreading finds a pod's siblings through its ReplicaSet.
    pub fn replica_sets(&self, object: &Value) -> Vec<Value> {
        let owners = self.casts.iter().map(|cast| cast.owner_of_group(object, 0));
        let replica_set = |owner: Value| {
            let metadata =
                json!({"namespace": object["metadata"]["namespace"], "name": owner["name"], "uid": owner["uid"]});
            let spec = json!({"selector": object["spec"]["selector"]});
            json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec})
        };
        owners.filter(|owner| owner["kind"] == "ReplicaSet").map(replica_set).collect()
    }

    /// The pods that `object` lacks beside these of its own.
    pub fn make(&self, object: &Value, existing: &[Value]) -> Vec<Made> {
        let taken = HashSet::<&str>::from_iter(existing.iter().map(|pod| json::text(&pod["metadata"]["name"])));
        let mut made = Vec::new();
        for cast in &self.casts {
            let mut pods = cast.make(object);
            let count = pods.len();
            pods.retain(|pod| !taken.contains(json::text(&pod["metadata"]["name"])));
            // Some operators draw their pods' names at random, and then only the number tells.
            let has_random_names = pods.len() == count && !self.casts.iter().any(|other| other.is_mistaken_for(cast));
            if has_random_names {
                pods.truncate(count.saturating_sub(existing.iter().filter(|pod| cast.includes(pod, object)).count()));
            }
            made.extend(pods.into_iter().map(|pod| Made { claims: Vec::new(), pod }));
        }
        made
    }
}
