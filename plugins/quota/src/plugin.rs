//! The hooks.

use std::cell::{Ref, RefCell};
use std::rc::Rc;
use std::time::Duration;

use berth_sdk::{Ability, Cycle, Events, Kind, Node, Plugin, Pod, Report, Share, Status, Victim, plugin};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::blockers::{Reclaimed, blockers, holders_of_limited, reclaim};
use crate::claims::CLAIMS;
use crate::demand::Demand;
use crate::device_names::{DEVICE_CLASSES, under_both_names};
use crate::evictees::Evictees;
use crate::excess::{Ceiling, Excess, device_limits};
use crate::guarantee::Petition;
use crate::ledger::Ledger;
use crate::lineage::Lineage;
use crate::marks::{self, KOORDINATOR_QUOTA, POD_GROUPS, PREEMPTABLE};
use crate::preemptor::{Limits, Preemptor, petition_of, remember_owing_level};
use crate::restraint::must_stay_owed;
use crate::stakes::Holdings;
use crate::standing;
use crate::status::Reporter;
use crate::teams::{ELASTIC_QUOTAS, KOORDINATOR_QUOTAS, Membership, NAMESPACES, QUEUES, Team};
use crate::usage::Usage;
use crate::victims::SYSTEM_CRITICAL;
use crate::warnings::Warnings;

/// A pod's start may be recorded this many milliseconds after its placement.
const LATE_START: i64 = 60_000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    min_runtime_seconds: u32,
}

#[derive(Default)]
pub struct Quota {
    /// In milliseconds.
    min_runtime: i64,
    ledger: RefCell<Ledger>,
    evictees: RefCell<Evictees>,
    warnings: RefCell<Warnings>,
    reporter: RefCell<Reporter>,
}

#[derive(Clone, Default)]
pub struct State {
    /// Set if the pod would pass a `max`.
    blockage: Option<Rc<Blockage>>,
    /// Worked out when the first node's victims are chosen.
    preemptor: Option<Rc<Preemptor>>,
    holdings: Holdings,
}

/// Why the pods go that make room below a `max`.
struct Blockage {
    team: Rc<Team>,
    own_reason: String,
    /// The reason and reluctance of other teams' pods, by UID.
    reclaimed: FxHashMap<String, (String, u32)>,
}

fn refusal(cycle: &Cycle, reason: &str, message: String) -> Status {
    cycle.set_condition_reason(reason);
    Status::unresolvable(message)
}

/// A gang is evicted as one, so it must count as one.
fn check_gang<'a>(pods: &[Pod<'a>], team: &Team, usage: &Usage<'_, 'a>) -> Result<(), String> {
    let cycle = usage.cycle();
    if !pods.iter().all(|pod| usage.is_in(team, *pod)) {
        return Err("its members ask for different queues".into());
    }
    let is_protected = !cycle.is_in_group() && pods.iter().any(|pod| marks::is_protected(*pod));
    if is_protected && !marks::members_with(cycle.pod(), cycle.cluster()).into_iter().all(marks::is_protected) {
        return Err(format!("only some of the gang's members have {PREEMPTABLE}: false; give it to all or to none"));
    }
    Ok(())
}

impl Blockage {
    /// Offers the blockers that priority does not, and says why each goes.
    fn offer<'a>(&self, usage: &Usage<'_, 'a>, node: Node<'a>, victims: &mut Vec<Victim<'a>>) {
        for pod in node.pods() {
            let is_offered = victims.iter().any(|victim| victim.pod().uid() == pod.uid());
            if let Some((reason, reluctance)) = self.reclaimed.get(pod.uid()) {
                let mut victim = Victim::new(pod);
                victim.set_reluctance(*reluctance);
                victims.retain(|other| other.pod().uid() != pod.uid());
                victims.push(victim);
                usage.cycle().explain_eviction(node, pod, reason);
            } else if is_offered && usage.is_in(&self.team, pod) {
                usage.cycle().explain_eviction(node, pod, &self.own_reason);
            } else if !is_offered && usage.is_leaving(pod) && pod.priority() < SYSTEM_CRITICAL {
                victims.push(Victim::new(pod));
            }
        }
    }
}

