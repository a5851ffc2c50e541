//! Another scheduler, as its pods show it.

use std::collections::BTreeSet;

use berth_abi::{Cluster, Node, Pod, PodId};
use rustc_hash::FxHashMap;

use super::classes::{Class, Classes};
use super::contest::{Contest, Demand, Stake};
use super::openings::Openings;
use crate::clock::Millis;

/// A scheduler that does nothing for this long has passed its untried pods by.
const PATIENCE: Millis = 5000;
/// So has a scheduler that has dealt with a pod this much newer.
const OVERTAKEN_AFTER: Millis = 30_000;
/// A scheduler that has passed pods by this often, with nothing done in between, is not running.
const MAX_SILENCES: u32 = 2;
/// With more kinds of pod at their turn than this, every node counts as contested.
const MAX_CLASSES: usize = 256;
/// For this long after a binding, so many more pods like it are expected.
const WAKE: Millis = 1000;
const EXPECTED_FOLLOWERS: i64 = 2;
const MAX_WAKES: usize = 16;
/// On a busy cluster pods are always expected, so only pods of ours that are younger than this wait for them.
const MAX_WAIT_FOR_FOLLOWERS: Millis = 30_000;

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Untried {
        since: Millis,
    },
    Unschedulable,
    /// The pod holds nothing up. If its scheduler was silent then, and `may_return`, it counts again when that ends.
    PassedBy {
        may_return: bool,
    },
}

struct Rival {
    standing: Standing,
    has_returned: bool,
}

/// What a pod that has just been bound asked for.
struct Wake {
    demand: Demand,
    until: Millis,
}

#[derive(Default)]
pub(super) struct OtherScheduler {
    pods: FxHashMap<PodId, Rival>,
    untried: Classes,
    untried_by_age: BTreeSet<(Millis, PodId)>,
    unschedulable: Classes,
    /// The oldest first.
    wakes: Vec<Wake>,
    last_activity: Millis,
    silences: u32,
}

impl OtherScheduler {
    pub fn is_idle(&self) -> bool {
        self.pods.is_empty() && self.wakes.is_empty()
    }

    /// The scheduler seems not to be running, so its new pods get no turn.
    fn is_silent(&self) -> bool {
        self.silences >= MAX_SILENCES
    }

    /// Takes a version of a pending pod.
    pub fn observe(&mut self, pod: Pod, is_unschedulable: bool, cluster: Cluster, now: Millis) {
        let before = self.pods.get(&pod.id()).map(|rival| rival.standing);
        let standing = match before {
            _ if is_unschedulable => Standing::Unschedulable,
            None if self.is_silent() => Standing::PassedBy { may_return: true },
            None | Some(Standing::Unschedulable) => Standing::Untried { since: now },
            Some(standing) => standing,
        };
        self.set(pod, standing, cluster);
        if is_unschedulable && let Some(before) = before.filter(|before| *before != Standing::Unschedulable) {
            self.note_activity(before, cluster, now);
        }
    }

    /// The scheduler has bound the pod.
    pub fn note_binding(&mut self, pod: Pod, cluster: Cluster, now: Millis) {
        let Some(rival) = self.remove_rival(pod.id()) else { return };
        self.note_activity(rival.standing, cluster, now);
        let demand = Demand::of(pod);
        self.wakes.retain(|wake| wake.demand != demand);
        if self.wakes.len() == MAX_WAKES {
            self.wakes.remove(0);
        }
        self.wakes.push(Wake { demand, until: now + WAKE });
    }

    pub fn remove(&mut self, pod: PodId) {
        self.remove_rival(pod);
    }

    /// When a turn next ends by itself.
    pub fn next_end(&self) -> Option<Millis> {
        self.end_of_patience().into_iter().chain(self.wakes.first().map(|wake| wake.until)).min()
    }

