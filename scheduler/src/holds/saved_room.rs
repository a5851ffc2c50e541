//! The room that a waiting group saves up, as the pods that are in its way end.
//!
//! Unlike a nomination it is not written to the pods' status, which would tell an autoscaler that they have a node.

use std::collections::BTreeMap;

use berth_abi::{Pod, PodId};
use rustc_hash::FxHashSet;

use crate::clock::Millis;
use crate::pod_group::{PodGroup, Seniority};

/// The end of a pod that has no deadline.
pub(crate) const NEVER: Millis = Millis::MAX;

/// When a pod that runs, or starts `now`, must have ended.
pub(crate) fn latest_end(pod: Pod, now: Millis) -> Millis {
    let start = pod.started_at().or(pod.placed_at()).unwrap_or(now);
    pod.active_deadline_seconds().map_or(NEVER, |seconds| start.saturating_add(seconds * 1000))
}

const LIMITS_IN_SIGHT: Millis = 4;
/// For a pod that has passed its deadline.
const TIME_TO_STOP: Millis = 60_000;

pub(crate) struct SavedRoom {
    group: String,
    seniority: Seniority,
    since: Millis,
    planned_at: Millis,
    limit: Millis,
    /// The placed members that wait for the rest. While there are any, even a pod that is owed room leaves this alone.
    waiting_members: FxHashSet<PodId>,
    /// The pods in the way.
    awaited: Vec<PodId>,
    /// When the last of them must have ended.
    until: Millis,
    members: FxHashSet<PodId>,
    by_node: BTreeMap<String, Vec<PodId>>,
}

impl SavedRoom {
    pub fn new(group: &PodGroup, seniority: Seniority, awaited: Vec<PodId>, until: Millis, now: Millis) -> Self {
        Self {
            group: group.name.clone(),
            seniority,
            since: now,
            planned_at: now,
            limit: group.saving_limit,
            waiting_members: FxHashSet::default(),
            awaited,
            until,
            members: FxHashSet::default(),
            by_node: BTreeMap::new(),
        }
    }

    /// The room has been kept since before this plan.
    pub fn backdate(&mut self, since: Millis) {
        self.since = since;
    }

    pub fn since(&self) -> Millis {
        self.since
    }

    pub fn limit(&self) -> Millis {
        self.limit
    }

    /// A wait whose end is in sight is seen through, since pods that end in time use the room meanwhile.
    pub fn expires_at(&self) -> Millis {
        // An earlier plan may have had its end in sight, and so have passed the limit.
        let at_limit = self.since.saturating_add(self.limit).max(self.planned_at + 1);
        let horizon = self.since.saturating_add(self.limit.saturating_mul(LIMITS_IN_SIGHT));
        if self.until <= horizon { at_limit.max(self.until.saturating_add(TIME_TO_STOP)) } else { at_limit }
    }

    pub fn seniority(&self) -> Seniority {
        self.seniority
    }

    pub fn awaited(&self) -> &[PodId] {
        &self.awaited
    }

    pub fn add(&mut self, member: PodId, node: &str) {
        self.members.insert(member);
        self.by_node.entry(node.into()).or_default().push(member);
    }

    pub fn set_waiting_members(&mut self, members: impl Iterator<Item = PodId>) {
        self.waiting_members = members.collect();
    }

    /// Tells whether the pod was the last, so that the group no longer goes before its seniors.
    pub fn forget_waiting_member(&mut self, pod: PodId) -> bool {
        self.waiting_members.remove(&pod) && self.waiting_members.is_empty()
    }

    pub fn group(&self) -> &str {
        &self.group
    }

    /// Whether that group may take the room, because it is its own or a junior's.
    pub fn yields_to(&self, group: &str, seniority: Option<Seniority>) -> bool {
        self.group == group || seniority.is_some_and(|seniority| seniority < self.seniority)
    }

    pub fn has_known_end(&self) -> bool {
        self.until != NEVER
    }

    /// When the last of the pods in the way must have ended.
    pub fn known_end(&self) -> Option<Millis> {
        self.has_known_end().then_some(self.until)
    }

    pub fn is_for(&self, pod: PodId) -> bool {
        self.members.contains(&pod)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.by_node.keys().map(String::as_str)
    }

    pub fn pods_on(&self, node: &str) -> &[PodId] {
        self.by_node.get(node).map_or(&[], Vec::as_slice)
    }

    /// Whether the pod may use the room meanwhile, because it outranks the group, is owed room or is gone in time.
    pub fn admits(&self, pod: Pod, is_owed_room: bool, now: Millis) -> bool {
        let ends_in_time = self.has_known_end() && latest_end(pod, now) <= self.until;
        ends_in_time || (is_owed_room && self.waiting_members.is_empty()) || pod.priority() > self.seniority.priority.0
    }

    pub fn holds_as_much_as(&self, earlier: &Self) -> bool {
        let keeps_node = |node: &str| self.pods_on(node).len() >= earlier.pods_on(node).len();
        self.until <= earlier.until && earlier.nodes().all(keeps_node)
    }
}
