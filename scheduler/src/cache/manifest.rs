//! The whole of a pod that has no node, of which the snapshot has only the typed fields.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use berth_abi::Kind;
use berth_objects::{Document, PodRecord};

use crate::ingest::{self, Change, Form, Keep};

/// One version of the pod.
pub(crate) struct PendingManifest {
    json: Arc<str>,
    document: OnceCell<Rc<Document>>,
    resource_version: String,
    unsupported: Option<String>,
    form: Form,
}

impl PendingManifest {
    pub fn new(json: &Arc<str>, record: &PodRecord) -> Self {
        Self {
            json: Arc::clone(json),
            document: OnceCell::new(),
            resource_version: record.resource_version.clone(),
            unsupported: record.unsupported.clone(),
            form: Form {
                document: if record.document.is_some() { Keep::Whole } else { Keep::Nothing },
                protobuf: record.protobuf.is_some(),
            },
        }
    }

    pub fn resource_version(&self) -> &str {
        &self.resource_version
    }

    pub fn json(&self) -> Arc<str> {
        Arc::clone(&self.json)
    }

    /// Reads this version's record again.
    pub(super) fn record(&self) -> Option<PodRecord> {
        match Change::parse(&Arc::new(Kind::POD.into()), self.form, &self.json) {
            Ok(Change::Pod(record, _)) => Some(*record),
            _ => None,
        }
    }

    /// Why Berth cannot judge the pod.
    pub fn unsupported(&self) -> Option<&str> {
        self.unsupported.as_deref()
    }

    /// The JSON is parsed when a plugin first needs the document.
    pub fn document(&self) -> anyhow::Result<Rc<Document>> {
        if let Some(document) = self.document.get() {
            return Ok(Rc::clone(document));
        }
        let document = Rc::new(ingest::document(&Kind::POD.into(), &self.json)?);
        Ok(Rc::clone(self.document.get_or_init(|| document)))
    }
}
