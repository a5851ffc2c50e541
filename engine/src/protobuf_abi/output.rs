//! The records of one call, within the limits that the SDK keeps to.

use std::borrow::Cow;
use std::fmt::Write;

use berth_abi::Code;
use berth_abi::frame::{self, MAX_OUTPUT, Tag};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use crate::fault::Fault;

/// For a reason or a log line.
pub const MAX_TEXT: usize = 4096;
const MAX_EVENT_JSON: usize = 64 << 10;

/// At most `limit` bytes of a guest's text.
pub fn text(bytes: &[u8], limit: usize) -> Cow<'_, str> {
    let bytes = &bytes[..bytes.len().min(limit)];
    // A character that the cut split is dropped, not replaced.
    let end = match str::from_utf8(bytes) {
        Err(error) if error.error_len().is_none() => error.valid_up_to(),
        _ => bytes.len(),
    };
    String::from_utf8_lossy(&bytes[..end])
}

/// The items of a list in which each ends in a NUL.
pub fn nul_list(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == 0).filter_map(|item| item.strip_suffix(&[0]))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    regarding_reference: Option<Reference>,
    eventtype: String,
    reason: String,
    action: String,
    note: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Reference {
    kind: String,
    name: String,
}

#[derive(Default)]
pub struct Output {
    records: Vec<u8>,
    reasons: FxHashMap<String, u32>,
    rejected: FxHashSet<String>,
    is_muted: bool,
}

impl Output {
    pub fn put(&mut self, tag: Tag, fields: &[&[u8]]) -> Result<(), Fault> {
        frame::put_record(&mut self.records, tag, fields);
        if self.records.len() > MAX_OUTPUT {
            return Err(Fault::Protocol(format!("it returned more than {} KiB from one call", MAX_OUTPUT >> 10)));
        }
        Ok(())
    }

    pub fn records(&self) -> &[u8] {
        &self.records
    }

    /// Calls that the host makes of its own accord must leave no trace.
    pub fn set_muted(&mut self, is_muted: bool) {
        self.is_muted = is_muted;
    }

    /// Writes each distinct reason once.
    pub fn verdict(&mut self, code: Code, reason: &str) -> Result<i32, Fault> {
        if code == Code::Success || reason.is_empty() {
            return Ok(frame::verdict(code as u32, 0));
        }
        let number = match self.reasons.get(reason) {
            Some(number) => *number,
            // An error ends the call, so there is room for its reason.
            None if self.records.len() > MAX_OUTPUT / 2 && code != Code::Error => 0,
            None => {
                self.put(Tag::Reason, &[reason.as_bytes()])?;
                self.reasons.insert(reason.into(), self.reasons.len() as u32 + 1);
                self.reasons.len() as u32
            }
        };
        Ok(frame::verdict(code as u32, number))
    }

    /// Chatter must not crowd out what decides the pod's fate.
    fn takes_chatter(&self) -> bool {
        !self.is_muted && self.records.len() < MAX_OUTPUT / 4
    }

    /// `pairs` is a NUL list of keys and values.
    pub fn log(&mut self, severity: i32, message: &[u8], pairs: &[u8]) -> Result<(), Fault> {
        if !self.takes_chatter() {
            return Ok(());
        }
        let level = match severity {
            ..=0 => "info",
            1 => "warn",
            2.. => "error",
        };
        let mut line = text(message, MAX_TEXT).trim_end_matches('\n').to_owned();
        let mut items = nul_list(&pairs[..pairs.len().min(MAX_TEXT)]).map(String::from_utf8_lossy);
        while let Some(key) = items.next() {
            let _ = write!(line, " {key}={:?}", items.next().unwrap_or_default());
        }
        self.put(Tag::Log, &[level.as_bytes(), text(line.as_bytes(), MAX_TEXT).as_bytes()])
    }

    /// Events go on the pod being placed, so an event about another object names that object in its text.
    pub fn event(&mut self, json: &[u8], pod: &str) -> Result<(), Fault> {
        if !self.takes_chatter() || json.len() > MAX_EVENT_JSON {
            return Ok(());
        }
        let event: Event = serde_json::from_slice(json).map_err(|error| bad_json("an event", &error))?;
        let kind = if event.eventtype == "Warning" { "Warning" } else { "Normal" };
        let mut note = if event.note.is_empty() { event.action } else { event.note };
        if let Some(Reference { kind, name }) = event.regarding_reference
            && !name.is_empty()
            && (kind != "Pod" || name != pod)
        {
            note = format!("{kind} {name}: {note}");
        }
        let reason = text(event.reason.as_bytes(), 128);
        let note = text(note.as_bytes(), 1024);
        self.put(Tag::Event, &[kind.as_bytes(), reason.as_bytes(), note.as_bytes()])
    }

    pub fn reject(&mut self, uid: &str) -> Result<(), Fault> {
        if self.is_muted || !self.rejected.insert(uid.into()) {
            return Ok(());
        }
        // The word that kube-scheduler's RejectWaitingPod gives.
        self.put(Tag::Reject, &[uid.as_bytes(), b"removed"])
    }
}

pub fn bad_json(what: &str, error: &serde_json::Error) -> Fault {
    Fault::Protocol(format!("it sent {what} that cannot be read: {:.200}", error.to_string()))
}
