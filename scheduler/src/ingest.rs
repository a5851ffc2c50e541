//! From an object's JSON to a change to the snapshot. This runs off the scheduling thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_abi::Kind;
use berth_abi::declaration::Read;
use berth_abi::host::protobuf;
use berth_abi::host::{Document, NodeRecord, PodRecord};
use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::{Value, json};

/// How much of each object of a kind is kept as a document.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keep {
    #[default]
    Nothing,
    /// Default spreading needs no more of a ReplicaSet, whose pod template is most of it.
    Selector,
    Whole,
}

/// What is made of each object of a kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Form {
    pub document: Keep,
    pub protobuf: bool,
}

/// The kinds that a set of plugins needs. Nodes and pods are always among them.
#[derive(Clone, Debug, PartialEq)]
pub struct Wants(pub BTreeMap<Read, Form>);

impl Default for Wants {
    fn default() -> Self {
        Self([Kind::NODE, Kind::POD].map(|kind| (kind.into(), Form::default())).into())
    }
}

impl Wants {
    pub fn add(&mut self, kind: Read, form: Form) {
        let known = self.0.entry(kind).or_default();
        *known = Form { document: known.document.max(form.document), protobuf: known.protobuf || form.protobuf };
    }

    pub fn form(&self, kind: Kind<'_>) -> Form {
        self.0.get(&kind.into()).copied().unwrap_or_default()
    }

    pub fn find(&self, api_version: &str, kind: &str) -> Option<(&Read, Form)> {
        self.0
            .iter()
            .find(|(read, _)| read.api_version == api_version && read.kind == kind)
            .map(|(read, form)| (read, *form))
    }
}

/// One update to the cluster.
pub enum Change {
    Node(Box<NodeRecord>),
    /// A pending pod brings its JSON, from which its cycles make the whole document.
    Pod(Box<PodRecord>, Option<Arc<str>>),
    Object {
        kind: Arc<Read>,
        key: String,
        document: Document,
    },
    Deleted {
        kind: Arc<Read>,
        key: String,
    },
    /// A list has ended. Whatever is not among `keys` is gone.
    Listed {
        kind: Arc<Read>,
        keys: FxHashSet<String>,
    },
    /// The kind cannot be read, for this reason.
    Refused {
        kind: Arc<Read>,
        reason: String,
    },
}

#[derive(Deserialize)]
struct Head {
    metadata: Metadata,
}

/// What identifies a version of an object.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
}

impl Metadata {
    pub fn of(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str::<Head>(json).map(|head| head.metadata)
    }

    /// A pod's UID, since its name can be reused; a node's name; else `namespace/name`.
    pub fn key(self, kind: &Read) -> String {
        match kind.as_kind() {
            Kind::POD => self.uid,
            Kind::NODE => self.name,
            _ => format!("{}/{}", self.namespace, self.name),
        }
    }
}

impl Change {
    pub fn parse(kind: &Arc<Read>, form: Form, json: &str) -> anyhow::Result<Self> {
        let document = || (form.document != Keep::Nothing).then(|| document(kind, json)).transpose();
        let value = || form.protobuf.then(|| serde_json::from_str::<Value>(json)).transpose();
        Ok(match kind.as_kind() {
            Kind::NODE => {
                let mut node = NodeRecord::parse(json)?;
                (node.document, node.protobuf) = (document()?, value()?.as_ref().map(protobuf::encode_node));
                Self::Node(node.into())
            }
            Kind::POD => {
                let mut pod = PodRecord::parse(json)?;
                (pod.document, pod.protobuf) = (document()?, value()?.as_ref().map(protobuf::encode_pod));
                let json = pod.is_pending().then(|| json.into());
                Self::Pod(pod.into(), json)
            }
            _ => {
                let metadata = Metadata::of(json)?;
                let document = if form.document == Keep::Selector {
                    selector(&metadata, json)?
                } else {
                    self::document(kind, json)?
                };
                Self::Object { kind: kind.clone(), key: metadata.key(kind), document }
            }
        })
    }

    /// The [`Metadata::key`] of the object that it sets.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Node(node) => Some(node.name()),
            Self::Pod(pod, _) => Some(pod.uid()),
            Self::Object { key, .. } => Some(key),
            _ => None,
        }
    }
}

/// The items of a built-in list have no `apiVersion` and `kind`, and watch events do. A plugin
/// must not see that difference.
pub fn document(kind: &Read, json: &str) -> anyhow::Result<Document> {
    Ok(match json.strip_prefix(r#"{"metadata":"#) {
        Some(rest) => Document::parse(&format!(
            r#"{{"apiVersion":"{}","kind":"{}","metadata":{rest}"#,
            kind.api_version, kind.kind
        ))?,
        None => Document::parse(json)?,
    })
}

fn selector(metadata: &Metadata, json: &str) -> anyhow::Result<Document> {
    #[derive(Deserialize, Default)]
    #[serde(default)]
    struct Spec {
        selector: Value,
    }
    #[derive(Deserialize, Default)]
    #[serde(default)]
    struct Object {
        spec: Spec,
    }
    let selector = serde_json::from_str::<Object>(json)?.spec.selector;
    let kept =
        json!({"metadata": {"name": metadata.name, "namespace": metadata.namespace}, "spec": {"selector": selector}});
    Ok(Document::parse(&kept.to_string())?)
}
