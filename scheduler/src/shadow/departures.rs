//! The bound pods that have lately gone or changed. The other scheduler may have decided before it saw that, so each
//! departure can be taken back.

use std::collections::VecDeque;
use std::sync::Arc;

use berth_abi::Kind;
use berth_objects::PodRecord;
use rustc_hash::FxHashMap;

use crate::clock::Millis;
use crate::ingest::Change;
use crate::judgement::Verdict;
use crate::scheduler::Scheduler;

/// kube-scheduler waits as long for a pod's volumes, between its decision and the binding.
const KEPT_FOR: Millis = 600_000;
/// So many are taken back for one binding, and so each is kept until as many later ones have come.
const MAX_KEPT: usize = 4096;

struct Departure {
    seen_at: Millis,
    before: Box<PodRecord>,
    /// `None` if the pod has been deleted.
    after: Option<Box<PodRecord>>,
}

/// Every change goes to the scheduler through this.
#[derive(Default)]
pub(super) struct Departures {
    /// The version of each bound pod that other pods' affinity and spread go by.
    bound: FxHashMap<String, Box<PodRecord>>,
    /// The oldest is first.
    recent: VecDeque<Departure>,
}

fn set(scheduler: &mut Scheduler, uid: &str, version: Option<&PodRecord>) {
    let change = match version {
        Some(pod) => Change::Pod(Box::new(pod.clone()), None),
        None => Change::Deleted { kind: Arc::new(Kind::POD.into()), key: uid.into() },
    };
    let _ = scheduler.apply(change);
}

fn looks_different(one: &PodRecord, other: &PodRecord) -> bool {
    let [one, other] = [one.detail(), other.detail()];
    one.labels != other.labels
        || one.terminating != other.terminating
        || one.phase.is_finished() != other.phase.is_finished()
}

impl Departures {
    pub fn apply(&mut self, scheduler: &mut Scheduler, change: Change, seen_at: Millis) {
        let departure = match &change {
            Change::Pod(pod, None) => {
                let before = self.bound.insert(pod.uid().into(), pod.clone());
                before.filter(|before| looks_different(before, pod)).map(|before| (before, Some(pod.clone())))
            }
            Change::Deleted { kind, key } if kind.as_kind() == Kind::POD => self.bound.remove(key).zip(Some(None)),
            _ => None,
        };
        self.recent.extend(departure.map(|(before, after)| Departure { seen_at, before, after }));
        while self.recent.len() > MAX_KEPT || self.recent.front().is_some_and(|it| it.seen_at + KEPT_FOR < seen_at) {
            self.recent.pop_front();
        }
        // The scheduler keeps what it has no room for, and judges no pod until then.
        let _ = scheduler.apply(change);
    }

    /// Takes back one departure after another, as far as those seen at `since`, until `judge` finds no fault. Then it
    /// applies them again.
    pub fn excuse(
        &self,
        scheduler: &mut Scheduler,
        since: Millis,
        judge: impl Fn(&mut Scheduler) -> Verdict,
    ) -> Option<Verdict> {
        let mut taken_back = Vec::new();
        let mut excuse = None;
        for departure in self.recent.iter().rev().take_while(|departure| departure.seen_at >= since) {
            let before = &departure.before;
            // The room of a pod that has gone may have been given to another since.
            let holds_room = self.bound.get(before.uid()).is_some_and(|pod| !pod.detail().phase.is_finished());
            let bare = (!holds_room).then(|| before.without_needs());
            set(scheduler, before.uid(), Some(bare.as_ref().unwrap_or(before)));
            taken_back.push(departure);
            excuse = Some(judge(scheduler)).filter(Verdict::is_feasible);
            if excuse.is_some() {
                break;
            }
        }
        for departure in taken_back.into_iter().rev() {
            set(scheduler, departure.before.uid(), departure.after.as_deref());
        }
        excuse
    }
}
