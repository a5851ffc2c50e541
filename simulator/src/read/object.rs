//! One object of the input: who it is, where it was found, and its JSON.

use std::fmt;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use berth_objects::Metadata;
use berth_objects::kinds::{self, BuiltIn, Role, Scope};
use serde::Deserialize;
use serde_json::Value;

use super::defaults;
use super::json::{self, text};
use super::key::Key;
use super::manifest::Manifest;
use super::operators::{OPERATORS, Operator};
use super::wanted::is_autoscaler;

/// The fields beside `json` repeat parts of it, so that most steps need not parse it.
pub struct Object {
    place: Place,
    api_version: String,
    kind: String,
    built_in: Option<BuiltIn>,
    namespace: String,
    name: String,
    uid: String,
    owners: Vec<Owner>,
    progress: Progress,
    live_template: Option<Box<Value>>,
    json: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Pending,
    Placed,
    Succeeded,
    /// The pod has failed, or is being deleted.
    Ended,
}

impl Progress {
    fn of(pod: &Value) -> Self {
        match text(&pod["status"]["phase"]) {
            "Succeeded" => Self::Succeeded,
            "Failed" => Self::Ended,
            _ if pod["metadata"].get("deletionTimestamp").is_some() => Self::Ended,
            _ if text(&pod["spec"]["nodeName"]).is_empty() => Self::Pending,
            _ => Self::Placed,
        }
    }

    pub fn is_active(self) -> bool {
        matches!(self, Self::Pending | Self::Placed)
    }
}

#[derive(PartialEq)]
pub struct Owner {
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Default)]
pub struct Place {
    pub file: Rc<str>,
    /// The object's position in the file, from 1, through documents and list items alike.
    pub number: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (object {})", self.file, self.number)
    }
}

