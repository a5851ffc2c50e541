//! Every hold, and each change to them. A change gives the events that it amounts to.

use berth_abi::{Cluster, Events, Pod, PodId};

use super::destinations::Destinations;
use super::nominator::Nominator;
use super::promises::{Promise, Promises};
use super::saved_room::SavedRoom;
use super::saved_rooms::SavedRooms;
use crate::cache::Cache;
use crate::clock::Millis;
use crate::events::EventSet;
use crate::metrics::{Metrics, label};
use crate::pod_group::{PodGroup, Seniority};

#[derive(Default)]
pub(crate) struct Holds {
    nominator: Nominator,
    saved: SavedRooms,
    promises: Promises,
    destinations: Destinations,
}

/// To other pods, room that is no longer held is as if a pod had left.
fn events_of(has_freed_room: bool) -> EventSet {
    if has_freed_room { Events::POD_REMOVED.into() } else { EventSet::NONE }
}

impl Holds {
    /// Holds room for a pod on a node, or on none.
    #[must_use]
    pub fn nominate(&mut self, pod: PodId, node: Option<&str>, cache: &mut Cache) -> EventSet {
        cache.set_nominated(pod, node.is_some() || self.destinations.is_replacement(pod));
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

    /// Where room is held for the pod, for any reason but a group's saving.
    pub fn held_node(&self, pod: PodId) -> Option<&str> {
        self.nominated_node(pod).or_else(|| self.destinations.node_of(pod))
    }

    pub fn destinations(&self) -> &Destinations {
        &self.destinations
    }

    pub fn destinations_mut(&mut self) -> &mut Destinations {
        &mut self.destinations
    }

    /// Hands a stand-in's destination to the replacement, or takes it back. Plugins see the replacement as nominated.
    pub fn set_heir(&mut self, stand_in: PodId, heir: Option<PodId>, cache: &mut Cache) {
        let earlier = self.destinations.set_heir(stand_in, heir);
        cache.set_nominated(stand_in, false);
        for pod in earlier.into_iter().chain(heir) {
            cache.set_nominated(pod, Some(pod) == heir || self.nominated_node(pod).is_some());
        }
    }

    #[must_use]
    pub fn release_destination(&mut self, holder: PodId, cache: &mut Cache) -> EventSet {
        let heir = self.destinations.release(holder);
        if let Some(heir) = heir {
            cache.set_nominated(heir, self.nominated_node(heir).is_some());
        }
        events_of(heir.is_none_or(|heir| !cache.state_of(heir).is_placed()))
    }

    pub fn nominees_on(&self, node: &str) -> impl Iterator<Item = PodId> {
        self.nominator.pods_on(node)
    }

    /// The nodes on which room is held or saved. A node may come more than once.
    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.nominator.nodes().chain(self.saved.iter().flat_map(SavedRoom::nodes)).chain(self.destinations.nodes())
    }

    pub fn saved_rooms(&self) -> impl Iterator<Item = &SavedRoom> {
        self.saved.iter()
    }

    /// Whether it is worth planning room for the group to save.
    pub fn may_save_for(&self, group: &str, seniority: Seniority) -> bool {
        self.saved.has_place_for(group, seniority)
    }

    /// For how much longer the group may not save, because saved room has lately been given back.
    pub fn saving_pause_of(&self, group: &PodGroup, now: Millis) -> Option<Millis> {
        self.saved.pause_left(group, now)
    }

    /// Whether a group that saves for at most this long should not wait for the pod.
    pub fn is_taken_to_stay(&self, pod: Pod, limit: Millis, now: Millis) -> bool {
        self.saved.is_taken_to_stay(pod, limit, now)
    }

    /// The room as it would be kept. `None` if other groups go first.
    pub fn accept(&self, mut room: SavedRoom) -> Option<SavedRoom> {
        if let Some(since) = self.saved.start_of(&room) {
            room.backdate(since);
        }
        self.saved.would_keep(&room).then_some(room)
    }

    #[must_use]
    pub fn save(&mut self, room: SavedRoom) -> EventSet {
        events_of(self.saved.insert(room))
    }

    #[must_use]
    pub fn stop_saving(&mut self, is_given_up: impl Fn(&SavedRoom) -> bool) -> EventSet {
        events_of(self.saved.remove(is_given_up))
    }

    pub fn promises(&self) -> impl Iterator<Item = &Promise> {
        self.promises.iter()
    }

    /// Replaces what its group was promised.
    pub fn promise(&mut self, promise: Promise) {
        self.promises.insert(promise);
    }

    /// The pod has finished, or is gone.
    #[must_use]
    pub fn forget_pod(&mut self, pod: PodId) -> EventSet {
        self.saved.forget_pod(pod);
        events_of(self.promises.forget_member(pod))
    }

    /// When saved room is next given back. A pod that a promise keeps out has a timer of its own.
    pub fn next_expiry(&self) -> Option<Millis> {
        self.saved.next_expiry()
    }

    /// Ends the holds whose time is up.
    #[must_use]
    pub fn expire(&mut self, cluster: Cluster, now: Millis) -> EventSet {
        let is_running_since = |pod, since| cluster.pod_at(pod).placed_at().is_some_and(|time| time <= since);
        let has_freed_nodes = self.saved.expire(now, is_running_since);
        events_of(self.promises.expire(now) || has_freed_nodes)
    }

    pub fn update_gauges(&self, metrics: &Metrics, now: Millis) {
        metrics.saved_room_age.clear();
        for room in self.saved.iter() {
            for node in room.nodes() {
                let labels = [("group", label(room.group())), ("node", label(node))];
                metrics.saved_room_age.get_or_create(&labels).set((now - room.since()) as f64 / 1000.0);
            }
        }
    }
}
