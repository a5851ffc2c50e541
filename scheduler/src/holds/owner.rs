//! Every hold, and each change to them. A change gives the events that it amounts to.

use berth_abi::{Events, PodId};

use super::nominator::Nominator;
use super::saved_room::{SavedRoom, SavedRooms};
use crate::cache::Cache;
use crate::events::EventSet;
use crate::pod_group::Seniority;

#[derive(Default)]
pub(crate) struct Holds {
    nominator: Nominator,
    saved: SavedRooms,
}

/// To other pods, room that is no longer held is as if a pod had left.
fn events_of(has_freed_room: bool) -> EventSet {
    if has_freed_room { Events::POD_REMOVED.into() } else { EventSet::NONE }
}

impl Holds {
    /// Holds room for a pod on a node, or on none.
    #[must_use]
    pub fn nominate(&mut self, pod: PodId, node: Option<&str>, cache: &mut Cache) -> EventSet {
        cache.set_nominated(pod, node.is_some());
        events_of(self.nominator.set(pod, node))
    }

    /// Ends the nomination of a pod that has been assumed on `node`.
    #[must_use]
    pub fn redeem(&mut self, pod: PodId, node: &str, cache: &mut Cache) -> EventSet {
        if self.nominated_node(pod) == Some(node) {
            // The pod takes the room that was held for it, so none is freed.
            self.nominator.remove(pod);
        }
        self.nominate(pod, None, cache)
    }

    /// Makes pods of higher priority respect the pod's nomination too.
    pub fn make_firm(&mut self, pod: PodId) {
        self.nominator.make_firm(pod);
    }

    pub fn is_firm(&self, pod: PodId) -> bool {
        self.nominator.is_firm(pod)
    }

    pub fn nominated_node(&self, pod: PodId) -> Option<&str> {
        self.nominator.node_of(pod)
    }

    pub fn nominees_on(&self, node: &str) -> impl Iterator<Item = PodId> {
        self.nominator.pods_on(node)
    }

    /// The nodes on which room is held or saved. A node may come more than once.
    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.nominator.nodes().chain(self.saved.iter().flat_map(SavedRoom::nodes))
    }

    pub fn saved_rooms(&self) -> impl Iterator<Item = &SavedRoom> {
        self.saved.iter()
    }

    /// Whether it is worth planning room for the group to save.
    pub fn may_save_for(&self, group: &str, seniority: Seniority) -> bool {
        self.saved.has_place_for(group, seniority)
    }

    pub fn would_keep(&self, room: &SavedRoom) -> bool {
        self.saved.would_keep(room)
    }

    #[must_use]
    pub fn save(&mut self, room: SavedRoom) -> EventSet {
        events_of(self.saved.insert(room))
    }

    #[must_use]
    pub fn stop_saving(&mut self, is_given_up: impl Fn(&SavedRoom) -> bool) -> EventSet {
        events_of(self.saved.remove(is_given_up))
    }
}
