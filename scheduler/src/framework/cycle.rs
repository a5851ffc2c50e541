//! What lasts from hook to hook in one attempt to place one pod.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use berth_abi::PodId;
use berth_abi::frame::{self, Tag};
use berth_objects::Document;

use super::claims_state::ClaimsState;
use super::profile::Profile;
use crate::action::Ticket;
use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::pod_group::Scope;

/// Dry runs are numbered apart, so that a cycle's id does not depend on how many were saved.
const FIRST_DRY_RUN: u64 = 1 << 62;

/// A scheduler's ids begin at a multiple of this.
const IDS_PER_SCHEDULER: u64 = 1 << 40;

/// Numbers under which plugins keep their state. None is given twice in a process, because a plugin may outlive a
/// scheduler whose last cycles have not ended.
pub(crate) struct CycleIds {
    cycles: u64,
    dry_runs: u64,
}

impl CycleIds {
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let first = NEXT.fetch_add(IDS_PER_SCHEDULER, Ordering::Relaxed) % FIRST_DRY_RUN;
        Self { cycles: first, dry_runs: first }
    }

    pub fn next_cycle(&mut self) -> u64 {
        self.cycles += 1;
        self.cycles
    }

    pub fn next_dry_run(&mut self) -> u64 {
        self.dry_runs += 1;
        FIRST_DRY_RUN + self.dry_runs
    }
}

/// One plugin's part in a cycle.
#[derive(Default)]
pub(super) struct PluginState {
    /// The plugin keeps something for this cycle, until Release.
    pub has_state: bool,
    pub skips_filter: bool,
    /// The plugin has failed under `onFailure: ignore`.
    pub is_ignored: bool,
    /// How many Kubernetes events the plugin has asked for.
    pub events: u32,
    /// The time of its calls at the current extension point.
    pub spent: Duration,
}

/// Room held for a pod, and who must leave to make it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Nomination {
    /// `None` withdraws an earlier nomination.
    pub node: Option<String>,
    pub victims: Vec<PodId>,
    /// What plugins have said of some victims, for their events.
    pub reasons: Vec<VictimReason>,
    /// Pods of higher priority must respect the room too, since the victims' replacements may be among them.
    pub is_firm: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct VictimReason {
    pub victim: PodId,
    /// Printable.
    pub text: Rc<str>,
}

/// What plugins want written to the pod with its binding.
#[derive(Default)]
pub(crate) struct PodEdits {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

/// The most devices of a class that the pod's unallocated claims may get.
pub(crate) struct DeviceLimit {
    pub class: String,
    pub most: usize,
}

/// What plugins' replies have asked for this pod. The extension point that called them takes it from here.
#[derive(Default)]
pub(crate) struct Wishes {
    /// The nodes that the last PreFilter named.
    pub named_nodes: Vec<String>,
    /// What the last PreFilter gave in place of `Unschedulable`.
    pub condition_reason: Option<String>,
    pub uses_saved_room: bool,
    /// The plugins that will not use their right to evict pods of any priority.
    pub forgone_grants: Vec<PluginIndex>,
    /// The pods whose leaving may end a PreFilter's rejection, or raise its limits.
    pub blockers: Vec<PodId>,
    /// These hold only once the pod preempts.
    pub preemption_limits: Vec<DeviceLimit>,
    pub nomination: Option<Nomination>,
    pub edits: PodEdits,
}

/// When to try the pod again, if this cycle does not place it.
#[derive(Clone, Copy, Default)]
struct Retry {
    after: Option<Millis>,
    not_before: Option<Millis>,
}

/// A cycle must end in `end_cycle`, or plugins keep its state.
pub(crate) struct Cycle {
    id: u64,
    profile: Rc<Profile>,
    pod: PodId,
    document: Option<Rc<Document>>,
    queued_at: Millis,
    scope: Option<Scope>,
    /// By position in the profile.
    plugins: Vec<PluginState>,
    input: Vec<u8>,
    /// The size of the notes, labels and annotations so far.
    kept_bytes: usize,
    claims: ClaimsState,
    wishes: Wishes,
    retry: Retry,
    is_dry: bool,
    leavers_free_devices: bool,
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
            scope: None,
            input: Vec::new(),
            kept_bytes: 0,
            claims: ClaimsState::None,
            wishes: Wishes::default(),
            retry: Retry::default(),
            is_dry: false,
            leavers_free_devices: false,
        }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn pod(&self) -> PodId {
        self.pod
    }

    pub fn ticket(&self) -> Ticket {
        Ticket { pod: self.pod, cycle: self.id % IDS_PER_SCHEDULER }
    }

    pub fn profile(&self) -> &Rc<Profile> {
        &self.profile
    }

    /// Whether a plugin has let the pod take the room that groups have saved. A member needs that of its group too.
    pub fn uses_saved_room(&self) -> bool {
        self.wishes.uses_saved_room && self.scope.as_ref().is_none_or(|scope| scope.is_owed_room)
    }

