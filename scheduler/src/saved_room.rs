//! The room that one waiting group saves up, as the pods that are in its way end.
//!
//! Unlike a nomination it is not written to the pods' status, which would tell an autoscaler that they have a node.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use berth_abi::{Pod, PodId};
use rustc_hash::FxHashSet;

use crate::clock::Millis;

/// The end of a pod that has no deadline.
pub(crate) const NEVER: Millis = Millis::MAX;

/// When a pod that runs, or starts `now`, must have ended.
pub(crate) fn latest_end(pod: Pod, now: Millis) -> Millis {
    let start = pod.started_at().or(pod.placed_at()).unwrap_or(now);
    pod.active_deadline_seconds().map_or(NEVER, |seconds| start.saturating_add(seconds * 1000))
}

/// The lowest may save room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Seniority {
    pub priority: Reverse<i32>,
    pub since: Millis,
    /// Of the first member.
    pub arrival: u64,
}

pub(crate) struct SavedRoom {
    group: String,
    seniority: Seniority,
    /// When the last pod in the way must have ended.
    until: Millis,
    members: FxHashSet<PodId>,
    by_node: BTreeMap<String, Vec<PodId>>,
}

impl SavedRoom {
    pub fn new(group: &str, seniority: Seniority, until: Millis) -> Self {
        Self { group: group.into(), seniority, until, members: FxHashSet::default(), by_node: BTreeMap::new() }
    }

    pub fn add(&mut self, member: PodId, node: &str) {
        self.members.insert(member);
        self.by_node.entry(node.into()).or_default().push(member);
    }

    pub fn group(&self) -> &str {
        &self.group
    }

    pub fn seniority(&self) -> Seniority {
        self.seniority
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

    /// Whether the pod may use the room meanwhile, because it outranks the group or is gone in time.
    pub fn admits(&self, pod: Pod, now: Millis) -> bool {
        let ends_in_time = self.until != NEVER && latest_end(pod, now) <= self.until;
        ends_in_time || pod.priority() > self.seniority.priority.0
    }

    pub fn holds_as_much_as(&self, earlier: &Self) -> bool {
        let keeps_node = |node: &str| self.pods_on(node).len() >= earlier.pods_on(node).len();
        self.group == earlier.group && self.until <= earlier.until && earlier.nodes().all(keeps_node)
    }
}
