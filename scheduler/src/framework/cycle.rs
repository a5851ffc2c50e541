//! What lasts from hook to hook in one attempt to place one pod.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::time::Duration;

use berth_abi::PodId;
use berth_objects::Document;
use rustc_hash::FxBuildHasher;

use super::claims_state::ClaimsState;
use super::group::Scope;
use super::profile::Profile;
use crate::action::Ticket;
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
    /// Pods of higher priority must respect it too, since the victims' replacements may be among them.
    pub is_firm: bool,
}

/// What plugins want written to the pod with its binding.
#[derive(Default)]
pub(crate) struct PodEdits {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

/// That no node fits was found with the verdicts that are kept for equal pods.
pub(super) struct KnownRejection {
    /// Of those verdicts.
    pub key: Vec<u8>,
    /// How many of the profile's filters gave them.
    pub leading_filters: usize,
    /// Those filters alone rule out every node, with or without preemption.
    pub is_shared: bool,
}

/// It must end in `Framework::release`, or plugins keep its state.
pub(crate) struct Cycle {
    pub(super) id: u64,
    pub(super) profile: Rc<Profile>,
    pub(super) pod: PodId,
    /// The whole pod, if a sandboxed plugin may ask for it.
    pub(super) document: Option<Rc<Document>>,
    pub(super) queued_at: Millis,
    /// Nothing that plugins ask for is done.
    pub(super) is_dry: bool,
    pub(super) plugins: Vec<PluginState>,
    /// Requests for devices, notes, and the chosen node, as records.
    pub(super) input: Vec<u8>,
    /// The nodes that the last PreFilter named.
    pub(super) named_nodes: Vec<String>,
    /// What the last PreFilter gave in place of `Unschedulable`.
    pub(super) condition_reason: Option<String>,
    /// `None` unless the pod is tried as a member of a group.
    pub(super) scope: Option<Scope>,
    pub(super) claims: ClaimsState,
    pub(super) edits: PodEdits,
    /// Bytes of notes, labels and annotations.
    pub(super) kept_bytes: usize,
    pub(super) known_rejection: Option<KnownRejection>,
    pub(super) nomination: Option<Nomination>,
    pub(super) retry_after: Option<Millis>,
    pub(super) paused_until: Option<Millis>,
}

impl Cycle {
    pub fn new(id: u64, profile: Rc<Profile>, pod: PodId, document: Option<Rc<Document>>, queued_at: Millis) -> Self {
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
            condition_reason: None,
            scope: None,
            claims: ClaimsState::None,
            edits: PodEdits::default(),
            kept_bytes: 0,
            known_rejection: None,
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

    pub fn set_scope(&mut self, scope: Scope) {
        self.scope = Some(scope);
    }

    /// Takes over what plugins have said of when to retry another member of the pod's group.
    pub fn retry_like(&mut self, other: &Self) {
        self.retry_after = other.retry_after;
        self.paused_until = other.paused_until;
    }

    pub fn ticket(&self) -> Ticket {
        Ticket { pod: self.pod, cycle: self.id }
    }

    /// The API server has taken what PreBind asked to have written to the pod's claims.
    pub fn finish_writing_claims(&mut self, now: Millis) {
        self.claims.finish_writing(now);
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

    /// If this pod fits nowhere, a number that it shares with pods that fit nowhere for as long as it does not.
    pub fn likeness(&self, may_preempt: bool, share: impl Hash) -> Option<u64> {
        let known = self.known_rejection.as_ref().filter(|known| known.is_shared)?;
        Some(FxBuildHasher.hash_one((self.profile.name(), &known.key, may_preempt, share)))
    }

    /// Something other than the leading filters has had a say, so an equal pod may fare better.
    pub(super) fn set_rejection_apart(&mut self) {
        if let Some(known) = &mut self.known_rejection {
            known.is_shared = false;
        }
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
