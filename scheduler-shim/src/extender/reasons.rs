//! The text that kube-scheduler is given for a rejection.
//!
//! Each new message makes kube-scheduler try the pod again at once, so a reason that keeps changing
//! is frozen.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use berth_scheduler::framework::{Diagnosis, Profile};
use berth_scheduler::text::printable;
use rustc_hash::FxBuildHasher;

const MAX_REASON_BYTES: usize = 256;
/// A message that has changed this often in a row is frozen.
const UNSTABLE_CHANGES: u32 = 2;

/// A plugin's text, fit for kube-scheduler, which uses it as a format string.
pub fn sendable(text: &str, limit: usize) -> String {
    printable(&text.replace('%', " percent"), limit)
}

struct Reason {
    /// `None` if Berth itself objects.
    plugin: Option<String>,
    text: String,
}

/// A reason for each status of a diagnosis.
pub struct Reasons {
    reasons: Vec<Reason>,
    /// The hash of the message that kube-scheduler makes of the reasons.
    message_hash: u64,
}

impl Reasons {
    pub fn of(diagnosis: &Diagnosis, profile: &Profile) -> Self {
        let reasons = diagnosis.statuses().iter().map(|status| Reason {
            plugin: status.plugin.map(|plugin| profile.plugin_name(plugin).to_owned()),
            text: sendable(&status.message(), MAX_REASON_BYTES),
        });
        Self { reasons: reasons.collect(), message_hash: FxBuildHasher.hash_one(diagnosis.message(0)) }
    }

    pub fn into_texts(self) -> Vec<String> {
        self.reasons.into_iter().map(|reason| reason.text).collect()
    }
}

/// How one pod's message has changed from call to call.
#[derive(Default)]
pub struct ReasonHistory {
    last_hash: Option<u64>,
    changes_in_a_row: u32,
    /// By plugin, the text that stands in for an unstable text.
    frozen: BTreeMap<Option<String>, String>,
}

impl ReasonHistory {
    /// Records the newest reasons, and replaces their texts if they are unstable.
    pub fn stabilize(&mut self, newest: &mut Reasons) {
        let previous = self.last_hash.replace(newest.message_hash);
        if previous.is_none_or(|hash| hash == newest.message_hash) {
            self.changes_in_a_row = 0;
            self.frozen.clear();
            return;
        }
        self.changes_in_a_row = self.changes_in_a_row.saturating_add(1);
        if self.changes_in_a_row >= UNSTABLE_CHANGES {
            for reason in &mut newest.reasons {
                let frozen = self.frozen.entry(reason.plugin.clone()).or_insert_with(|| reason.text.clone());
                reason.text.clone_from(frozen);
            }
        }
    }
}
