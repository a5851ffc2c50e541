//! The files of `simulate`, turned into the objects that a cluster would hold after applying them.
//!
//! ```text
//! files ── decode ── object (+ defaults) ── schema ── workloads ── admission, volumes ── Manifest
//! ```
//!
//! Objects are held as compact JSON. Only one at a time is a tree, so a large dump stays cheap.

mod admission;
mod decode;
mod defaults;
mod files;
mod json;
mod kinds;
mod object;
mod schema;
#[cfg(test)]
mod tests;
mod volumes;
mod workloads;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use self::admission::Admission;
use self::object::{Names, Object};
use self::volumes::Volumes;
use self::workloads::Workloads;

const MAX_WARNINGS: usize = 50;
/// Templates and admission both multiply what the files hold.
const MAX_CREATED_BYTES: usize = 2 << 30;

#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    /// The prefix of any error about it, such as `cluster.yaml: Pod default/web`.
    pub origin: String,
    pub api_version: String,
    pub kind: String,
    /// Empty if it is cluster-scoped.
    pub namespace: String,
    pub name: String,
    /// Compact and defaulted, with no nulls and no `managedFields`.
    pub json: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// In input order. What a workload creates takes its place, and implied Namespaces come last.
    pub manifests: Vec<Manifest>,
    pub warnings: Vec<String>,
}

/// Says whether objects of an `apiVersion` and `kind` are of use.
type Wanted<'a> = &'a dyn Fn(&str, &str) -> bool;

/// Reads files, directories and `-`. Nodes and Pods are always wanted, and Secrets never are.
pub fn read(paths: &[PathBuf], wanted: &dyn Fn(&str, &str) -> bool) -> Result<Input> {
    let wanted = |api_version: &str, kind: &str| match (api_version, kind) {
        ("v1", "Node" | "Pod") => true,
        ("v1", "Secret") => false,
        _ => wanted(api_version, kind),
    };
    let one_line = |text: &String| text.replace(char::is_control, " ");
    let mut warnings = Vec::new();
    let manifests = files::read(paths, &wanted, &mut warnings)
        .and_then(distinct)
        .and_then(|objects| apply(objects, &wanted, &mut warnings))
        .map_err(|error| anyhow!(one_line(&format!("{error:#}"))))?;

    let more = warnings.get(MAX_WARNINGS..).filter(|rest| !rest.is_empty());
    let more = more.map(|rest| format!("and {} more warnings", rest.len()));
    Ok(Input { manifests, warnings: warnings.iter().take(MAX_WARNINGS).map(one_line).chain(more).collect() })
}

/// Overlapping dumps repeat objects. Copies that differ leave it open which one is meant.
fn distinct(objects: Vec<Object>) -> Result<Vec<Object>> {
    let mut seen = HashMap::new();
    let mut is_first = Vec::with_capacity(objects.len());
    for object in &objects {
        is_first.push(match seen.entry((object.group(), &object.kind, &object.namespace, &object.name)) {
            _ if object.name.is_empty() => true,
            Entry::Vacant(entry) => {
                entry.insert(object);
                true
            }
            Entry::Occupied(entry) => {
                let first = *entry.get();
                ensure!(
                    first.json == object.json || first.tree()? == object.tree()?,
                    "{} is given twice, with different contents: in {} and in {}",
                    object.title(),
                    first.place,
                    object.place
                );
                false
            }
        });
    }
    Ok(objects.into_iter().zip(is_first).filter_map(|(object, is_first)| is_first.then_some(object)).collect())
}

/// Does to new objects what the API server and the controllers would.
fn apply(mut objects: Vec<Object>, wanted: Wanted, warnings: &mut Vec<String>) -> Result<Vec<Manifest>> {
    let mut names = Names::assign(&mut objects)?;
    let admission = Admission::new(&objects)?;
    let volumes = Volumes::new(&objects)?;
    let mut workloads = Workloads::new(&objects, &mut names)?;

    let mut output = Output { wanted, volumes, names, manifests: Vec::with_capacity(objects.len()), created_bytes: 0 };
    for object in objects {
        let origin = object.origin();
        let mut warn = |text: String| warnings.push(format!("{origin}: {text}"));
        if !object.is_applied {
            schema::check(&object, &mut warn).with_context(|| origin.clone())?;
        }
        let mut emit = |part: &str, tree| output.create(&format!("{origin}{part}"), tree, true);
        if workloads.expand(&object, &admission, &mut emit, &mut warn).with_context(|| origin.clone())? {
            continue;
        }
        if !object.is_applied {
            let mut tree = object.tree()?;
            admission.admit(&mut tree, &mut warn).with_context(|| origin.clone())?;
            output.create(&origin, tree, false).context(origin)?;
        } else if wanted(&object.api_version, &object.kind) {
            let Object { api_version, kind, namespace, name, json, .. } = object;
            output.manifests.push(Manifest { origin, api_version, kind, namespace, name, json });
        }
    }
    let mut manifests = output.manifests;
    if wanted("v1", "Namespace") {
        manifests.extend(implied_namespaces(&manifests));
    }
    Ok(manifests)
}

struct Output<'a> {
    wanted: Wanted<'a>,
    volumes: Volumes,
    names: Names,
    manifests: Vec<Manifest>,
    created_bytes: usize,
}

impl Output<'_> {
    /// Adds a new object, which a controller would make if `is_derived`.
    fn create(&mut self, origin: &str, mut tree: Value, is_derived: bool) -> Result<()> {
        for claim in volumes::ephemeral_claims(&tree)? {
            self.create(origin, claim, true)?;
        }
        self.volumes.admit(&mut tree);
        let manifest = Manifest::new(origin.into(), &tree);
        self.created_bytes += manifest.json.len();
        ensure!(self.created_bytes <= MAX_CREATED_BYTES, "the new objects come to more than 2 GiB");

        // A controller uses the claim that it finds.
        let Manifest { api_version, kind, namespace, name, .. } = &manifest;
        let exists = is_derived && kind == "PersistentVolumeClaim" && !self.names.take(kind, namespace, name);
        if !exists && (self.wanted)(api_version, kind) {
            self.manifests.push(manifest);
        }
        Ok(())
    }
}

/// A namespace selector can only match a namespace that exists.
fn implied_namespaces(manifests: &[Manifest]) -> Vec<Manifest> {
    let of_kind = |kind| manifests.iter().filter(move |it| it.api_version == "v1" && it.kind == kind);
    let mut known: HashSet<_> = of_kind("Namespace").map(|namespace| &namespace.name).collect();
    let implied = of_kind("Pod").filter(|pod| known.insert(&pod.namespace)).map(|pod| {
        let mut tree = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": pod.namespace}});
        defaults::apply("Namespace", &mut tree);
        Manifest::new(format!("{} (its namespace)", pod.origin), &tree)
    });
    implied.collect()
}

impl Manifest {
    fn new(origin: String, tree: &Value) -> Self {
        Self {
            origin,
            api_version: json::text(&tree["apiVersion"]).into(),
            kind: json::text(&tree["kind"]).into(),
            namespace: json::text(&tree["metadata"]["namespace"]).into(),
            name: json::text(&tree["metadata"]["name"]).into(),
            json: json::compact(tree),
        }
    }
}