impl Quota {
    fn current_ledger(&self, cycle: &Cycle) -> Ref<'_, Ledger> {
        self.ledger.borrow_mut().refresh(cycle);
        self.ledger.borrow()
    }

    /// The team of the cycle's pod, if it has one. An error is a sentence on why the pod cannot be placed.
    fn team_of(&self, cycle: &Cycle) -> Result<Option<Rc<Team>>, String> {
        let pod = cycle.pod();
        let mut ledger = self.ledger.borrow_mut();
        ledger.refresh_teams(cycle.cluster());
        match ledger.teams().membership(pod.namespace(), marks::wish_of(pod, cycle.cluster())) {
            Membership::In(team) => team.refusal().map_or_else(|| Ok(Some(Rc::clone(team))), Err),
            Membership::MissingQueue(name) => Err(format!("Queue {name} not found")),
            Membership::Unclear(problem) => Err(problem.into()),
            Membership::NoTeam if pod.label(KOORDINATOR_QUOTA).is_some() => Err(format!(
                "Berth does not support the label {KOORDINATOR_QUOTA}; give the namespace a quota or queue"
            )),
            Membership::NoTeam => Ok(None),
        }
    }

    fn limits(&self, cycle: &Cycle) -> Limits {
        let started_by = if self.min_runtime > 0 { cycle.now() - self.min_runtime } else { i64::MAX };
        Limits { is_restrained: self.evictees.borrow().has(cycle.pod(), cycle.now()), started_by }
    }

    /// No event tells an owed pod that a borrower has had its least running time.
    fn await_young_pods(&self, cycle: &Cycle) {
        if self.min_runtime > 0 && self.ledger.borrow().latest_placement() + LATE_START > cycle.now() - self.min_runtime
        {
            cycle.retry_after(Duration::from_millis((self.min_runtime / 10).clamp(1000, 30_000).unsigned_abs()));
        }
    }

    /// Names the pods that could make room below `max`.
    fn name_blockers(&self, excess: &Excess, demand: &Demand, lineage: Lineage, usage: &Usage) -> Blockage {
        let cycle = usage.cycle();
        let team = Rc::clone(&lineage.own().team);
        let mut reclaimed = Vec::new();
        if excess.overruns.last().is_some_and(|widest| widest.team.index != team.index) && !cycle.is_in_group() {
            let lineage = lineage.without_leaving(usage);
            if let Some(petition) = Petition::to_nearest_debtor(demand, &lineage, cycle.cluster()) {
                reclaimed = reclaim(&excess.overruns, &self.limits(cycle).right_of(petition, usage), usage);
                self.await_young_pods(cycle);
            }
        }
        cycle.name_blockers(blockers(&team, &excess.overruns, demand, &reclaimed, usage));
        let full = excess.overruns.first().map_or(&team, |overrun| &overrun.team);
        let entry = |Reclaimed { pod, reason, reluctance }| (String::from(pod.uid()), (reason, reluctance));
        Blockage {
            own_reason: format!("team {} is at the max of {}, and has a pod of higher priority", team.name, full.title),
            reclaimed: reclaimed.into_iter().map(entry).collect(),
            team,
        }
    }

    /// What a pod within a `min` may do. It evicts only for alternatives with which it stays there.
    fn claim_guarantee(&self, petition: Petition, cycle: &Cycle) {
        let Petition { demand, level, .. } = petition;
        let cluster = cycle.cluster();
        let debtor = petition.debtor();
        let is_owed = petition.guarantee(None, cluster).is_some();
        if is_owed || petition.is_within_min(&demand.certain) {
            cycle.use_saved_room();
        }
        if !cycle.is_in_group() {
            remember_owing_level(level, cycle);
            self.await_young_pods(cycle);
        }
        if demand.open.is_empty() || cycle.is_group_owed_room() == Some(false) {
            return;
        }
        // Where the node settles the alternative, no limit is needed, and priority may still make room for any.
        let is_restrained = self.limits(cycle).is_restrained;
        let has_choice = || demand.open.iter().any(|alternatives| self.ledger.borrow().has_choice_among(alternatives));
        if !is_restrained && !cycle.is_in_group() && !has_choice() {
            return;
        }
        // If nothing else is promised, only a promised alternative makes the pod owed.
        let needs_promised_alternative = is_owed && !debtor.team.promises_any_of(&demand.certain);
        let bounds = if needs_promised_alternative {
            debtor.team.strict_min(&demand.most(cluster), cluster)
        } else {
            debtor.team.terms.min.clone()
        };
        let must_stay_owed = is_restrained && must_stay_owed(cycle);
        for (class, most) in device_limits(demand, &bounds, &debtor.used, cluster) {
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
    type Config = Settings;
    type State = State;

    const READS: &'static [Kind<'static>] = &[ELASTIC_QUOTAS];
    const OPTIONAL_READS: &'static [Kind<'static>] =
        &[KOORDINATOR_QUOTAS, QUEUES, POD_GROUPS, NAMESPACES, CLAIMS, DEVICE_CLASSES];
    const WRITES: &'static [Kind<'static>] = &[ELASTIC_QUOTAS, KOORDINATOR_QUOTAS, QUEUES];
    const USES: &'static [Ability] = &[Ability::DeviceLimits, Ability::Gangs, Ability::Revisions];
    const READS_POD_DOCUMENT: bool = false;
    const READS_DEVICES: bool = true;
    const EVICTS_ANY_PRIORITY: bool = true;
    const EVENTS: Events = Events::POD_REMOVED;

    fn new(settings: Settings) -> Result<Self, String> {
        Ok(Self { min_runtime: i64::from(settings.min_runtime_seconds) * 1000, ..Self::default() })
    }

    fn queue_share(&self, cycle: &Cycle) -> Option<Share> {
        let team = self.team_of(cycle).ok()??;
        let ledger = self.current_ledger(cycle);
        let usage = Usage::new(&ledger, cycle);
        let lineage = Lineage::against_min(&team, &[cycle.pod()], &usage);
        let demand = usage.demand_of(&[cycle.pod()]);
        let owed = Petition::to_nearest_debtor(&demand, &lineage, cycle.cluster());
        Some(Share::new(&team.title, standing::of(&lineage, owed, &usage)))
    }

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        let cluster = cycle.cluster();
        self.evictees.borrow_mut().refresh(cycle);
        let team = match self.team_of(cycle) {
            Ok(Some(team)) => team,
            Ok(None) => {
                cycle.forgo_grant();
                return Status::SKIP;
            }
            Err(problem) => return refusal(cycle, "QuotaInvalid", problem),
        };
        let ledger = self.current_ledger(cycle);
        let usage = Usage::new(&ledger, cycle);
        for team in team.lineage() {
            self.warnings.borrow_mut().check(team, &usage);
        }
        let pods = cycle.pods_to_place();
        if let Err(problem) = check_gang(&pods, &team, &usage) {
            return refusal(cycle, "QuotaInvalid", problem);
        }

        let mut demand = usage.demand_of(&pods);
        demand.certain.add(&under_both_names(cycle.further_requests().collect(), cluster));
        let lineage = Lineage::against_max(&team, &pods, &usage);
        let ceiling = if marks::is_protected(cycle.pod()) {
            Ceiling::for_protected(&lineage, &pods, &demand, &usage)
        } else {
            Ceiling::new(&lineage)
        };
        if let Some(excess) = ceiling.excess(&demand, cluster) {
            state.blockage = Some(Rc::new(self.name_blockers(&excess, &demand, lineage, &usage)));
            return refusal(cycle, "QuotaExceeded", excess.message);
        }
        let limits = ceiling.device_limits(&demand, cluster);
        if pods.len() > 1 {
            cycle.name_blockers(holders_of_limited(&team, &limits, &usage));
        }
        for (class, most) in limits {
            cycle.limit_devices(class, most);
        }
        let lineage = lineage.without_leaving(&usage);
        let petition = petition_of(&demand, &lineage, cycle);
        if let Some(petition) = petition {
            self.claim_guarantee(petition, cycle);
        }
        if petition.is_none() || cycle.is_group_owed_room() == Some(false) {
            cycle.forgo_grant();
        }
        Status::SKIP
    }

    fn choose_victims<'a>(&self, cycle: &Cycle<'a>, state: &mut State, node: Node<'a>, victims: &mut Vec<Victim<'a>>) {
        if cycle.pod().priority() >= SYSTEM_CRITICAL {
            return;
        }
        let preemptor = state.preemptor.get_or_insert_with(|| {
            let team = self.team_of(cycle).ok().flatten();
            let ledger = self.current_ledger(cycle);
            let usage = Usage::new(&ledger, cycle);
            Rc::new(Preemptor::new(team.as_ref(), state.blockage.is_none(), self.limits(cycle), &usage))
        });
        let ledger = self.ledger.borrow();
        let usage = Usage::new(&ledger, cycle);
        preemptor.edit(victims, node, &mut state.holdings, &usage);
        if let Some(blockage) = &state.blockage {
            blockage.offer(&usage, node, victims);
        }
    }

    fn report(&self, report: &Report) {
        if !report.is_first() {
            self.reporter.borrow_mut().report(&self.current_ledger(report.cycle()), report);
        }
    }
}