    pub fn expire(&mut self, cluster: Cluster, now: Millis) {
        self.wakes.retain(|wake| wake.until > now);
        if self.end_of_patience().is_some_and(|end| end <= now) {
            self.silences += 1;
            self.pass_by_until(now, true, cluster);
        }
    }

    /// Whether the scheduler might give the node to pods with which ours would collide.
    pub fn contests(
        &self,
        stake: Stake,
        pod: Pod,
        node: Node,
        cluster: Cluster,
        openings: &Openings,
        now: Millis,
    ) -> bool {
        let is_node_open = openings.is_node_open(node.name());
        let may_be_retried = |class: &&Class| {
            is_node_open || class.first().is_some_and(|first| cluster.pod_at(*first).has_resource_claims())
        };
        let unschedulable = (is_node_open || openings.are_devices_open()).then_some(&self.unschedulable);
        let retried =
            unschedulable.into_iter().flat_map(|classes| classes.for_node(node.name())).filter(may_be_retried);

        let mut contest = Contest::new(stake, pod, node, cluster);
        for (position, class) in self.untried.for_node(node.name()).chain(retried).enumerate() {
            contest.add_class(class);
            if contest.is_contested() || position >= MAX_CLASSES {
                return true;
            }
        }
        if now.saturating_sub(pod.created_at()) < MAX_WAIT_FOR_FOLLOWERS {
            for wake in &self.wakes {
                contest.add_expected(&wake.demand, EXPECTED_FOLLOWERS);
            }
        }
        contest.is_contested()
    }

    fn end_of_patience(&self) -> Option<Millis> {
        let (oldest, _) = self.untried_by_age.first()?;
        Some(self.last_activity.max(*oldest) + PATIENCE)
    }

    /// The scheduler has dealt with a pod that stood like this.
    fn note_activity(&mut self, standing: Standing, cluster: Cluster, now: Millis) {
        self.last_activity = now;
        if let Standing::Untried { since } = standing {
            self.pass_by_until(since - OVERTAKEN_AFTER, false, cluster);
        }
        if std::mem::take(&mut self.silences) == 0 {
            return;
        }
        // A scheduler that is back goes through its backlog. A pod that it still passes by does not return again.
        let returning = self.pods.iter().filter(|(_, rival)| rival.standing == Standing::PassedBy { may_return: true });
        for pod in Vec::from_iter(returning.map(|(pod, _)| *pod)) {
            self.set(cluster.pod_at(pod), Standing::Untried { since: now }, cluster);
            self.pods.entry(pod).and_modify(|rival| rival.has_returned = true);
        }
    }

    /// Ends the turn of the untried pods that had come by this time.
    fn pass_by_until(&mut self, time: Millis, may_return: bool, cluster: Cluster) {
        while let Some(&(_, pod)) = self.untried_by_age.first().filter(|(since, _)| *since <= time) {
            let may_return = may_return && self.pods.get(&pod).is_some_and(|rival| !rival.has_returned);
            self.set(cluster.pod_at(pod), Standing::PassedBy { may_return }, cluster);
        }
    }

    fn set(&mut self, pod: Pod, standing: Standing, cluster: Cluster) {
        let has_returned = self.remove_rival(pod.id()).is_some_and(|rival| rival.has_returned);
        match standing {
            Standing::Untried { since } => {
                self.untried.insert(pod, cluster);
                self.untried_by_age.insert((since, pod.id()));
            }
            Standing::Unschedulable => self.unschedulable.insert(pod, cluster),
            Standing::PassedBy { .. } => {}
        }
        self.pods.insert(pod.id(), Rival { standing, has_returned });
    }

    fn remove_rival(&mut self, pod: PodId) -> Option<Rival> {
        let rival = self.pods.remove(&pod)?;
        match rival.standing {
            Standing::Untried { since } => {
                self.untried.remove(pod);
                self.untried_by_age.remove(&(since, pod));
            }
            Standing::Unschedulable => self.unschedulable.remove(pod),
            Standing::PassedBy { .. } => {}
        }
        Some(rival)
    }
}
