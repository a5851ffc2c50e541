//! The hooks.

use std::cell::{Ref, RefCell};

use berth_sdk::{Cycle, Events, Kind, Node, Plugin, Pod, Share, Status, Victim, plugin};

use crate::amounts::Amounts;
use crate::demand::CLAIMS;
use crate::device_names::DEVICE_CLASSES;
use crate::elastic_quota::{ELASTIC_QUOTAS, ElasticQuota};
use crate::excess::Excess;
use crate::ledger::Ledger;
use crate::victims::{Eviction, SYSTEM_CRITICAL, Teams};

/// A standing counts in millionths.
const WHOLE: i64 = 1_000_000;

#[derive(Default)]
pub struct Quota {
    ledger: RefCell<Ledger>,
}

#[derive(Clone, Default)]
pub struct State {
    /// Worked out when the first node's victims are chosen.
    preemptor: Option<Preemptor>,
    teams: Teams,
    excess: Option<Excess>,
}

#[derive(Clone)]
struct Preemptor {
    request: Amounts,
    is_guaranteed: bool,
}

fn millionths(part: i64, whole: i64) -> i64 {
    (i128::from(part) * i128::from(WHOLE) / i128::from(whole.max(1))).clamp(0, i128::from(WHOLE)) as i64
}

fn refusal(cycle: &Cycle, reason: &str, message: String) -> Status {
    cycle.set_condition_reason(reason);
    Status::unresolvable(message)
}

impl Quota {
    fn current_ledger(&self, cycle: &Cycle) -> Ref<'_, Ledger> {
        self.ledger.borrow_mut().refresh(cycle.cluster());
        self.ledger.borrow()
    }

    /// What a pod in a dry run adds to the use of the preemptor's team. A nominated pod counts wherever it is.
    fn share_of(&self, pod: Pod, cycle: &Cycle) -> Amounts {
        let counts = pod.namespace() == cycle.pod().namespace() && pod.state().is_placed();
        if counts { self.ledger.borrow().freed_by(pod, cycle.cluster()) } else { Amounts::default() }
    }

    fn preemptor(&self, cycle: &Cycle) -> Preemptor {
        let pod = cycle.pod();
        let ledger = self.current_ledger(cycle);
        let request = ledger.request_of(&[pod], cycle.cluster());
        let used = ledger.used_by(pod.namespace(), &[pod], cycle.cluster());
        let quota = ElasticQuota::of(pod.namespace(), cycle.cluster()).and_then(Result::ok);
        Preemptor { is_guaranteed: quota.is_some_and(|quota| quota.guarantees(&used, &request)), request }
    }
}

#[plugin]
impl Plugin for Quota {
    type State = State;

    const READS: &'static [Kind<'static>] = &[ELASTIC_QUOTAS];
    const OPTIONAL_READS: &'static [Kind<'static>] = &[CLAIMS, DEVICE_CLASSES];
    const READS_POD_DOCUMENT: bool = false;
    const READS_DEVICES: bool = true;
    const EVICTS_ANY_PRIORITY: bool = true;
    const EVENTS: Events = Events::POD_REMOVED;

    /// The teams that are still within their `min` go first, and then the one that has borrowed least.
    fn queue_share(&self, cycle: &Cycle) -> Option<Share> {
        let pod = cycle.pod();
        let cluster = cycle.cluster();
        let quota = ElasticQuota::of(pod.namespace(), cluster)?.ok()?;
        let ledger = self.current_ledger(cycle);
        let used = ledger.used_by(pod.namespace(), &[pod], cluster);
        let standing = if quota.guarantees(&used, &ledger.request_of(&[pod], cluster)) {
            let of_min = quota.min.used().map(|(resource, min)| millionths(used.get(resource), min));
            of_min.max().unwrap_or(0) - WHOLE - 1
        } else {
            let borrowed = used.used().map(|(resource, amount)| (resource, amount - quota.min.get(resource)));
            let borrowed = borrowed.filter(|(resource, amount)| *amount > 0 && *resource != "pods");
            let parts = borrowed.map(|(resource, amount)| (amount, ledger.capacity(resource, cluster)));
            // The cluster has its devices under only one of their two names.
            let parts = parts.filter(|(_, capacity)| *capacity > 0);
            parts.map(|(amount, capacity)| millionths(amount, capacity)).max().unwrap_or(0)
        };
        Some(Share::new(pod.namespace(), standing))
    }

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        let namespace = cycle.pod().namespace();
        let quota = match ElasticQuota::of(namespace, cycle.cluster()) {
            Some(Ok(quota)) => quota,
            Some(Err(problem)) => return refusal(cycle, "QuotaInvalid", problem),
            None => return Status::SKIP,
        };
        let cluster = cycle.cluster();
        let pods = cycle.pods_to_place();
        let ledger = self.current_ledger(cycle);
        let request = ledger.request_of(&pods, cluster);
        let used = ledger.used_with_victims(namespace, &pods, cluster);
        let Some(excess) = Excess::of(&quota, &used, &request) else {
            if quota.guarantees(&used, &request) {
                cycle.use_saved_room();
            }
            return Status::SKIP;
        };
        if pods.len() > 1 || !excess.yields_to_preemption(cycle.pod(), &ledger, cluster) {
            return refusal(cycle, "QuotaExceeded", excess.message().into());
        }
        state.excess = Some(excess);
        Status::SUCCESS
    }

    /// Runs only for a pod that is past `max`, and that could preempt its team's own pods.
    fn filter(&self, _: &Cycle, state: &State, _: Node) -> Status {
        match &state.excess {
            Some(excess) if excess.is_left() => Status::unschedulable(excess.message().to_owned()),
            _ => Status::SUCCESS,
        }
    }

    fn add_pod(&self, cycle: &Cycle, state: &mut State, pod: Pod, _: Node) -> Status {
        if let Some(excess) = &mut state.excess {
            excess.put_back(&self.share_of(pod, cycle));
        }
        Status::SUCCESS
    }

    fn remove_pod(&self, cycle: &Cycle, state: &mut State, pod: Pod, _: Node) -> Status {
        if let Some(excess) = &mut state.excess {
            excess.remove(&self.share_of(pod, cycle));
        }
        Status::SUCCESS
    }

    fn choose_victims<'a>(&self, cycle: &Cycle<'a>, state: &mut State, node: Node<'a>, victims: &mut Vec<Victim<'a>>) {
        if cycle.pod().priority() >= SYSTEM_CRITICAL {
            return;
        }
        let Preemptor { request, is_guaranteed } = state.preemptor.get_or_insert_with(|| self.preemptor(cycle));
        if *is_guaranteed || !victims.is_empty() {
            let ledger = &self.ledger.borrow();
            let eviction = Eviction {
                cluster: cycle.cluster(),
                ledger,
                preemptor: cycle.pod(),
                request,
                is_guaranteed: *is_guaranteed,
            };
            eviction.edit(node, victims, &mut state.teams);
        }
    }
}