impl Object {
    /// Checks a tree that has been through [`clean_metadata`], and applies its defaults.
    pub fn new(mut tree: Value, place: Place) -> Result<Self> {
        let built_in = built_in(&tree);
        let title = || title_of(&tree, &place);
        let Metadata { namespace, name, uid, .. } = named_metadata(&tree).with_context(title)?;
        if let Some(kind) = built_in {
            defaults::check(kind, &tree).with_context(title)?;
            defaults::apply(kind, &mut tree);
        }
        Ok(Self {
            place,
            api_version: text(&tree["apiVersion"]).into(),
            kind: text(&tree["kind"]).into(),
            built_in,
            namespace,
            name,
            uid,
            owners: owners(&tree["metadata"]),
            progress: Progress::of(&tree),
            live_template: None,
            json: json::compact(&tree),
        })
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// `None` for a custom resource, even one with a built-in kind's name.
    pub fn built_in(&self) -> Option<BuiltIn> {
        self.built_in
    }

    pub fn is(&self, kind: BuiltIn) -> bool {
        self.built_in == Some(kind)
    }

    pub fn is_workload(&self) -> bool {
        self.built_in.is_some_and(|kind| kind.role() == Role::Workload)
    }

    /// The kind's row in the table of operators.
    pub fn operator(&self) -> Option<&'static Operator> {
        self.built_in.map_or_else(|| Operator::named(&self.api_version, &self.kind), |_| None)
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Empty while the object has only a `generateName`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the object has been through an API server, which gives it a UID.
    pub fn is_applied(&self) -> bool {
        !self.uid.is_empty()
    }

    /// The scheduler knows a pod that has no UID by its name.
    pub fn uid(&self) -> String {
        if self.is_applied() { self.uid.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }

    /// The workloads that the object belongs to.
    pub fn owners(&self) -> &[Owner] {
        &self.owners
    }

    /// How far a pod has come. For another kind the answer means nothing.
    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// The pod template of the dumped workload that this object is applied over.
    pub fn live_template(&self) -> Option<&Value> {
        self.live_template.as_deref()
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn into_manifest(self) -> Manifest {
        let origin = self.origin();
        let Self { api_version, kind, namespace, name, json, .. } = self;
        Manifest { origin, api_version, kind, namespace, name, json, turn: None, awaits_volume: false }
    }

    pub fn key(&self) -> Key {
        Key::new(&self.kind, &self.namespace, &self.name)
    }

    pub fn owner_keys(&self) -> impl Iterator<Item = Key> {
        self.owners.iter().map(|owner| Key::new(&owner.kind, &self.namespace, &owner.name))
    }

    pub fn group(&self) -> &str {
        kinds::group(&self.api_version)
    }

    pub fn tree(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.json)?)
    }

    pub fn name_prefix(&self) -> Result<String> {
        Ok(text(&self.tree()?["metadata"]["generateName"]).into())
    }

    pub fn set_name(&mut self, name: String) -> Result<()> {
        let mut tree = self.tree()?;
        json::set(&mut tree, &["metadata"], "name", &*name);
        // A Namespace is labelled with its name.
        if let Some(kind) = self.built_in {
            defaults::apply(kind, &mut tree);
        }
        self.name = name;
        self.json = json::compact(&tree);
        Ok(())
    }

    /// The object keeps its name and its place.
    pub fn edit(&mut self, edit: impl FnOnce(&mut Value)) -> Result<()> {
        let mut tree = self.tree()?;
        edit(&mut tree);
        self.uid = text(&tree["metadata"]["uid"]).into();
        self.json = json::compact(&tree);
        Ok(())
    }

    /// As with `kubectl apply`, a manifest that leaves `replicas` to an autoscaler keeps the live number.
    pub fn apply_over(&mut self, live: &Self) -> Result<()> {
        let live = live.tree()?;
        let mut tree = self.tree()?;
        if let Some(replicas) = live["spec"].get("replicas") {
            json::default(&mut tree, &["spec"], "replicas", replicas.clone());
        }
        // A Job that has finished is not run again.
        if let Some(status) = live.get("status").filter(|_| self.is(BuiltIn::Job)) {
            json::default(&mut tree, &[], "status", status.clone());
        }
        self.json = json::compact(&tree);
        self.live_template = live["spec"].get("template").cloned().map(Box::new);
        Ok(())
    }

    pub fn title(&self) -> String {
        title(&self.kind, &self.namespace, &self.name, &self.place)
    }

    pub fn origin(&self) -> String {
        format!("{}: {}", self.place.file, self.title())
    }
}

fn title(kind: &str, namespace: &str, name: &str, place: &Place) -> String {
    if name.is_empty() {
        format!("{kind} (object {})", place.number)
    } else if namespace.is_empty() {
        format!("{kind} {name}")
    } else {
        format!("{kind} {namespace}/{name}")
    }
}

pub fn title_of(tree: &Value, place: &Place) -> String {
    let metadata = &tree["metadata"];
    title(text(&tree["kind"]), text(&metadata["namespace"]), text(&metadata["name"]), place)
}

fn built_in(tree: &Value) -> Option<BuiltIn> {
    BuiltIn::named(text(&tree["apiVersion"]), text(&tree["kind"]))
}

/// Removes `managedFields`, and leaves a namespace only on a kind that has one.
pub fn clean_metadata(tree: &mut Value) {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| text(&tree[key]));
    let is_known_workload = is_autoscaler(api_version, kind) || Operator::named(api_version, kind).is_some();
    let is_namespaced = match built_in(tree) {
        Some(built_in) => Some(built_in.scope() == Scope::Namespaced),
        None if ["PodGroup", "ElasticQuota", "Workload"].contains(&text(&tree["kind"])) => Some(true),
        None if is_known_workload => Some(true),
        // Only its definition says whether another custom resource is namespaced.
        None => None,
    };
    let Some(metadata) = tree.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    metadata.remove("managedFields");
    if is_namespaced == Some(false) {
        metadata.remove("namespace");
    }
    if is_namespaced == Some(true) && metadata.get("namespace").is_none_or(|namespace| namespace == "") {
        metadata.insert("namespace".into(), "default".into());
    }
}

/// The tree's metadata, which must have a name or a way to generate one.
fn named_metadata(tree: &Value) -> Result<Metadata> {
    #[derive(Deserialize)]
    struct Named {
        #[serde(default)]
        metadata: Metadata,
    }
    let Named { metadata } = json::typed(tree)?;
    ensure!(!metadata.name.is_empty() || !metadata.generate_name.is_empty(), "metadata.name: it is missing");
    Ok(metadata)
}

fn owners(metadata: &Value) -> Vec<Owner> {
    let mut owners = Vec::new();
    for owner in json::items(&metadata["ownerReferences"]) {
        let kind = text(&owner["kind"]);
        let name = text(&owner["name"]);
        owners.push(Owner { kind: kind.into(), name: name.into() });
        // The ReplicaSet that links a pod to its Deployment may not be in the files.
        if let Some((parent, hash)) = name.rsplit_once('-').filter(|_| kind == "ReplicaSet") {
            let parents = [("pod-template-hash", "Deployment"), ("rollouts-pod-template-hash", "Rollout")];
            for (_, kind) in parents.into_iter().filter(|(label, _)| metadata["labels"][label] == hash) {
                owners.push(Owner { kind: kind.into(), name: parent.into() });
            }
        }
    }
    if !owners.is_empty() {
        for operator in OPERATORS {
            let name = operator.name_label.and_then(|label| metadata["labels"][label].as_str());
            owners.extend(name.map(|name| Owner { kind: operator.kind.into(), name: name.into() }));
        }
    }
    owners
}
