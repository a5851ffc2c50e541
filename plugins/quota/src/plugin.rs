//! The hooks.

use std::cell::{Ref, RefCell};
use std::rc::Rc;
use std::time::Duration;

use berth_sdk::{Ability, Cycle, Events, Kind, Node, Plugin, Share, Status, Victim, plugin};
use rustc_hash::FxHashMap;

use crate::amounts::Amounts;
use crate::claims::CLAIMS;
use crate::demand::Demand;
use crate::device_names::{DEVICE_CLASSES, under_both_names};
use crate::elastic_quota::{ELASTIC_QUOTAS, ElasticQuota};
use crate::evictees::Evictees;
use crate::excess::{Excess, device_limits, holders_of_limited};
use crate::guarantee::Guarantee;
use crate::ledger::Ledger;
use crate::preemptor::Preemptor;
use crate::quotas::Quotas;
use crate::restraint::{Restraint, must_stay_owed};
use crate::stakes::Team;
use crate::standing;
use crate::usage::Usage;
use crate::victims::SYSTEM_CRITICAL;
use crate::warnings::Warnings;

#[derive(Default)]
pub struct Quota {
    ledger: RefCell<Ledger>,
    quotas: Quotas,
    evictees: RefCell<Evictees>,
    warnings: RefCell<Warnings>,
}

#[derive(Clone, Default)]
pub struct State {
    /// The pod's own team is at the `max` of this quota.
    full_quota: Option<Rc<ElasticQuota>>,
    /// Worked out when the first node's victims are chosen.
    preemptor: Option<Rc<Preemptor>>,
    /// What this cycle has looked up: `None` for a namespace with no quota, or a malformed one.
    teams: FxHashMap<Box<str>, Option<Rc<Team>>>,
}

fn refusal(cycle: &Cycle, reason: &str, message: String) -> Status {
    cycle.set_condition_reason(reason);
    Status::unresolvable(message)
}

/// Offers the team's pods that are leaving anyway, and says why the others go.
fn offer_own_pods<'a>(quota: &ElasticQuota, usage: &Usage<'_, 'a>, node: Node<'a>, victims: &mut Vec<Victim<'a>>) {
    let cycle = usage.cycle();
    let team = cycle.pod().namespace();
    let reason = format!("team {team} is at the max of {}, and has a pod of higher priority", quota.title);
    for pod in node.pods().filter(|pod| pod.namespace() == team) {
        if victims.iter().any(|victim| victim.pod().uid() == pod.uid()) {
            cycle.explain_eviction(node, pod, &reason);
        } else if usage.is_leaving(pod) {
            victims.push(Victim::new(pod));
        }
    }
}

impl Quota {
    fn current_ledger(&self, cycle: &Cycle) -> Ref<'_, Ledger> {
        self.ledger.borrow_mut().refresh(cycle);
        self.ledger.borrow()
    }

    fn is_restrained(&self, cycle: &Cycle) -> bool {
        self.evictees.borrow().has(cycle.pod(), cycle.now())
    }

    fn preemptor(&self, state: &State, cycle: &Cycle) -> Preemptor {
        let ledger = self.current_ledger(cycle);
        let usage = Usage::new(&ledger, cycle);
        let quota = self.quotas.valid(cycle.pod().namespace(), cycle.cluster());
        let restraint = self.is_restrained(cycle).then(|| Restraint::new(quota.as_deref(), &usage, &self.quotas));
        Preemptor::new(quota.filter(|_| state.full_quota.is_none()), restraint, &usage)
    }

    /// What a pod within its team's `min` may do. It evicts only for alternatives with which it stays there.
    fn claim_guarantee(&self, demand: &Demand, quota: &ElasticQuota, used: &Amounts, cycle: &Cycle) {
        let is_owed = Guarantee::of(demand, quota, used, None, cycle.cluster()).is_some();
        let is_owed_member = cycle.is_group_owed_room() == Some(true) && quota.is_within_min(used, &demand.certain);
        if is_owed || is_owed_member {
            cycle.use_saved_room();
        }
        if demand.open.is_empty() || !cycle.is_group_owed_room().unwrap_or(is_owed) {
            return;
        }
        let mut bounds = quota.min.clone();
        if is_owed && !quota.promises_any_of(&demand.certain) {
            // Only a promised alternative makes the pod owed.
            let unpromised = quota.unpromised(&demand.most(cycle.cluster()), cycle.cluster());
            bounds.add(&unpromised.iter().map(|(resource, _)| (resource, 0)).collect());
        }
        let must_stay_owed = self.is_restrained(cycle) && must_stay_owed(cycle);
        for (class, most) in device_limits(demand, &bounds, used, cycle.cluster()) {
            if must_stay_owed {
                cycle.limit_devices(class, most);
                cycle.retry_after(Duration::from_secs(1));
            } else {
                cycle.limit_devices_if_preempting(class, most);
            }
        }
    }
}

