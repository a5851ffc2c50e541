//! The hooks.

use std::cell::{Ref, RefCell};
use std::rc::Rc;
use std::time::Duration;

use berth_sdk::{Ability, Cycle, Events, Kind, Node, Plugin, PodState, Share, Status, Victim, plugin};
use rustc_hash::FxHashMap;

use crate::amounts::Amounts;
use crate::claims::CLAIMS;
use crate::demand::Demand;
use crate::device_names::{DEVICE_CLASSES, under_both_names};
use crate::elastic_quota::{ELASTIC_QUOTAS, ElasticQuota};
use crate::evictees::Evictees;
use crate::excess::{Excess, device_limits, holders_of_limited};
use crate::gangs;
use crate::guarantee::Guarantee;
use crate::ledger::Ledger;
use crate::quotas::Quotas;
use crate::stakes::Team;
use crate::standing;
use crate::usage::{Usage, is_nominated};
use crate::victims::{Eviction, Right, SYSTEM_CRITICAL};
use crate::warnings::Warnings;

#[derive(Default)]
pub struct Quota {
    ledger: RefCell<Ledger>,
    quotas: RefCell<Quotas>,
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

struct Preemptor {
    demand: Demand,
    /// The most that it could take.
    request: Amounts,
    unpromised: Amounts,
    /// `None` if it has no quota, or its group as a whole is not within that quota's `min`.
    quota: Option<Rc<ElasticQuota>>,
    used: Amounts,
    /// It may evict of its own team's pods only what the team has borrowed.
    spares_own_min: bool,
    /// It is kept from some alternatives while it is nominated, and must try them before it evicts again.
    is_restricted: bool,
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

    fn valid_quota(&self, namespace: &str, cycle: &Cycle) -> Option<Rc<ElasticQuota>> {
        self.quotas.borrow_mut().of(namespace, cycle.cluster())?.ok()
    }

    fn preemptor(&self, cycle: &Cycle) -> Preemptor {
        let pod = cycle.pod();
        let ledger = self.current_ledger(cycle);
        let usage = Usage::new(&ledger, cycle);
        let demand = usage.demand_of(&[pod]);
        let request = demand.most(cycle.cluster());
        let quota = self.valid_quota(pod.namespace(), cycle).filter(|_| cycle.is_group_owed_room() != Some(false));
        Preemptor {
            unpromised: quota.as_ref().map(|quota| quota.unpromised(&request, cycle.cluster())).unwrap_or_default(),
            is_restricted: !demand.open.is_empty() && quota.is_some() && self.must_stay_owed(cycle),
            request,
            demand,
            quota,
            used: usage.against_min(pod.namespace(), &[pod]),
            spares_own_min: self.evictees.borrow().has(pod, cycle.now()) && self.would_borrow(&usage),
        }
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
        let must_stay_owed = self.must_stay_owed(cycle);
        for (class, most) in device_limits(demand, &bounds, used, cycle.cluster()) {
            if must_stay_owed {
                cycle.limit_devices(class, most);
                cycle.retry_after(Duration::from_secs(1));
            } else {
                cycle.limit_devices_if_preempting(class, most);
            }
        }
    }

    /// Whether the pod has preempted, after its workload was preempted. With an alternative past `min`, that would repeat.
    fn must_stay_owed(&self, cycle: &Cycle) -> bool {
        let pod = cycle.pod();
        // A gang that is partly bound takes what it can get.
        let is_awaited = || gangs::members_with(pod, cycle.cluster()).iter().any(|it| it.state() == PodState::Bound);
        is_nominated(pod, cycle) && self.evictees.borrow().has(pod, cycle.now()) && !is_awaited()
    }

    /// Whether the pod's workload passes its team's `min` even with every pod of lower priority gone.
    fn would_borrow(&self, usage: &Usage) -> bool {
        let cycle = usage.cycle();
        let pod = cycle.pod();
        let Some(quota) = self.valid_quota(pod.namespace(), cycle) else { return false };
        let mut pending =
            if cycle.is_in_group() { gangs::members_with(pod, cycle.cluster()) } else { cycle.pods_to_place() };
        pending.retain(|member| !member.state().is_placed());
        let mut lower = usage.pods_below(pod);
        lower.retain(|other| !usage.is_leaving(*other));
        let mut used = usage.against_min(pod.namespace(), &pending);
        used.subtract(&usage.freed_by(&lower));
        Guarantee::of(&usage.demand_of(&pending), &quota, &used, None, cycle.cluster()).is_none()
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
        let quota = self.valid_quota(pod.namespace(), cycle)?;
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
        let quota = match self.quotas.borrow_mut().of(namespace, cluster) {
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
        self.claim_guarantee(&demand, &quota, &usage.against_min(namespace, &pods), cycle);
        Status::SKIP
    }

    fn choose_victims<'a>(&self, cycle: &Cycle<'a>, state: &mut State, node: Node<'a>, victims: &mut Vec<Victim<'a>>) {
        if cycle.pod().priority() >= SYSTEM_CRITICAL {
            return;
        }
        let preemptor = Rc::clone(state.preemptor.get_or_insert_with(|| Rc::new(self.preemptor(cycle))));
        let ledger = self.ledger.borrow();
        let usage = Usage::new(&ledger, cycle);
        let Preemptor { demand, request, unpromised, quota, used, spares_own_min, is_restricted } = &*preemptor;
        let guarantee = quota.as_ref().and_then(|quota| {
            if cycle.is_in_group() {
                Guarantee::of_member(demand, quota, used, node, cycle.cluster())
            } else {
                Guarantee::of(demand, quota, used, Some(node), cycle.cluster())
            }
        });
        let guarantee = guarantee.filter(|_| state.full_quota.is_none());
        if *is_restricted && guarantee.is_some() {
            return victims.clear();
        }
        let spares_own_min = *spares_own_min && guarantee.is_none();
        let team_of = |namespace: &str| {
            let look_up =
                || Some(Rc::new(Team::new(self.valid_quota(namespace, cycle)?, usage.against_min(namespace, &[]))));
            state.teams.entry(namespace.into()).or_insert_with(look_up).clone()
        };
        let request = guarantee.as_ref().map_or(request, |guarantee| &guarantee.request);
        let guarantee = guarantee.as_ref().and(quota.as_ref()).map(|quota| Right { title: &quota.title, unpromised });
        if guarantee.is_some() || !victims.is_empty() {
            Eviction { usage: &usage, node, request, guarantee, spares_own_min }.edit(victims, team_of);
        }
        if let Some(quota) = &state.full_quota {
            offer_own_pods(quota, &usage, node, victims);
        }
    }
}
