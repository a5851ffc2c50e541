//! The room that waiting groups save up, as the pods that are in their way end.
//!
//! Unlike a nomination it is not written to the pods' status, which would tell an autoscaler that they have a node.

use std::collections::BTreeMap;

use berth_abi::{Pod, PodId};
use rustc_hash::FxHashSet;

use crate::clock::Millis;
use crate::pod_group::Seniority;

/// The end of a pod that has no deadline.
pub(crate) const NEVER: Millis = Millis::MAX;
/// Each group that saves room plans anew at every attempt, and keeps more nodes idle.
const MAX_SAVING_GROUPS: usize = 4;

/// When a pod that runs, or starts `now`, must have ended.
pub(crate) fn latest_end(pod: Pod, now: Millis) -> Millis {
    let start = pod.started_at().or(pod.placed_at()).unwrap_or(now);
    pod.active_deadline_seconds().map_or(NEVER, |seconds| start.saturating_add(seconds * 1000))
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

    /// Whether that group may take the room, because it is its own or a junior's.
    pub fn yields_to(&self, group: &str, seniority: Option<Seniority>) -> bool {
        self.group == group || seniority.is_some_and(|seniority| seniority < self.seniority)
    }

    fn has_known_end(&self) -> bool {
        self.until != NEVER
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
        let ends_in_time = self.has_known_end() && latest_end(pod, now) <= self.until;
        ends_in_time || pod.priority() > self.seniority.priority.0
    }

    fn holds_as_much_as(&self, earlier: &Self) -> bool {
        let keeps_node = |node: &str| self.pods_on(node).len() >= earlier.pods_on(node).len();
        self.until <= earlier.until && earlier.nodes().all(keeps_node)
    }
}

/// How many groups may save room, given whether each one's wait has a known end, the most senior first.
/// The most senior always may. Others do only while every end is known, because nothing can use the room of an endless wait.
fn count_allowed(known_ends: impl Iterator<Item = bool>) -> usize {
    known_ends.take_while(|is_known| *is_known).count().clamp(1, MAX_SAVING_GROUPS)
}

#[derive(Default)]
pub(super) struct SavedRooms {
    /// The most senior first.
    rooms: Vec<SavedRoom>,
}

impl SavedRooms {
    pub fn iter(&self) -> impl Iterator<Item = &SavedRoom> + Clone {
        self.rooms.iter()
    }

    fn of_group(&self, group: &str) -> Option<&SavedRoom> {
        self.iter().find(|saved| saved.group == group)
    }

    /// Whether it is worth planning the group's room.
    pub fn has_place_for(&self, group: &str, seniority: Seniority) -> bool {
        self.would_allow(group, seniority, true)
    }

    pub fn would_keep(&self, saved: &SavedRoom) -> bool {
        self.would_allow(&saved.group, saved.seniority, saved.has_known_end())
    }

    fn would_allow(&self, group: &str, seniority: Seniority, has_known_end: bool) -> bool {
        let seniors = self.iter().filter(|saved| !saved.yields_to(group, Some(seniority)));
        let known_ends = seniors.clone().map(SavedRoom::has_known_end).chain([has_known_end]);
        seniors.count() < count_allowed(known_ends)
    }

    /// Replaces the group's room. Tells whether that freed any.
    #[must_use]
    pub fn insert(&mut self, saved: SavedRoom) -> bool {
        let has_shrunk = self.of_group(&saved.group).is_some_and(|earlier| !saved.holds_as_much_as(earlier));
        self.rooms.retain(|other| other.group != saved.group);
        let position = self.rooms.partition_point(|other| other.seniority <= saved.seniority);
        self.rooms.insert(position, saved);

        let count = self.rooms.len();
        let allowed = count_allowed(self.iter().map(SavedRoom::has_known_end));
        self.rooms.truncate(allowed);
        has_shrunk || self.rooms.len() < count
    }

    /// Tells whether that freed any room.
    #[must_use]
    pub fn remove(&mut self, is_given_up: impl Fn(&SavedRoom) -> bool) -> bool {
        let count = self.rooms.len();
        self.rooms.retain(|saved| !is_given_up(saved));
        self.rooms.len() < count
    }
}
