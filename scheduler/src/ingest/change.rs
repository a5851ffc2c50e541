//! One update to the cluster.

use std::sync::Arc;

use berth_abi::{Kind, OwnedKind};
use berth_devices::api::DeviceObject;
use berth_objects::{Document, Metadata, NodeRecord, PodRecord, parse_free_form, protobuf};
use rustc_hash::FxHashSet;

use super::document::{document, selector_document};
use super::unreadable::Unreadable;
use super::watched::{Form, Keep};

pub enum Change {
    Node(Box<NodeRecord>),
    /// A pending pod brings its JSON, from which its cycles make the whole document.
    Pod(Box<PodRecord>, Option<Arc<str>>),
    Object {
        kind: Arc<OwnedKind>,
        key: String,
        document: Document,
        /// The typed object, for a kind that device allocation reads.
        devices: Option<DeviceObject>,
    },
    /// The object exists, but its newest version cannot be read.
    Unreadable(Box<Unreadable>),
    Deleted {
        kind: Arc<OwnedKind>,
        key: String,
    },
    /// A list has ended. Whatever is not among `keys` is gone.
    Listed {
        kind: Arc<OwnedKind>,
        keys: FxHashSet<String>,
    },
    /// A list has ended, of a kind that cannot be watched.
    Polled {
        kind: Arc<OwnedKind>,
    },
    /// The API server does not let us read the kind, for this reason.
    Refused {
        kind: Arc<OwnedKind>,
        reason: String,
    },
    /// The cluster runs Kubernetes 1.`minor`.
    Version {
        minor: u32,
    },
}

impl Change {
    pub fn parse(kind: &Arc<OwnedKind>, form: Form, json: &str) -> anyhow::Result<Self> {
        match kind.as_kind() {
            Kind::NODE => parse_node(kind, form, json),
            Kind::POD => parse_pod(kind, form, json),
            _ => parse_object(kind, form, json),
        }
    }

    /// For what the API server sends, which is never skipped. Fails only if the JSON does not
    /// even name an object.
    pub fn parse_or_unreadable(kind: &Arc<OwnedKind>, form: Form, json: &str) -> anyhow::Result<Self> {
        let error = match Self::parse(kind, form, json) {
            Ok(change) => return Ok(change),
            Err(error) => error,
        };
        let unreadable = Unreadable::parse(kind, json, &format!("{error:#}"))?;
        Ok(Self::Unreadable(Box::new(unreadable)))
    }

    /// The [`Metadata::key`] of the object that the change sets.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Node(node) => Some(node.name()),
            Self::Pod(pod, _) => Some(pod.uid()),
            Self::Object { key, .. } => Some(key),
            Self::Unreadable(object) => Some(&object.key),
            Self::Deleted { .. }
            | Self::Listed { .. }
            | Self::Polled { .. }
            | Self::Refused { .. }
            | Self::Version { .. } => None,
        }
    }

    /// What is known of the changed object, for when the change cannot be applied.
    pub(crate) fn to_unreadable(&self, reason: &str) -> Option<Unreadable> {
        match self {
            Self::Node(node) => Some(Unreadable::of_node(node, reason)),
            Self::Pod(pod, _) => Some(Unreadable::of_pod(pod, reason)),
            Self::Object { kind, key, devices, .. } => Some(Unreadable::of_object(kind, key, devices.as_ref(), reason)),
            _ => None,
        }
    }
}

fn parse_node(kind: &OwnedKind, form: Form, json: &str) -> anyhow::Result<Change> {
    let mut node = NodeRecord::parse(json)?;
    if form.document != Keep::Nothing {
        node.document = Some(document(kind, json)?);
    }
    if form.protobuf {
        node.protobuf = Some(protobuf::encode_node(&parse_free_form(json)?));
    }
    Ok(Change::Node(Box::new(node)))
}

fn parse_pod(kind: &OwnedKind, form: Form, json: &str) -> anyhow::Result<Change> {
    let mut pod = PodRecord::parse(json)?;
    if form.document != Keep::Nothing {
        pod.document = Some(document(kind, json)?);
    }
    if form.protobuf {
        pod.protobuf = Some(protobuf::encode_pod(&parse_free_form(json)?));
    }
    let manifest = pod.is_pending().then(|| json.into());
    Ok(Change::Pod(Box::new(pod), manifest))
}

fn parse_object(kind: &Arc<OwnedKind>, form: Form, json: &str) -> anyhow::Result<Change> {
    let metadata = Metadata::of(json)?;
    let document = match form.document {
        Keep::Nothing => Document::parse("null")?,
        Keep::Selector => selector_document(&metadata, json)?,
        Keep::Whole => document(kind, json)?,
    };
    let devices = DeviceObject::parse(kind.as_kind(), json)?;
    Ok(Change::Object { kind: Arc::clone(kind), key: metadata.key(kind), document, devices })
}
