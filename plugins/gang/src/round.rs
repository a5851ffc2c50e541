//! What the store holds about a gang that is not complete. Members are never counted here.

use std::collections::BTreeSet;

use berth_sdk::{Cycle, PodState, Resources};
use serde::{Deserialize, Serialize};

use crate::group::{Group, Members, hash};

/// The first backoff, and the least time between two rounds.
pub const MIN_PAUSE_MILLIS: i64 = 1000;
/// A record this long out of date is of a gang that is gone: no wait in Permit lasts so long.
const STALE_MILLIS: i64 = 20 * 60 * 1000;
const MAX_REMOVALS: usize = 128;

#[derive(Deserialize, Serialize)]
pub struct Round {
    /// When it began, made distinct from the round before.
    pub id: i64,
    /// How many rounds in a row have failed.
    pub failures: u32,
    pub phase: Phase,
}

#[derive(Deserialize, Serialize)]
pub enum Phase {
    /// `unfit` has the hashed UIDs of the members that found no node.
    Open {
        unfit: BTreeSet<u32>,
    },
    Paused(Pause),
}

impl Round {
    pub fn load(cycle: &Cycle, group: &Group) -> Option<Self> {
        postcard::from_bytes(cycle.store().get(&group.to_string())?).ok()
    }

    /// The round after `last`, or `last` itself if it is still open.
    pub fn open(cycle: &Cycle, last: Option<&Self>, unfit: BTreeSet<u32>) -> Self {
        let id = match last {
            Some(Self { id, phase: Phase::Open { .. }, .. }) if !unfit.is_empty() => *id,
            Some(last) => cycle.now().max(last.id.saturating_add(1)),
            None => cycle.now(),
        };
        Self { id, failures: last.map_or(0, |last| last.failures), phase: Phase::Open { unfit } }
    }

    pub fn save(&self, cycle: &Cycle, group: &Group) {
        let key = group.to_string();
        // Cleaning up whenever the store would grow keeps it bounded.
        if cycle.store().get(&key).is_none() {
            let is_live = |value| postcard::from_bytes::<Self>(value).is_ok_and(|round| !round.is_stale(cycle.now()));
            let stale = cycle.store().iter().filter(|(_, value)| !is_live(value));
            stale.take(MAX_REMOVALS).for_each(|(key, _)| cycle.store_remove(key));
        }
        cycle.store_set(&key, &postcard::to_allocvec(self).unwrap_or_default());
    }

    fn is_stale(&self, now: i64) -> bool {
        let last_use = match &self.phase {
            Phase::Open { .. } => self.id,
            Phase::Paused(pause) => pause.latest,
        };
        now.saturating_sub(last_use) > STALE_MILLIS
    }
}

/// The time between two rounds. A gang's own Unreserve wakes its members as any freed room does,
/// so the pause ends early only if the cluster has more room than when the round failed.
#[derive(Deserialize, Serialize)]
pub struct Pause {
    earliest: i64,
    latest: i64,
    shape: u64,
    free: [i64; 4],
}

impl Pause {
    pub fn new(now: i64, least: i64, most: i64, group: &Group, members: &Members) -> Self {
        let (earliest, latest) = (now.saturating_add(least), now.saturating_add(most));
        Self { earliest, latest, shape: shape(group, members), free: free(group) }
    }

    /// How long until it is worth asking again; `None` if the pause is over.
    pub fn remaining(&self, now: i64, group: &Group, members: &Members) -> Option<i64> {
        if now < self.earliest {
            return Some(self.earliest.saturating_sub(now));
        }
        // Rejected members that still hold a node would count towards the next round.
        if members.placed > members.bound {
            return Some(MIN_PAUSE_MILLIS);
        }
        let has_more_room = || free(group).iter().zip(self.free).any(|(now, then)| *now > then);
        let is_over = now >= self.latest || shape(group, members) != self.shape || has_more_room();
        (!is_over).then(|| self.latest.saturating_sub(now))
    }
}

/// Changes with the gang's size, and with the nodes, their labels and their taints.
fn shape(group: &Group, members: &Members) -> u64 {
    let size = (members.placed + members.pending.len()) as u64;
    hash((group.uid(), group.min_member().ok(), size, group.cluster.node_generation()))
}

/// The cluster's free pods, CPU, memory and other resources, with what the gang holds unbound.
fn free(group: &Group) -> [i64; 4] {
    let mut total = [0_i64; 4];
    let mut add = |sign: i64, resources: Resources| {
        let scalars = resources.scalars().iter().fold(0, |sum: i64, scalar| sum.wrapping_add(scalar.value()));
        for (total, amount) in total.iter_mut().zip([resources.pods, resources.cpu_millis, resources.memory, scalars]) {
            *total = total.wrapping_add(amount.wrapping_mul(sign));
        }
    };
    for node in group.cluster.nodes() {
        add(1, node.allocatable());
        add(-1, node.requested());
    }
    let unbound = group.pods().filter(|pod| matches!(pod.state(), PodState::Assumed | PodState::Waiting));
    unbound.for_each(|pod| add(1, pod.requests()));
    total
}