    /// Whether the plugin may add victims of any priority for this pod.
    pub fn may_use_grant(&self, plugin: PluginIndex) -> bool {
        self.profile().plugin(plugin).evicts_any_priority() && !self.wishes.forgone_grants.contains(&plugin)
    }

    /// Applies the limits that plugins have set for a pod that preempts, and tells whether there were any.
    pub fn begin_preempting(&mut self) -> bool {
        let limits = std::mem::take(&mut self.wishes.preemption_limits);
        for DeviceLimit { class, most } in &limits {
            self.claims.limit(class, *most);
        }
        !limits.is_empty()
    }

    /// Has the pods that a dry run removes give up their devices.
    pub fn let_leavers_free_devices(&mut self) {
        self.leavers_free_devices = true;
    }

    pub fn do_leavers_free_devices(&self) -> bool {
        self.leavers_free_devices || self.scope.is_some()
    }

    pub fn blockers(&self) -> &[PodId] {
        &self.wishes.blockers
    }

    /// `None` unless the pod is tried as a member of a group.
    pub fn scope(&self) -> Option<&Scope> {
        self.scope.as_ref()
    }

    pub fn set_scope(&mut self, scope: Scope) {
        let is_owed: &[u8] = if scope.is_owed_room { b"owed" } else { b"" };
        frame::put_record(&mut self.input, Tag::Group, &[scope.group.name.as_bytes(), is_owed]);
        self.scope = Some(scope);
    }

    /// The soonest that a plugin has asked for the pod to be retried.
    pub fn retry_after(&self) -> Option<Millis> {
        self.retry.after
    }

    /// Until when a plugin that was backed off will not be called for this pod.
    pub fn paused_until(&self) -> Option<Millis> {
        self.retry.not_before
    }

    /// Takes over what plugins have said of when to retry another member of the pod's group.
    pub fn retry_like(&mut self, other: &Self) {
        self.retry = other.retry;
    }

    /// The API server has taken what PreBind asked to have written to the pod's claims.
    pub fn finish_writing_claims(&mut self, now: Millis) {
        self.claims.finish_writing(now);
    }

    /// The name of a plugin whose state for this cycle went down with another cycle's fault.
    pub fn lost_plugin(&self) -> Option<&str> {
        let mut plugins = self.profile.plugins().iter().zip(&self.plugins);
        let (plugin, _) = plugins.find(|(plugin, state)| state.has_state && plugin.has_lost(self.id))?;
        Some(plugin.name())
    }

    /// Lets other cycles use this one's instances, since it now waits.
    pub fn share_instances(&self) {
        for plugin in self.profile.plugins() {
            plugin.share_instance(self.id);
        }
    }
}

/// What only the framework sees.
impl Cycle {
    /// The whole pod, if a sandboxed plugin may ask for it.
    pub(super) fn document(&self) -> Option<&Document> {
        self.document.as_deref()
    }

    pub(super) fn queued_at(&self) -> Millis {
        self.queued_at
    }

    pub(super) fn plugin(&self, index: PluginIndex) -> &PluginState {
        &self.plugins[index]
    }

    pub(super) fn plugin_mut(&mut self, index: PluginIndex) -> &mut PluginState {
        &mut self.plugins[index]
    }

    /// Gives each plugin a whole timeout again.
    pub(super) fn reset_time_spent(&mut self) {
        for plugin in &mut self.plugins {
            plugin.spent = Duration::ZERO;
        }
    }

    /// The records that every call gets: requests for devices, notes, and the chosen node.
    pub(super) fn input(&self) -> &[u8] {
        &self.input
    }

    pub(super) fn input_mut(&mut self) -> &mut Vec<u8> {
        &mut self.input
    }

    /// Counts bytes that a plugin has the cycle keep, and gives the total.
    pub(super) fn count_kept(&mut self, bytes: usize) -> usize {
        self.kept_bytes += bytes;
        self.kept_bytes
    }

    pub(super) fn claims(&self) -> &ClaimsState {
        &self.claims
    }

    pub(super) fn claims_mut(&mut self) -> &mut ClaimsState {
        &mut self.claims
    }

    pub(super) fn wishes_mut(&mut self) -> &mut Wishes {
        &mut self.wishes
    }

    pub(super) fn ask_to_retry_after(&mut self, delay: Millis) {
        self.retry.after = Some(self.retry.after.map_or(delay, |earlier| earlier.min(delay)));
    }

    pub(super) fn pause_until(&mut self, time: Millis) {
        self.retry.not_before = self.retry.not_before.max(Some(time));
    }

    /// While a cycle is dry, nothing that plugins ask for is done.
    pub(super) fn is_dry(&self) -> bool {
        self.is_dry
    }

    pub(super) fn set_dry(&mut self, is_dry: bool) {
        self.is_dry = is_dry;
    }
}

impl Drop for Cycle {
    fn drop(&mut self) {
        for plugin in self.profile.plugins() {
            plugin.release_instance(self.id);
        }
    }
}
