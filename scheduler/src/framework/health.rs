//! Keeping a plugin that hangs or traps from taking the scheduler's time.
//!
//! A fault casts suspicion on the pod and on pods that look like it, which then go last in the
//! queue. If faults go on, the plugin is paused for those pods. It is paused for all only when it
//! fails on many different pods in a row, and even then not for those like a pod that it has passed.

use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash, Hasher};
use std::time::Duration;

use berth_abi::{Hook, Pod};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet, FxHasher};

use crate::clock::{Millis, millis};

/// Pods that may fail in a row before the plugin is paused for their replicas.
const TOLERATED_FAULTS: u32 = 2;
/// Past so many pods with one outline the pause covers the outline, and past so many outlines, every pod.
const TOLERATED_VARIETY: usize = 8;
const MAX_SOUND_OUTLINES: usize = 4096;
const MAX_PAUSE: Millis = 60_000;
const FORGET_AFTER: Millis = 5 * 60 * 1000;
const SWEEP_INTERVAL: Millis = 10_000;

/// Three hashes of a pod, from the most to the least particular.
#[derive(Clone, Copy)]
pub(super) struct PodShape {
    /// This pod, until it is edited.
    own: u64,
    /// Its namespace, labels, annotations and requests.
    replica: u64,
    /// Its namespace, and which labels and annotations it has.
    outline: u64,
}

impl PodShape {
    pub fn of(pod: Pod) -> Self {
        let mut outline = FxHasher::default();
        let mut values = FxHasher::default();
        pod.namespace().hash(&mut outline);
        for (key, value) in pod.labels().iter().chain(pod.annotations().iter()) {
            key.hash(&mut outline);
            value.hash(&mut values);
        }
        pod.requests().cpu_millis.hash(&mut values);
        pod.requests().memory.hash(&mut values);

        let outline = outline.finish();
        let replica = FxBuildHasher.hash_one((outline, values.finish()));
        let own = FxBuildHasher.hash_one((replica, pod.uid()));
        Self { own, replica, outline }
    }

    fn hashes(self) -> [u64; 3] {
        [self.own, self.replica, self.outline]
    }
}

/// How likely a plugin is to fail on a pod, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Suspicion {
    /// The pod stood in the queue just behind a pod that hung a plugin.
    FollowedAHang {
        arrival: Reverse<u64>,
    },
    SameOutline,
    Replica,
    /// The count lets such pods take turns.
    Offender {
        faults: u32,
    },
}

/// The faults of the pods with one hash.
struct Suspect {
    hook: Hook,
    faults: u32,
    last_fault_at: Millis,
}

/// The pods on which a hook has failed for the first time since it last succeeded.
#[derive(Default)]
struct Streak {
    faults: u32,
    replicas: FxHashSet<u64>,
    faults_by_outline: FxHashMap<u64, usize>,
    last_fault_at: Millis,
    paused_until: Millis,
}

impl Streak {
    fn covers(&self, pod: PodShape, has_sound_outline: bool) -> bool {
        let faults_of_outline = self.faults_by_outline.get(&pod.outline).copied().unwrap_or(0);
        self.replicas.contains(&pod.replica)
            || faults_of_outline > TOLERATED_VARIETY
            || (self.faults_by_outline.len() > TOLERATED_VARIETY && !has_sound_outline)
    }

    fn extend(&mut self, pod: PodShape, now: Millis, cost: Duration) {
        self.replicas.insert(pod.replica);
        *self.faults_by_outline.entry(pod.outline).or_default() += 1;
        self.faults = self.faults.saturating_add(1);
        self.last_fault_at = now;
        if let Some(doublings) = self.faults.checked_sub(TOLERATED_FAULTS + 1) {
            self.paused_until = end_of_pause(now, cost, doublings);
        }
    }
}

/// A pause starts at ten times what the fault cost, so faults take at most a tenth of the time.
fn end_of_pause(now: Millis, cost: Duration, doublings: u32) -> Millis {
    let cost = millis(cost);
    let pause = (cost * 10) << doublings.min(3);
    now + cost + pause.min(MAX_PAUSE)
}