#[plugin]
impl Plugin for Quota {
    type State = State;

    const READS: &'static [Kind<'static>] = &[ELASTIC_QUOTAS];
    const OPTIONAL_READS: &'static [Kind<'static>] = &[CLAIMS, DEVICE_CLASSES];
    const USES: &'static [Ability] = &[Ability::DeviceLimits];
    const READS_POD_DOCUMENT: bool = false;
    const READS_DEVICES: bool = true;
    const EVICTS_ANY_PRIORITY: bool = true;
    const EVENTS: Events = Events::POD_REMOVED;

    fn queue_share(&self, cycle: &Cycle) -> Option<Share> {
        let pod = cycle.pod();
        let quota = self.quotas.valid(pod.namespace(), cycle.cluster())?;
        let ledger = self.current_ledger(cycle);
        let usage = Usage::new(&ledger, cycle);
        let used = usage.against_min(pod.namespace(), &[pod]);
        let standing = match Guarantee::of(&usage.demand_of(&[pod]), &quota, &used, None, cycle.cluster()) {
            Some(_) => standing::within_min(&quota, &used),
            None => standing::borrowing(&quota, &used, &usage),
        };
        Some(Share::new(pod.namespace(), standing))
    }

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        let namespace = cycle.pod().namespace();
        let cluster = cycle.cluster();
        self.evictees.borrow_mut().refresh(cycle);
        let quota = match self.quotas.of(namespace, cluster) {
            Some(Ok(quota)) => quota,
            Some(Err(problem)) => return refusal(cycle, "QuotaInvalid", problem),
            None => return Status::SKIP,
        };
        let ledger = self.current_ledger(cycle);
        let usage = Usage::new(&ledger, cycle);
        self.warnings.borrow_mut().check(&quota, &usage);

        let pods = cycle.pods_to_place();
        let mut demand = usage.demand_of(&pods);
        demand.certain.add(&under_both_names(cycle.further_requests().collect(), cluster));
        let used = usage.against_max(namespace, &pods);
        if let Some(excess) = Excess::of(&demand, &quota, &used, cluster) {
            cycle.name_blockers(excess.blockers(&demand, &usage));
            state.full_quota = Some(quota);
            return refusal(cycle, "QuotaExceeded", excess.into_message());
        }
        let limits = device_limits(&demand, &quota.max, &used, cluster);
        if pods.len() > 1 {
            cycle.name_blockers(holders_of_limited(&limits, &usage));
        }
        for (class, most) in limits {
            cycle.limit_devices(class, most);
        }
        self.claim_guarantee(&demand, &quota, &usage.without_leaving(used, namespace), cycle);
        Status::SKIP
    }

    fn choose_victims<'a>(&self, cycle: &Cycle<'a>, state: &mut State, node: Node<'a>, victims: &mut Vec<Victim<'a>>) {
        if cycle.pod().priority() >= SYSTEM_CRITICAL {
            return;
        }
        let preemptor = state.preemptor.clone().unwrap_or_else(|| Rc::new(self.preemptor(state, cycle)));
        state.preemptor = Some(Rc::clone(&preemptor));
        let ledger = self.ledger.borrow();
        let usage = Usage::new(&ledger, cycle);
        let look_up = |namespace: &str| {
            let quota = self.quotas.valid(namespace, cycle.cluster())?;
            Some(Rc::new(Team::new(quota, usage.certainly_against_min(namespace))))
        };
        let team_of =
            |namespace: &str| state.teams.entry(namespace.into()).or_insert_with(|| look_up(namespace)).clone();
        preemptor.edit(victims, node, &usage, team_of);
        if let Some(quota) = &state.full_quota {
            offer_own_pods(quota, &usage, node, victims);
        }
    }
}
