//! The hooks.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use berth_sdk::{Ability, Cycle, Events, Kind, Node, Plugin, Share, Status, Victim, plugin};
use rustc_hash::FxHashMap;

use crate::amounts::Amounts;
use crate::claims::CLAIMS;
use crate::demand::Demand;
use crate::device_names::{DEVICE_CLASSES, under_both_names};
use crate::elastic_quota::{ELASTIC_QUOTAS, ElasticQuota};
use crate::excess::{Excess, limit_devices};
use crate::guarantee::Guarantee;
use crate::ledger::Ledger;
use crate::quotas::Quotas;
use crate::stakes::Team;
use crate::standing;
use crate::usage::Usage;
use crate::victims::{Eviction, SYSTEM_CRITICAL, may_get_unowed};
use crate::warnings::Warnings;

#[derive(Default)]
pub struct Quota {
    ledger: RefCell<Ledger>,
    quotas: RefCell<Quotas>,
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
    /// `None` if it has no quota, or its group as a whole is not within that quota's `min`.
    quota: Option<Rc<ElasticQuota>>,
    used: Amounts,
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
        Preemptor {
            request: demand.most(cycle.cluster()),
            demand,
            quota: self.valid_quota(pod.namespace(), cycle).filter(|_| cycle.is_group_owed_room() != Some(false)),
            used: usage.against_min(pod.namespace(), &[pod]),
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
        limit_devices(&demand, &quota, &used, cycle);
        if Guarantee::of(&demand, &quota, &usage.against_min(namespace, &pods), None, cluster).is_some() {
            cycle.use_saved_room();
        }
        Status::SKIP
    }

    fn choose_victims<'a>(&self, cycle: &Cycle<'a>, state: &mut State, node: Node<'a>, victims: &mut Vec<Victim<'a>>) {
        if cycle.pod().priority() >= SYSTEM_CRITICAL {
            return;
        }
        let preemptor = Rc::clone(state.preemptor.get_or_insert_with(|| Rc::new(self.preemptor(cycle))));
        let ledger = self.ledger.borrow();
        let usage = Usage::new(&ledger, cycle);
        if let Some(quota) = &state.full_quota {
            return offer_own_pods(quota, &usage, node, victims);
        }
        let Preemptor { demand, request, quota, used } = &*preemptor;
        let guarantee =
            quota.as_ref().and_then(|quota| Guarantee::of(demand, quota, used, Some(node), cycle.cluster()));
        let guarantee = guarantee.filter(|guarantee| !may_get_unowed(guarantee, node));
        if guarantee.is_none() && victims.is_empty() {
            return;
        }
        let team_of = |namespace: &str| {
            let look_up =
                || Some(Rc::new(Team::new(self.valid_quota(namespace, cycle)?, usage.against_min(namespace, &[]))));
            state.teams.entry(namespace.into()).or_insert_with(look_up).clone()
        };
        let request = guarantee.as_ref().map_or(request, |guarantee| &guarantee.request);
        let guarantee = guarantee.as_ref().zip(quota.as_ref().map(|quota| quota.title.as_str()));
        Eviction { usage: &usage, node, request, guarantee }.edit(victims, team_of);
    }
}