#[derive(Default)]
pub(super) struct Health {
    suspects: FxHashMap<u64, Suspect>,
    /// By hook, so that a sound PreFilter does not hide a Filter that always hangs.
    streaks: FxHashMap<Hook, Streak>,
    /// The outlines of the pods that the plugin has seen through to a node, with no fault on their like since.
    sound_outlines: FxHashSet<u64>,
    /// The pause for the very pods that the plugin has failed on.
    offenders_paused_until: Millis,
    last_fault: String,
    next_sweep: Millis,
}

impl Health {
    /// Whether no fault is remembered, so that no pod's shape is needed.
    pub fn is_clean(&self) -> bool {
        self.suspects.is_empty() && self.streaks.is_empty()
    }

    pub fn last_fault(&self) -> &str {
        &self.last_fault
    }

    pub fn record_success(&mut self, hook: Hook, pod: PodShape) {
        self.streaks.remove(&hook);
        for hash in pod.hashes() {
            if self.suspects.get(&hash).is_some_and(|suspect| suspect.hook == hook) {
                self.suspects.remove(&hash);
            }
        }
    }

    pub fn record_placement(&mut self, pod: PodShape) {
        if self.sound_outlines.len() >= MAX_SOUND_OUTLINES {
            self.sound_outlines.clear();
        }
        self.sound_outlines.insert(pod.outline);
    }

    pub fn has_placed_like(&self, pod: PodShape) -> bool {
        self.sound_outlines.contains(&pod.outline)
    }

    pub fn record_fault(&mut self, hook: Hook, pod: PodShape, now: Millis, cost: Duration, fault: &str) {
        self.sound_outlines.remove(&pod.outline);
        if self.suspects.contains_key(&pod.own) {
            self.offenders_paused_until = end_of_pause(now, cost, 0);
        } else {
            self.streaks.entry(hook).or_default().extend(pod, now, cost);
        }
        for hash in pod.hashes() {
            let faults = self.suspects.get(&hash).map_or(0, |suspect| suspect.faults);
            self.suspects.insert(hash, Suspect { hook, faults: faults.saturating_add(1), last_fault_at: now });
        }
        self.last_fault = fault.into();
    }

    pub fn forget_old_faults(&mut self, now: Millis) {
        if now >= self.next_sweep {
            self.next_sweep = now + SWEEP_INTERVAL;
            self.suspects.retain(|_, suspect| now - suspect.last_fault_at < FORGET_AFTER);
            self.streaks.retain(|_, streak| now - streak.last_fault_at < FORGET_AFTER);
        }
    }

    pub fn suspicion(&self, pod: PodShape) -> Option<Suspicion> {
        if let Some(suspect) = self.suspects.get(&pod.own) {
            Some(Suspicion::Offender { faults: suspect.faults })
        } else if self.suspects.contains_key(&pod.replica) {
            Some(Suspicion::Replica)
        } else if self.suspects.contains_key(&pod.outline) {
            Some(Suspicion::SameOutline)
        } else {
            None
        }
    }

    /// Until when the hook is not called for this pod. Cleaning up goes on unless it is what fails.
    pub fn paused_until(&self, hook: Hook, pod: PodShape, now: Millis) -> Option<Millis> {
        let cleans_up = hook.spec().cleans_up;
        let applies = |failed: Hook| !cleans_up || failed == hook;
        let is_sound = self.has_placed_like(pod);
        let streaks = self.streaks.iter().filter(|(failed, streak)| applies(**failed) && streak.covers(pod, is_sound));
        let mut until = streaks.map(|(_, streak)| streak.paused_until).max();
        if self.suspects.get(&pod.own).is_some_and(|suspect| applies(suspect.hook)) {
            until = until.max(Some(self.offenders_paused_until));
        }
        until.filter(|until| now < *until)
    }

    /// Whether the plugin is paused for any pod.
    pub fn is_paused(&self, now: Millis) -> bool {
        now < self.offenders_paused_until || self.streaks.values().any(|streak| now < streak.paused_until)
    }
}
