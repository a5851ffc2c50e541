//! One object of the input: who it is, where it was found, and its JSON.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::rc::Rc;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::defaults;
use super::json::{self, Fields, text};
use super::kinds::{self, BuiltIn};

#[derive(Default)]
pub struct Object {
    pub place: Place,
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    /// Empty while it has only a `generateName`.
    pub name: String,
    /// Whether it has been through an API server, which gives it a UID.
    pub is_applied: bool,
    /// Whether it has more than the `apiVersion` and `kind` that other tools' files also use.
    pub has_metadata: bool,
    /// The kind and name of the workloads that it belongs to.
    pub owners: Vec<(String, String)>,
    /// What is wrong with it. That matters only if it is wanted.
    pub problem: Option<anyhow::Error>,
    pub json: String,
    built_in: Option<&'static str>,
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

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", expecting = "a mapping")]
struct Metadata<'a> {
    name: &'a str,
    generate_name: &'a str,
    #[serde(rename = "namespace")]
    _namespace: &'a str,
}

fn check_name(tree: &Value) -> Result<()> {
    #[derive(Deserialize)]
    struct Named<'a> {
        #[serde(default, borrow)]
        metadata: Metadata<'a>,
    }
    let Named { metadata } = json::typed(tree)?;
    ensure!(!metadata.name.is_empty() || !metadata.generate_name.is_empty(), "metadata.name: it is missing");
    Ok(())
}

impl Object {
    pub fn new(fields: Fields) -> Self {
        let mut tree = Value::Object(fields);
        let (api_version, kind) = (text(&tree["apiVersion"]).to_owned(), text(&tree["kind"]).to_owned());
        let built_in =
            BuiltIn::meant_by(&api_version, &kind).filter(|it| it.api_version == api_version && it.kind == kind);
        let has_metadata = tree.get("metadata").is_some();

        if let Some(metadata) = tree.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
            // Only a definition says which other custom resources are namespaced.
            let is_namespaced = built_in.map(|it| it.is_namespaced).or((kind == "PodGroup").then_some(true));
            match is_namespaced {
                Some(true) if metadata.get("namespace").is_none_or(|it| it == "") => {
                    metadata.insert("namespace".into(), "default".into());
                }
                Some(false) => drop(metadata.remove("namespace")),
                _ => {}
            }
        }
        let built_in = built_in.map(|it| it.kind);
        let check = || check_name(&tree).and_then(|()| defaults::check(built_in.unwrap_or_default(), &tree)).err();
        let problem = if kind.is_empty() { None } else { check() };
        defaults::apply(built_in.unwrap_or_default(), &mut tree);

        let metadata = &tree["metadata"];
        Self {
            place: Place::default(),
            namespace: text(&metadata["namespace"]).into(),
            name: text(&metadata["name"]).into(),
            is_applied: !text(&metadata["uid"]).is_empty(),
            owners: owners(metadata),
            json: if built_in == Some("Secret") { String::new() } else { json::compact(&tree) },
            api_version,
            kind,
            has_metadata,
            problem,
            built_in,
        }
    }

    /// The items of a typed list need not repeat their type.
    pub fn or_typed(self, api_version: &str, kind: &str) -> Result<Self> {
        if !self.api_version.is_empty() && !self.kind.is_empty() {
            return Ok(self);
        }
        let mut fields: Fields = serde_json::from_str(&self.json)?;
        for (key, value) in [("apiVersion", api_version), ("kind", kind)] {
            if fields.get(key).is_none_or(|it| it == "") {
                fields.insert(key.into(), value.into());
            }
        }
        Ok(Self::new(fields))
    }

    /// Whether it is of this built-in kind, rather than a custom resource of the same name.
    pub fn is(&self, kind: &str) -> bool {
        self.built_in == Some(kind)
    }

    pub fn group(&self) -> &str {
        kinds::group(&self.api_version)
    }

    pub fn tree(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.json)?)
    }

    pub fn title(&self) -> String {
        let Self { kind, namespace, name, .. } = self;
        match (namespace.is_empty(), name.is_empty()) {
            (_, true) => format!("{kind} (object {})", self.place.number),
            (true, false) => format!("{kind} {name}"),
            (false, false) => format!("{kind} {namespace}/{name}"),
        }
    }

    pub fn origin(&self) -> String {
        format!("{}: {}", self.place.file, self.title())
    }
}

fn owners(metadata: &Value) -> Vec<(String, String)> {
    let mut owners = Vec::new();
    for owner in json::items(&metadata["ownerReferences"]) {
        let (kind, name) = (text(&owner["kind"]), text(&owner["name"]));
        owners.push((kind.into(), name.into()));
        // The ReplicaSet that links a pod to its Deployment may not be in the files.
        if let ("ReplicaSet", Some((deployment, hash))) = (kind, name.rsplit_once('-'))
            && metadata["labels"]["pod-template-hash"] == hash
        {
            owners.push(("Deployment".into(), deployment.into()));
        }
    }
    owners
}

/// The names in use, by kind and namespace.
#[derive(Default)]
pub struct Names {
    taken: HashSet<[String; 3]>,
    /// The next number to try after each prefix.
    next: HashMap<[String; 3], u64>,
}

impl Names {
    /// Names the objects that have only a `generateName`.
    pub fn assign(objects: &mut [Object]) -> Result<Self> {
        let mut names = Self::default();
        for object in objects.iter() {
            names.take(&object.kind, &object.namespace, &object.name);
        }
        for object in objects.iter_mut().filter(|object| object.name.is_empty()) {
            let mut tree = object.tree()?;
            object.name = names.generate(&object.kind, &object.namespace, text(&tree["metadata"]["generateName"]));
            json::set(&mut tree, &["metadata"], "name", &*object.name);
            defaults::apply(object.built_in.unwrap_or_default(), &mut tree);
            object.json = json::compact(&tree);
        }
        Ok(names)
    }

    /// Whether the name was free.
    pub fn take(&mut self, kind: &str, namespace: &str, name: &str) -> bool {
        self.taken.insert([kind, namespace, name].map(String::from))
    }

    /// The prefix and the lowest free number, where the API server would draw random letters.
    pub fn generate(&mut self, kind: &str, namespace: &str, prefix: &str) -> String {
        let next = self.next.entry([kind, namespace, prefix].map(String::from)).or_default();
        loop {
            let name = format!("{prefix}{next}");
            *next += 1;
            if self.taken.insert([kind, namespace, &name].map(String::from)) {
                return name;
            }
        }
    }
}
