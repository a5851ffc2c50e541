//! The hooks.

use std::cell::{Ref, RefCell};

use berth_sdk::{Cycle, Events, Kind, Node, Plugin, Share, Status, Victim, plugin};

use crate::amounts::{Amounts, quantity};
use crate::demand::CLAIMS;
use crate::elastic_quota::{ELASTIC_QUOTAS, ElasticQuota};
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
    const OPTIONAL_READS: &'static [Kind<'static>] = &[CLAIMS];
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
            borrowed.map(|(resource, amount)| millionths(amount, ledger.capacity(resource, cluster))).max().unwrap_or(0)
        };
        Some(Share::new(pod.namespace(), standing))
    }

    fn pre_filter(&self, cycle: &Cycle, _: &mut State) -> Status {
        let namespace = cycle.pod().namespace();
        let quota = match ElasticQuota::of(namespace, cycle.cluster()) {
            Some(Ok(quota)) => quota,
            Some(Err(problem)) => return refusal(cycle, "QuotaInvalid", problem),
            None => return Status::SKIP,
        };
        let pods = cycle.pods_to_place();
        let ledger = self.current_ledger(cycle);
        let used = ledger.used_by(namespace, &pods, cycle.cluster());
        for (resource, amount) in ledger.request_of(&pods, cycle.cluster()).used() {
            let Some(max) = quota.max.named(resource) else { continue };
            if used.get(resource).saturating_add(amount) > max {
                let [used, amount, max] = [used.get(resource), amount, max].map(|it| quantity(resource, it));
                let message = format!(
                    "{} has no room for {amount} more {resource}: {used} is used, and max is {max}",
                    quota.title
                );
                return refusal(cycle, "QuotaExceeded", message);
            }
        }
        Status::SKIP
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
