//! What lasts from hook to hook in one attempt to place one pod.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use berth_abi::PodId;
use berth_abi::host::Document;

use super::profile::Profile;
use crate::clock::Millis;

/// One plugin's part in a cycle.
#[derive(Default)]
pub(super) struct PluginState {
    /// It keeps something for this cycle, until Release.
    pub has_state: bool,
    pub skips_filter: bool,
    /// It failed under `onFailure: ignore`.
    pub is_ignored: bool,
    pub events: u32,
    /// At this extension point, which may take many calls.
    pub spent: Duration,
}

/// Room held for a pod, and who must leave to make it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Nomination {
    /// `None` withdraws an earlier nomination.
    pub node: Option<String>,
    pub victims: Vec<PodId>,
}

/// What plugins want written to the pod with its binding.
#[derive(Default)]
pub(crate) struct PodEdits {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

/// It must end in `Framework::release`, or plugins keep its state.
pub(crate) struct Cycle {
    pub(super) id: u64,
    pub(super) profile: Rc<Profile>,
    pub(super) pod: PodId,
    /// The whole pod, if a sandboxed plugin may ask for it.
    pub(super) document: Option<Document>,
    pub(super) queued_at: Millis,
    /// Nothing that plugins ask for is done.
    pub(super) is_dry: bool,
    pub(super) plugins: Vec<PluginState>,
    /// Notes, and the chosen node, as records.
    pub(super) input: Vec<u8>,
    /// The nodes that the last PreFilter named.
    pub(super) named_nodes: Vec<String>,
    pub(super) edits: PodEdits,
    /// Bytes of notes, labels and annotations.
    pub(super) kept_bytes: usize,
    pub(super) nomination: Option<Nomination>,
    pub(super) retry_after: Option<Millis>,
    pub(super) paused_until: Option<Millis>,
}

impl Cycle {
    pub fn new(id: u64, profile: Rc<Profile>, pod: PodId, document: Option<Document>, queued_at: Millis) -> Self {
        Self {
            id,
            plugins: profile.plugins().iter().map(|_| PluginState::default()).collect(),
            profile,
            pod,
            document,
            queued_at,
            is_dry: false,
            input: Vec::new(),
            named_nodes: Vec::new(),
            edits: PodEdits::default(),
            kept_bytes: 0,
            nomination: None,
            retry_after: None,
            paused_until: None,
        }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn pod(&self) -> PodId {
        self.pod
    }

    pub fn profile(&self) -> &Rc<Profile> {
        &self.profile
    }

    /// The soonest that a plugin has asked for the pod to be retried.
    pub fn retry_after(&self) -> Option<Millis> {
        self.retry_after
    }

    /// Until when a plugin that was backed off will not be called for this pod.
    pub fn paused_until(&self) -> Option<Millis> {
        self.paused_until
    }

    /// The name of a plugin whose state for this cycle went down with another cycle's fault.
    pub fn lost_plugin(&self) -> Option<&str> {
        let mut plugins = self.profile.plugins().iter().zip(&self.plugins);
        let (plugin, _) = plugins.find(|(plugin, state)| state.has_state && plugin.has_lost(self.id))?;
        Some(&plugin.name)
    }
}

impl Drop for Cycle {
    fn drop(&mut self) {
        for plugin in self.profile.plugins() {
            plugin.release_instance(self.id);
        }
    }
}
