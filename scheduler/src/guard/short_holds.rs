//! The nodes on which the guard defends room that Berth is preempting for.
//!
//! A refused scheduler backs off and picks the same node again, so the defence lasts only while the victims stop.

use rustc_hash::FxHashMap;

use crate::clock::Millis;

/// For the last victim's deletion to show, and the preemptor to be bound.
const MARGIN: Millis = 10_000;
const MAX_HOLD: Millis = 2 * 60 * 1000;

#[derive(Default)]
pub(super) struct ShortHolds {
    /// When the defence of each node ends.
    until: FxHashMap<String, Millis>,
}

impl ShortHolds {
    /// A victim on the node has this long to stop.
    pub fn note_victim(&mut self, node: &str, grace: Millis, now: Millis) {
        self.until.retain(|_, until| *until > now);
        let until = self.until.entry(node.into()).or_default();
        *until = (*until).max(now + grace.saturating_add(MARGIN).min(MAX_HOLD));
    }

    pub fn stands_on(&self, node: &str, now: Millis) -> bool {
        self.until.get(node).is_some_and(|until| *until > now)
    }

    pub fn nodes(&self, now: Millis) -> impl Iterator<Item = &str> {
        self.until.iter().filter(move |(_, until)| **until > now).map(|(node, _)| node.as_str())
    }
}
