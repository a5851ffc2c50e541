//! The pods that plugins have turned away from every node. kube-scheduler retries them neither for
//! a change to what a plugin reads, nor for a change that it saw before our watch did.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use berth_abi::{Events, Kind, NodeId};
use berth_scheduler::{EventSet, Millis, PodRef, Scheduler};
use berth_snapshot::NodeKey;

use super::node_lists::NodeLists;
use super::pod::{ParsedPod, find_feasible};
use super::reasons::{ReasonHistory, Reasons};

const CHECK_INTERVAL: Millis = 250;
/// kube-scheduler's calls wait during a round of checks, so a round ends after this long and leaves the rest to the next.
const ROUND_BUDGET: Duration = Duration::from_millis(25);
/// kube-scheduler retries every pod sooner than this, which renews its entry.
const FORGET_AFTER: Millis = 10 * 60 * 1000;
/// How long our watch may take to report a pod. A pod that is still unreported by then counts as deleted.
const WATCH_DELAY: Millis = 30_000;
/// Calls further apart than this were not caused by a changing message.
const RETRY_LOOP_GAP: Millis = 60_000;
/// 16 MiB, or 200 distinct lists of 5,000 nodes.
const MAX_LISTED_NODES: usize = 1 << 20;

/// What a filter call found.
pub struct Rejection {
    pub pod: PodRef,
    pub reasons: Reasons,
    pub queueing_hints: EventSet,
    /// The delay that a plugin asked for.
    pub retry_after: Option<Millis>,
    /// Whether the pod was offered a node that our watch had not reported.
    pub had_unknown_nodes: bool,
}

struct UnschedulablePod {
    pod: PodRef,
    /// The nodes that passed kube-scheduler's filters. With no room for the list, every node is
    /// checked, at the risk of a retry that fails.
    offered: Option<Arc<[NodeKey]>>,
    had_unknown_nodes: bool,
    queueing_hints: EventSet,
    rejected_at: Millis,
    /// When to ask the plugins again, if there is a reason to.
    check_at: Option<Millis>,
    history: ReasonHistory,
}

enum Decision {
    Keep,
    Retry,
    Forget,
}

pub struct UnschedulablePods {
    by_uid: BTreeMap<String, UnschedulablePod>,
    node_lists: NodeLists<NodeKey>,
    /// What has happened since the last round.
    events: EventSet,
    last_round: Millis,
}

impl Default for UnschedulablePods {
    fn default() -> Self {
        Self {
            by_uid: BTreeMap::new(),
            node_lists: NodeLists::new(MAX_LISTED_NODES),
            events: EventSet::NONE,
            last_round: 0,
        }
    }
}

impl UnschedulablePods {
    /// Gives the reasons to send to kube-scheduler.
    pub fn add(&mut self, rejection: Rejection, offered: Vec<NodeKey>, now: Millis) -> Reasons {
        let Rejection { pod, mut reasons, queueing_hints, retry_after, had_unknown_nodes } = rejection;
        let mut history = match self.by_uid.remove(&pod.uid) {
            Some(earlier) if now - earlier.rejected_at < RETRY_LOOP_GAP => earlier.history,
            _ => ReasonHistory::default(),
        };
        history.stabilize(&mut reasons);
        let entry = UnschedulablePod {
            pod,
            offered: self.node_lists.share(offered),
            had_unknown_nodes,
            queueing_hints: queueing_hints | Events::NODE_ADDED.into(),
            rejected_at: now,
            check_at: retry_after.map(|delay| now.saturating_add(delay)),
            history,
        };
        self.by_uid.insert(entry.pod.uid.clone(), entry);
        reasons
    }

    pub fn remove(&mut self, pod: &PodRef) {
        self.by_uid.remove(&pod.uid);
    }

    /// After a reload, any pod may fit.
    pub fn check_all(&mut self, now: Millis) {
        for entry in self.by_uid.values_mut() {
            entry.check_at = Some(now);
        }
    }

    pub fn next_round(&self) -> Option<Millis> {
        (!self.by_uid.is_empty()).then_some(self.last_round + CHECK_INTERVAL)
    }

    /// The pods that kube-scheduler should try again. The plugins are asked first, so that only
    /// the pods that now fit cost a write.
    pub fn take_schedulable(&mut self, scheduler: &mut Scheduler) -> Vec<PodRef> {
        self.events |= scheduler.take_events();
        if scheduler.now() < self.last_round + CHECK_INTERVAL {
            return Vec::new();
        }
        self.last_round = scheduler.now();
        let events = std::mem::take(&mut self.events);
        let deadline = Instant::now() + ROUND_BUDGET;
        let mut schedulable = Vec::new();
        self.by_uid.retain(|_, entry| match entry.decide(scheduler, events, deadline) {
            Decision::Keep => true,
            Decision::Forget => false,
            Decision::Retry => {
                schedulable.push(entry.pod.clone());
                false
            }
        });
        self.node_lists.free_unused();
        schedulable
    }
}

impl UnschedulablePod {
    fn decide(&mut self, scheduler: &mut Scheduler, events: EventSet, deadline: Instant) -> Decision {
        let now = scheduler.now();
        if self.had_unknown_nodes && events.intersects(Events::NODE_ADDED.into()) {
            return Decision::Retry;
        }
        if self.queueing_hints.intersects(events) {
            self.check_at = Some(now);
        }
        let age = now - self.rejected_at;
        let Some(manifest) = scheduler.pending_json(&self.pod.uid) else {
            let is_bound = scheduler.pod_by_uid(&self.pod.uid).is_some();
            return if is_bound || age >= WATCH_DELAY { Decision::Forget } else { Decision::Keep };
        };
        let is_due = self.check_at.is_some_and(|due| due <= now);
        if is_due && Instant::now() < deadline && self.fits(scheduler, &manifest) {
            return Decision::Retry;
        }
        if age < FORGET_AFTER { Decision::Keep } else { Decision::Forget }
    }

    /// Asks the plugins again, and notes when they next want to be asked.
    fn fits(&mut self, scheduler: &mut Scheduler, manifest: &str) -> bool {
        self.check_at = None;
        let Ok(pod) = ParsedPod::parse(manifest, scheduler.watched_kinds().form(Kind::POD)) else { return false };
        let mut nodes = self.offered_nodes(scheduler);
        let fits = pod.run_cycle(scheduler, |framework| {
            framework.set_dry(true);
            let diagnosis = find_feasible(framework, &mut nodes);
            self.check_at = framework.retry_after().map(|delay| framework.now().saturating_add(delay));
            diagnosis.is_ok() && !nodes.is_empty()
        });
        fits.unwrap_or(false)
    }

    fn offered_nodes(&self, scheduler: &Scheduler) -> Vec<NodeId> {
        match &self.offered {
            Some(keys) => keys.iter().filter_map(|key| scheduler.snapshot().node_by_key(*key)).collect(),
            None => scheduler.cluster().nodes().map(|node| node.id()).collect(),
        }
    }
}
