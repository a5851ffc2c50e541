//! Which groups may save room, and for how long.
//!
//! Room that has been saved for as long as its group's limit is given back. No group then saves for a quarter of that
//! time, so that the pods which were kept out get their turn.

use berth_abi::{Pod, PodId};
use rustc_hash::FxHashSet;

use super::saved_room::{SavedRoom, latest_end};
use crate::clock::Millis;
use crate::pod_group::{PodGroup, Seniority};

/// Each group that saves room plans anew at every attempt, and keeps more nodes idle.
const MAX_SAVING_GROUPS: usize = 4;
const PAUSES_PER_LIMIT: Millis = 4;

/// How many groups may save room, given whether each one's wait has a known end, the most senior first.
/// The most senior always may. Others do only while every end is known, because nothing can use the room of an endless wait.
fn count_allowed(known_ends: impl Iterator<Item = bool>) -> usize {
    known_ends.take_while(|is_known| *is_known).count().clamp(1, MAX_SAVING_GROUPS)
}

#[derive(Default)]
pub(super) struct SavedRooms {
    /// The most senior first.
    rooms: Vec<SavedRoom>,
    paused_until: Millis,
    /// The pods that a group has waited for through all of its limit.
    outlasters: FxHashSet<PodId>,
}

impl SavedRooms {
    pub fn iter(&self) -> impl Iterator<Item = &SavedRoom> + Clone {
        self.rooms.iter()
    }

    fn of_group(&self, group: &str) -> Option<&SavedRoom> {
        self.iter().find(|saved| saved.group() == group)
    }

    /// For how much longer the group may not save. A group that is partly placed has a limit of its own.
    pub fn pause_left(&self, group: &PodGroup, now: Millis) -> Option<Millis> {
        Some(self.paused_until - now).filter(|left| *left > 0 && group.completion_limit.is_none())
    }

    /// Whether the pod has outlasted an earlier wait, and has no deadline within this limit either.
    pub fn is_taken_to_stay(&self, pod: Pod, limit: Millis, now: Millis) -> bool {
        self.outlasters.contains(&pod.id()) && latest_end(pod, now) > now.saturating_add(limit)
    }

    pub fn forget_pod(&mut self, pod: PodId) {
        self.outlasters.remove(&pod);
        self.rooms.retain_mut(|saved| !saved.forget_waiting_member(pod));
    }

    /// Since when the room has been idle for its group, or for a junior from which the group takes it over.
    pub fn start_of(&self, saved: &SavedRoom) -> Option<Millis> {
        let shares_a_node = |earlier: &SavedRoom| earlier.nodes().any(|node| !saved.pods_on(node).is_empty());
        let is_taken_over =
            |earlier: &&SavedRoom| earlier.yields_to(saved.group(), Some(saved.seniority())) && shares_a_node(earlier);
        self.iter().filter(is_taken_over).chain(self.of_group(saved.group())).map(SavedRoom::since).min()
    }

    pub fn next_expiry(&self) -> Option<Millis> {
        self.iter().map(SavedRoom::expires_at).min()
    }

    /// Gives back the room that has reached its limit, and tells whether there was any. `is_running_since` tells whether a
    /// pod has had its node since that time.
    #[must_use]
    pub fn expire(&mut self, now: Millis, is_running_since: impl Fn(PodId, Millis) -> bool) -> bool {
        let count = self.rooms.len();
        for saved in self.rooms.extract_if(.., |saved| saved.expires_at() <= now) {
            let pause = saved.limit() / PAUSES_PER_LIMIT;
            self.paused_until = self.paused_until.max(now + pause);
            self.outlasters.extend(saved.awaited().iter().filter(|pod| is_running_since(**pod, saved.since())));
        }
        self.rooms.len() < count
    }

    /// Whether it is worth planning the group's room.
    pub fn has_place_for(&self, group: &str, seniority: Seniority) -> bool {
        self.would_allow(group, seniority, true)
    }

    pub fn would_keep(&self, saved: &SavedRoom) -> bool {
        self.would_allow(saved.group(), saved.seniority(), saved.has_known_end())
    }

    fn would_allow(&self, group: &str, seniority: Seniority, has_known_end: bool) -> bool {
        let seniors = self.iter().filter(|saved| !saved.yields_to(group, Some(seniority)));
        let known_ends = seniors.clone().map(SavedRoom::has_known_end).chain([has_known_end]);
        seniors.count() < count_allowed(known_ends)
    }

    /// Replaces the group's room. Tells whether that freed any.
    #[must_use]
    pub fn insert(&mut self, saved: SavedRoom) -> bool {
        let has_shrunk = self.of_group(saved.group()).is_some_and(|earlier| !saved.holds_as_much_as(earlier));
        self.rooms.retain(|other| other.group() != saved.group());
        let position = self.rooms.partition_point(|other| other.seniority() <= saved.seniority());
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
