//! Where room has just appeared, which another scheduler may be about to give to a pod that it had rejected.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::clock::Millis;

/// kube-scheduler's longest backoff, and a second for its attempt.
const TURN: Millis = 11_000;
/// Further room lengthens a turn only by this much, so that the turn on a busy node ends.
const EXTENSION: Millis = 1000;

#[derive(Default)]
pub(super) struct Openings {
    /// When the turn on each node ends.
    nodes: FxHashMap<String, Millis>,
    ends: BTreeSet<(Millis, String)>,
    /// When the turn for freed devices ends. It is the same on every node, since some devices belong to none.
    devices: Option<Millis>,
}

fn end_of_turn(running: Option<Millis>, now: Millis) -> Millis {
    running.map_or(now + TURN, |end| end.max(now + EXTENSION))
}

impl Openings {
    pub fn open_node(&mut self, node: &str, now: Millis) {
        self.set_end(node, end_of_turn(self.nodes.get(node).copied(), now));
    }

    /// Another scheduler has used some of the node's room, and gets a whole turn for the rest.
    pub fn renew_node(&mut self, node: &str, now: Millis) {
        if self.is_node_open(node) {
            self.set_end(node, now + TURN);
        }
    }

    pub fn open_devices(&mut self, now: Millis) {
        self.devices = Some(end_of_turn(self.devices, now));
    }

    pub fn is_node_open(&self, node: &str) -> bool {
        self.nodes.contains_key(node)
    }

    pub fn are_devices_open(&self) -> bool {
        self.devices.is_some()
    }

    pub fn next_end(&self) -> Option<Millis> {
        self.ends.first().map(|(end, _)| *end).into_iter().chain(self.devices).min()
    }

    pub fn expire(&mut self, now: Millis) {
        self.devices.take_if(|end| *end <= now);
        while self.ends.first().is_some_and(|(end, _)| *end <= now) {
            if let Some((_, node)) = self.ends.pop_first() {
                self.nodes.remove(&node);
            }
        }
    }

    fn set_end(&mut self, node: &str, end: Millis) {
        if let Some(earlier) = self.nodes.insert(node.into(), end) {
            self.ends.remove(&(earlier, node.into()));
        }
        self.ends.insert((end, node.into()));
    }
}
