//! What the host remembers between the hooks of one cycle.

use berth_abi::PodId;
use berth_abi::frame::{self, MAX_EVENTS, MAX_KEPT_BYTES, RECORD_OVERHEAD, Tag};
use serde_json::Value as Json;

#[derive(Debug)]
pub(super) struct PodCycle {
    id: u64,
    pod: PodId,
    /// Encoded as records.
    notes: Vec<u8>,
    edits: Vec<Edit>,
    kept_bytes: usize,
    events: u32,
    skips_filter: bool,
}

/// A label or annotation that the pod gets when it is bound.
#[derive(Debug)]
pub(super) struct Edit {
    /// `labels` or `annotations`.
    pub field: &'static str,
    pub key: String,
    pub value: String,
}

impl PodCycle {
    pub fn new(id: u64, pod: PodId) -> Self {
        Self { id, pod, notes: Vec::new(), edits: Vec::new(), kept_bytes: 0, events: 0, skips_filter: false }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn pod(&self) -> PodId {
        self.pod
    }

    pub fn notes(&self) -> &[u8] {
        &self.notes
    }

    pub fn has_note(&self, key: &str) -> bool {
        frame::records(&self.notes).flatten().any(|note| note.fields[0] == key.as_bytes())
    }

    pub fn add_note(&mut self, key: &[u8], value: &[u8], author: &str) -> Result<(), String> {
        self.charge(key.len() + value.len() + author.len())?;
        frame::put_record(&mut self.notes, Tag::Note, &[key, value, author.as_bytes()]);
        Ok(())
    }

    pub fn add_edit(&mut self, edit: Edit, author: &str) -> Result<(), String> {
        self.charge(edit.key.len() + edit.value.len() + author.len())?;
        self.edits.push(edit);
        Ok(())
    }

    fn charge(&mut self, bytes: usize) -> Result<(), String> {
        self.kept_bytes += bytes + RECORD_OVERHEAD;
        if self.kept_bytes > MAX_KEPT_BYTES {
            return Err("a cycle's notes, labels and annotations are limited to 256 KiB".into());
        }
        Ok(())
    }

    /// The pod's manifest as the binding leaves it.
    pub fn bound(&self, manifest: &Json, node: &str) -> Json {
        let mut bound = manifest.clone();
        bound["spec"]["nodeName"] = node.into();
        for Edit { field, key, value } in &self.edits {
            bound["metadata"][field][key] = value.as_str().into();
        }
        bound
    }

    /// Counts an event, and tells whether the host would record it.
    pub fn admit_event(&mut self) -> bool {
        self.events += 1;
        self.events <= MAX_EVENTS
    }

    pub fn skips_filter(&self) -> bool {
        self.skips_filter
    }

    pub fn skip_filter(&mut self) {
        self.skips_filter = true;
    }
}
