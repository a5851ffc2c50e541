//! The status writes that wait for their turn. They are paid for by the writes that placing pods needs anyway.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use berth_abi::OwnedKind;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde_json::{Map, Value as Json};

use crate::action::{Action, ObjectRef};
use crate::clock::Millis;

/// The allowance is counted in milliseconds of waiting.
const PRICE: Millis = 1000;
/// A binding or a pod's condition comes with an event, so this keeps to an eighth of the other writes.
const EARNED_BY_A_POD: Millis = PRICE / 4;
/// What waiting alone can save up.
const BURST: Millis = 32 * PRICE;
const MAX_ALLOWANCE: Millis = 5000 * PRICE;
const URGENT_INTERVAL: Millis = 50;
const MAX_IN_FLIGHT: usize = 4;
/// For how long nothing of a kind is written after a refusal.
const PAUSE: Millis = 30_000;

/// What is known of one object whose status a plugin has set.
struct Tracked {
    object: ObjectRef,
    waiting: Option<Map<String, Json>>,
    /// A hash of the last patch. If the API server drops some of its fields, the same patch is due again and again.
    sent: Option<u64>,
    /// Writes whose results the watch has yet to show.
    echoes_due: u32,
}

#[derive(Default)]
pub(super) struct StatusWrites {
    /// By UID.
    tracked: FxHashMap<String, Tracked>,
    /// Both hold UIDs, of which some may have nothing to write any more.
    ordinary: VecDeque<String>,
    urgent: VecDeque<String>,
    allowance: Millis,
    counted_until: Millis,
    next_urgent_at: Millis,
    in_flight: usize,
    paused_until: FxHashMap<OwnedKind, Millis>,
}

impl StatusWrites {
    pub fn is_tracked(&self, uid: &str) -> bool {
        self.tracked.contains_key(uid)
    }

    pub fn waiting(&self) -> usize {
        self.tracked.values().filter(|tracked| tracked.waiting.is_some()).count()
    }

    /// Replaces the object's waiting patch. An empty patch only calls that off.
    pub fn set(&mut self, object: ObjectRef, patch: Map<String, Json>, is_urgent: bool) {
        let uid = object.uid.clone();
        let new = || Tracked { object, waiting: None, sent: None, echoes_due: 0 };
        let tracked = self.tracked.entry(uid.clone()).or_insert_with(new);
        let was_waiting = tracked.waiting.is_some();
        let is_needed = !patch.is_empty() && tracked.sent != Some(FxBuildHasher.hash_one(&patch));
        tracked.waiting = is_needed.then_some(patch);
        if is_needed && !was_waiting {
            (if is_urgent { &mut self.urgent } else { &mut self.ordinary }).push_back(uid);
        }
    }

    pub fn forget(&mut self, uid: &str) {
        self.tracked.remove(uid);
    }

    /// Notes a new version of the object, and tells whether one of our writes may have made it.
    pub fn take_echo(&mut self, uid: &str) -> bool {
        let due = self.tracked.get_mut(uid).map(|tracked| &mut tracked.echoes_due).filter(|due| **due > 0);
        due.map(|due| *due -= 1).is_some()
    }

    /// So many pods are being bound, or given a condition.
    pub fn earn(&mut self, pods: usize) {
        self.allowance = (self.allowance + pods as Millis * EARNED_BY_A_POD).min(MAX_ALLOWANCE);
    }

    pub fn next_timer(&self) -> Option<Millis> {
        let urgent = (!self.urgent.is_empty()).then_some(self.next_urgent_at);
        let ordinary = (!self.ordinary.is_empty()).then(|| self.counted_until + (PRICE - self.allowance).max(0));
        urgent.into_iter().chain(ordinary).min().filter(|_| self.in_flight < MAX_IN_FLIGHT)
    }

    /// The next write that may be made now.
    pub fn pop(&mut self, now: Millis) -> Option<Action> {
        if self.allowance < BURST {
            self.allowance = self.allowance.saturating_add(now - self.counted_until).min(BURST);
        }
        self.counted_until = now;
        while self.in_flight < MAX_IN_FLIGHT {
            let is_urgent = !self.urgent.is_empty() && now >= self.next_urgent_at;
            if !is_urgent && self.allowance < PRICE {
                return None;
            }
            let uid = if is_urgent { self.urgent.pop_front() } else { self.ordinary.pop_front() }?;
            let Some(action) = self.begin(&uid, now) else { continue };
            if is_urgent {
                self.next_urgent_at = now + URGENT_INTERVAL;
            } else {
                self.allowance -= PRICE;
            }
            return Some(action);
        }
        None
    }

    fn begin(&mut self, uid: &str, now: Millis) -> Option<Action> {
        let tracked = self.tracked.get_mut(uid)?;
        let patch = tracked.waiting.take()?;
        if self.paused_until.get(&tracked.object.kind).is_some_and(|until| now < *until) {
            return None;
        }
        tracked.sent = Some(FxBuildHasher.hash_one(&patch));
        tracked.echoes_due += 1;
        self.in_flight += 1;
        Some(Action::ObjectStatus { object: tracked.object.clone(), patch: patch.into() })
    }

    pub fn finish(&mut self) {
        self.in_flight = self.in_flight.saturating_sub(1);
    }

    /// Pauses the object's kind, and gives the end of that pause.
    pub fn fail(&mut self, object: &ObjectRef, now: Millis) -> Millis {
        if let Some(tracked) = self.tracked.get_mut(&object.uid) {
            tracked.sent = None;
            tracked.echoes_due = 0;
        }
        self.paused_until.insert(object.kind.clone(), now + PAUSE);
        now + PAUSE
    }
}
