//! Pods in the order of their turns, where the pods of each share queue apart.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::rank::QueuedPod;
use crate::framework::enqueue::ShareId;

/// What plugins last said of each share. A share that is missing must be asked about again.
pub(super) type Standings = FxHashMap<ShareId, i64>;

/// No lane is empty.
#[derive(Default)]
pub(super) struct Lanes(BTreeMap<Option<ShareId>, BTreeSet<QueuedPod>>);

impl Lanes {
    pub fn insert(&mut self, queued: QueuedPod) {
        self.0.entry(queued.share).or_default().insert(queued);
    }

    pub fn remove(&mut self, queued: &QueuedPod) {
        let Some(lane) = self.0.get_mut(&queued.share) else { return };
        lane.remove(queued);
        if lane.is_empty() {
            self.0.remove(&queued.share);
        }
    }

    pub fn contains(&self, queued: &QueuedPod) -> bool {
        self.0.get(&queued.share).is_some_and(|lane| lane.contains(queued))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn heads(&self) -> impl Iterator<Item = QueuedPod> {
        self.0.values().filter_map(BTreeSet::first).copied()
    }

    pub fn first(&self, standings: &Standings) -> Option<QueuedPod> {
        let standing = |head: &QueuedPod| head.share.and_then(|share| standings.get(&share)).copied().unwrap_or(0);
        self.heads().min_by_key(|head| (head.sort_key.leading_part(), standing(head), *head))
    }

    /// The first pod of each share whose standing matters and is unknown.
    pub fn heads_without_standing(&self, standings: &Standings) -> Vec<QueuedPod> {
        let is_unknown = |head: &QueuedPod| head.share.is_some_and(|share| !standings.contains_key(&share));
        self.heads().filter(|head| self.0.len() > 1 && is_unknown(head)).collect()
    }

    #[cfg(test)]
    pub fn iter(&self) -> impl Iterator<Item = &QueuedPod> {
        self.0.values().flatten()
    }
}
