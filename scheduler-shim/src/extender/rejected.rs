//! The pods that plugins have turned away from every node. kube-scheduler retries them neither for
//! a change to what a plugin reads, nor for one that it saw before our watch did.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::rc::Rc;

use berth_abi::{Events, NodeId};
use rustc_hash::FxBuildHasher;

use super::verbs::{Exchange, feasible, sendable};
use berth_scheduler::framework::{Diagnosis, Framework};
use berth_scheduler::{EventSet, PodRef, Scheduler};

const CHECK_MILLIS: i64 = 250;
/// kube-scheduler retries every pod sooner than this, which renews its entry.
const FORGET_MILLIS: i64 = 10 * 60 * 1000;
/// Each new message makes kube-scheduler try the pod again at once, so one that changes this often
/// in a row is held still.
const UNSTABLE_CHANGES: u32 = 2;
/// Calls further apart than this are not such a loop.
const LOOP_MILLIS: i64 = 60_000;

struct Entry {
    pod: PodRef,
    /// The nodes that kube-scheduler found acceptable.
    nodes: Vec<NodeId>,
    had_unknown_nodes: bool,
    hints: EventSet,
    rejected_at: i64,
    /// When to look again, if there is a reason to.
    check_at: Option<i64>,
    /// A hash of what the plugins last said.
    message: u64,
    changes_in_a_row: u32,
    /// By plugin, the reason that stands in for an unstable one.
    held: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Rejected {
    pods: BTreeMap<String, Entry>,
    changes: EventSet,
    last_check: i64,
    /// The first profile's address, which a reload changes.
    config: usize,
}

impl Rejected {
    /// Notes the outcome of a filter call, and gives the text to send for each of its statuses.
    pub fn note(
        &mut self,
        framework: &Framework,
        diagnosis: &Diagnosis,
        none_fit: bool,
        had_unknown_nodes: bool,
    ) -> Vec<String> {
        let mut texts: Vec<_> = diagnosis.statuses().iter().map(|status| sendable(&status.message(), 256)).collect();
        let (pod, now) = (framework.pod_ref(), framework.now());
        let earlier = self.pods.remove(&pod.uid);
        if !none_fit {
            return texts;
        }
        let mut entry = Entry {
            nodes: diagnosis.iter().map(|(node, _)| node).collect(),
            hints: diagnosis.queueing_hints(framework.profile()) | Events::NODE_ADDED.into(),
            rejected_at: now,
            check_at: framework.retry_after().map(|delay| now + delay),
            message: FxBuildHasher.hash_one(diagnosis.message(0)),
            changes_in_a_row: 0,
            held: BTreeMap::new(),
            had_unknown_nodes,
            pod,
        };
        if let Some(earlier) = earlier
            && earlier.message != entry.message
            && now - earlier.rejected_at < LOOP_MILLIS
        {
            entry.changes_in_a_row = earlier.changes_in_a_row.saturating_add(1);
            if entry.changes_in_a_row >= UNSTABLE_CHANGES {
                entry.held = earlier.held;
                for (status, text) in diagnosis.statuses().iter().zip(&mut texts) {
                    let plugin = status.plugin.map_or("", |plugin| framework.profile().plugin_name(plugin)).to_owned();
                    *text = entry.held.entry(plugin).or_insert_with(|| text.clone()).clone();
                }
            }
        }
        self.pods.insert(entry.pod.uid.clone(), entry);
        texts
    }

    pub fn next_check(&self) -> Option<i64> {
        (!self.pods.is_empty()).then_some(self.last_check + CHECK_MILLIS)
    }

    /// Asks the plugins again about the pods that a change concerns, so that only those that now
    /// fit cost a write.
    pub fn now_fitting(&mut self, scheduler: &mut Scheduler) -> Vec<PodRef> {
        let (now, started) = (scheduler.now(), std::time::Instant::now());
        self.changes |= scheduler.take_events();
        if now < self.last_check + CHECK_MILLIS {
            return Vec::new();
        }
        let config = scheduler.profiles().first().map_or(0, |profile| Rc::as_ptr(profile) as usize);
        let (is_reloaded, changes) =
            (std::mem::replace(&mut self.config, config) != config, std::mem::take(&mut self.changes));
        self.last_check = now;
        let mut fitting = Vec::new();
        self.pods.retain(|uid, entry| {
            if entry.had_unknown_nodes && changes.intersects(Events::NODE_ADDED.into()) {
                fitting.push(entry.pod.clone());
                return false;
            } else if is_reloaded || entry.hints.intersects(changes) {
                entry.check_at = Some(entry.check_at.unwrap_or(i64::MAX).min(now));
            }
            let Some(json) = scheduler.pending_json(uid) else {
                // Either our watch has not seen it yet, or it has been bound or deleted.
                return scheduler.pod_by_uid(uid).is_none() && now - entry.rejected_at < 30_000;
            };
            // kube-scheduler's calls wait meanwhile, so the rest is left for the next round.
            if entry.check_at.is_some_and(|due| due <= now) && started.elapsed().as_millis() < 25 {
                let cluster = scheduler.cluster();
                let mut nodes: Vec<_> =
                    entry.nodes.iter().copied().filter(|node| cluster.node_at(*node).is_present()).collect();
                let outcome = Exchange { scheduler }.with_cycle(&json, |framework| {
                    framework.set_dry(true);
                    (feasible(framework, &mut nodes).is_ok() && !nodes.is_empty(), framework.retry_after())
                });
                let (fits, retry_after) = outcome.unwrap_or_default();
                entry.check_at = retry_after.map(|delay| now + delay);
                if fits {
                    fitting.push(entry.pod.clone());
                    return false;
                }
            }
            now - entry.rejected_at < FORGET_MILLIS
        });
        fitting
    }
}
