//! One object of the input: who it is, where it was found, and its JSON.

use std::fmt;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::defaults;
use super::json::{self, text};
use super::key::Key;
use super::kinds::{self, BuiltIn};

pub struct Object {
    pub place: Place,
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    /// Empty while it has only a `generateName`.
    pub name: String,
    /// Whether it has been through an API server, which gives it a UID.
    pub is_applied: bool,
    /// The workloads that it belongs to.
    pub owners: Vec<Owner>,
    /// If it is a pod.
    pub progress: Progress,
    /// The pod template of the dumped workload that it is applied over.
    pub live_template: Option<Box<Value>>,
    pub json: String,
    uid: String,
    is_built_in: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Pending,
    Placed,
    Succeeded,
    /// It has failed, or is being deleted.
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
    /// From 1, through documents and list items alike.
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
        let built_in_kind = built_in.map_or("", |built_in| built_in.kind);
        check_name(&tree).with_context(|| title_of(&tree, &place))?;
        defaults::check(built_in_kind, &tree).with_context(|| title_of(&tree, &place))?;
        defaults::apply(built_in_kind, &mut tree);

        let metadata = &tree["metadata"];
        Ok(Self {
            place,
            api_version: text(&tree["apiVersion"]).into(),
            kind: text(&tree["kind"]).into(),
            namespace: text(&metadata["namespace"]).into(),
            name: text(&metadata["name"]).into(),
            is_applied: !text(&metadata["uid"]).is_empty(),
            owners: owners(metadata),
            progress: Progress::of(&tree),
            live_template: None,
            json: json::compact(&tree),
            uid: text(&metadata["uid"]).into(),
            is_built_in: built_in.is_some(),
        })
    }

    /// Whether it is of this built-in kind, rather than a custom resource of the same name.
    pub fn is(&self, kind: &str) -> bool {
        self.is_built_in && self.kind == kind
    }

    pub fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    /// The scheduler knows a pod that has no UID by its name.
    pub fn uid(&self) -> String {
        if self.is_applied { self.uid.clone() } else { format!("{}/{}", self.namespace, self.name) }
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
        if self.is_built_in {
            defaults::apply(&self.kind, &mut tree);
        }
        self.name = name;
        self.json = json::compact(&tree);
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
    let is_namespaced = match built_in(tree) {
        Some(built_in) => Some(built_in.is_namespaced),
        None if ["PodGroup", "ElasticQuota", "Workload"].contains(&text(&tree["kind"])) => Some(true),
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

fn check_name(tree: &Value) -> Result<()> {
    #[derive(Deserialize)]
    struct Named<'a> {
        #[serde(default, borrow)]
        metadata: Metadata<'a>,
    }
    #[derive(Deserialize, Default)]
    #[serde(default, rename_all = "camelCase", expecting = "a mapping")]
    struct Metadata<'a> {
        name: &'a str,
        generate_name: &'a str,
        #[serde(rename = "namespace")]
        _namespace: &'a str,
    }
    let Named { metadata } = json::typed(tree)?;
    ensure!(!metadata.name.is_empty() || !metadata.generate_name.is_empty(), "metadata.name: it is missing");
    Ok(())
}

fn owners(metadata: &Value) -> Vec<Owner> {
    let mut owners = Vec::new();
    for owner in json::items(&metadata["ownerReferences"]) {
        let kind = text(&owner["kind"]);
        let name = text(&owner["name"]);
        owners.push(Owner { kind: kind.into(), name: name.into() });
        // The ReplicaSet that links a pod to its Deployment may not be in the files.
        if kind == "ReplicaSet"
            && let Some((deployment, hash)) = name.rsplit_once('-')
            && metadata["labels"]["pod-template-hash"] == hash
        {
            owners.push(Owner { kind: "Deployment".into(), name: deployment.into() });
        }
    }
    owners
}
