//! The pods that plugins have turned away from every node. kube-scheduler retries them neither for
//! a change to what a plugin reads, nor for one that it saw before our watch did.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::rc::Rc;

use berth_abi::{Events, NodeId};
use rustc_hash::FxBuildHasher;

use super::verbs::Exchange;
use crate::framework::{Cycle, Diagnosis};
use crate::ingest::Wants;
use crate::scheduler::{PodRef, Scheduler, Wake};
use crate::text::printable;

const CHECK_MILLIS: i64 = 250;
/// kube-scheduler retries every pod sooner than this, which renews its entry.
const FORGET_MILLIS: i64 = 10 * 60 * 1000;
/// A message that changes this often in a row, each within a second, is taken to be unstable.
const MAX_QUICK_CHANGES: u32 = 3;

struct Entry {
    pod: PodRef,
    /// The nodes that kube-scheduler found acceptable.
    nodes: Vec<NodeId>,
    had_unknown_nodes: bool,
    wake: Wake,
    rejected_at: i64,
    /// When to look again, if there is a reason to.
    check_at: Option<i64>,
    message: u64,
    quick_changes: u32,
}

#[derive(Default)]
pub struct Rejected {
    pods: BTreeMap<String, Entry>,
    changes: Wake,
    last_check: i64,
    /// The first profile's address, which a reload changes.
    config: usize,
}

impl Rejected {
    /// Notes the outcome of a filter call, and gives the text to send for each of its statuses.
    pub fn note(
        &mut self,
        scheduler: &Scheduler,
        cycle: &Cycle,
        diagnosis: &Diagnosis,
        none_fit: bool,
        had_unknown_nodes: bool,
    ) -> Vec<String> {
        let (pod, now) = (scheduler.pod_ref(cycle.pod), scheduler.framework.now);
        let (earlier, mut quick_changes) = (self.pods.remove(&pod.uid), 0);
        if none_fit {
            let message = FxBuildHasher.hash_one(diagnosis.message(0));
            quick_changes = earlier.map_or(0, |earlier| match earlier.quick_changes {
                MAX_QUICK_CHANGES => MAX_QUICK_CHANGES,
                count if earlier.message != message && now - earlier.rejected_at < 1000 => count + 1,
                _ => 0,
            });
            let wakes =
                diagnosis.plugins().into_iter().map(|plugin| Wake::of(&cycle.profile.plugins[plugin].declaration));
            let entry = Entry {
                nodes: diagnosis.iter().map(|(node, _)| node).collect(),
                wake: wakes.fold(Wake::events(Events::NODE_ADDED), Wake::with),
                rejected_at: now,
                check_at: cycle.retry_after.map(|delay| now + delay),
                pod: pod.clone(),
                had_unknown_nodes,
                message,
                quick_changes,
            };
            self.pods.insert(pod.uid, entry);
        }
        let text = |status: &crate::framework::Status| match quick_changes {
            MAX_QUICK_CHANGES => {
                format!("node(s) were rejected by plugin {}", cycle.profile.plugins[status.plugin].name)
            }
            // kube-scheduler uses the text as a format string.
            _ => status.message().replace('%', " percent"),
        };
        diagnosis.statuses.iter().map(|status| printable(&text(status), 256)).collect()
    }

    pub fn next_check(&self) -> Option<i64> {
        (!self.pods.is_empty()).then_some(self.last_check + CHECK_MILLIS)
    }

    /// Asks the plugins again about the pods that a change concerns, so that only those that now
    /// fit cost a write.
    pub fn now_fitting(&mut self, scheduler: &mut Scheduler, wants: &Wants) -> Vec<PodRef> {
        let (now, started) = (scheduler.framework.now, std::time::Instant::now());
        self.changes = self.changes.with(scheduler.take_wake());
        if now < self.last_check + CHECK_MILLIS {
            return Vec::new();
        }
        let config = scheduler.profiles().first().map_or(0, |profile| Rc::as_ptr(profile) as usize);
        let (is_reloaded, changes) =
            (std::mem::replace(&mut self.config, config) != config, std::mem::take(&mut self.changes));
        self.last_check = now;
        let mut fitting = Vec::new();
        self.pods.retain(|uid, entry| {
            if entry.had_unknown_nodes && changes.meets(Wake::events(Events::NODE_ADDED)) {
                fitting.push(entry.pod.clone());
                return false;
            } else if is_reloaded || entry.wake.meets(changes) {
                entry.check_at = Some(entry.check_at.unwrap_or(i64::MAX).min(now));
            }
            let Some(json) = scheduler.pending_json(uid) else {
                // Either our watch has not seen it yet, or it has been bound or deleted.
                return scheduler.pod_by_uid(uid).is_none() && now - entry.rejected_at < 30_000;
            };
            // kube-scheduler's calls wait meanwhile, so the rest is left for the next round.
            if entry.check_at.is_some_and(|due| due <= now) && started.elapsed().as_millis() < 25 {
                let cluster = scheduler.framework.snapshot.cluster();
                let mut nodes: Vec<_> =
                    entry.nodes.iter().copied().filter(|node| cluster.node_at(*node).is_present()).collect();
                let outcome = Exchange { scheduler, wants }.with_cycle(&json, |exchange, cycle| {
                    cycle.is_dry = true;
                    (exchange.feasible(cycle, &mut nodes).is_ok() && !nodes.is_empty(), cycle.retry_after)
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
