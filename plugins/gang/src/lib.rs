//! All-or-nothing placement of the pods of a PodGroup.
//!
//! Members wait in Permit until enough of them have a node. One such try is a *round*:
//!
//! ```text
//!            first member tried             minMember placed
//! no record ───────────────────▶ open ──────────────────────▶ no record
//!                                ▲  │ too few fit, or a waiting member is lost:
//!   more room, or backoff over   │  ▼ every waiting member is rejected
//!                               paused
//! ```

mod group;
mod round;

use std::time::Duration;

use berth_sdk::{Code, Cycle, Events, Kind, Nodes, Plugin, Pod, Status, plugin};
use serde::Deserialize;

use crate::group::{Group, MAX_MEMBERS, Members, POD_GROUPS, hash};
use crate::round::{MIN_PAUSE_MILLIS, Pause, Phase, Round};

/// How many times in a row a gang that lost to another may try again with no pause.
const FREE_RETRIES: u32 = 3;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Gang {
    permit_waiting_time_seconds: u32,
    pod_group_backoff_seconds: u32,
    max_backoff_seconds: u32,
}

impl Default for Gang {
    fn default() -> Self {
        Self { permit_waiting_time_seconds: 60, pod_group_backoff_seconds: 0, max_backoff_seconds: 15 }
    }
}

#[derive(Clone, Default)]
pub struct State {
    /// Whether PreFilter turned the pod away, which says nothing about whether it fits.
    refused: bool,
    /// The round in which it waited.
    round: Option<i64>,
}

fn retry_in(cycle: &Cycle, millis: i64) {
    cycle.retry_after(Duration::from_millis(millis.max(0).unsigned_abs()));
}

fn activate(cycle: &Cycle, members: &Members) {
    let siblings = members.pending.iter().filter(|pod| pod.uid() != cycle.pod().uid());
    siblings.take(MAX_MEMBERS).for_each(|pod| cycle.activate(*pod));
}

fn waiting_siblings<'a>(cycle: &Cycle, members: &Members<'a>) -> impl Iterator<Item = Pod<'a>> {
    members.waiting.iter().copied().filter(|pod| pod.uid() != cycle.pod().uid()).take(MAX_MEMBERS)
}

fn backing_off(cycle: &Cycle, group: &Group, millis: i64) -> Status {
    retry_in(cycle, millis);
    Status::unresolvable(format!("PodGroup {group} is backing off: too few of its members could be placed together"))
}

impl Gang {
    fn admit(&self, cycle: &Cycle, group: &Group) -> Result<(), Status> {
        let (members, round) = (group.members(), Round::load(cycle, group));
        let is_open = matches!(round, Some(Round { phase: Phase::Open { .. }, .. }));
        let quorum = group.min_member().and_then(|least| {
            let problem = || format!("has fewer than minMember ({least}) pods that can be scheduled");
            (members.placed + members.pending.len() >= least).then_some(least).ok_or_else(problem)
        });
        if quorum.is_err() && is_open {
            self.give_up(cycle, group, &members, round.as_ref());
        }
        let refusal = |problem| Status::unresolvable(format!("PodGroup {group} {problem}"));
        let least = quorum.map_err(refusal)?;
        if let Some(Round { phase: Phase::Paused(pause), .. }) = &round
            && members.bound < least
            && let Some(millis) = pause.remaining(cycle.now(), group, &members)
        {
            return Err(backing_off(cycle, group, millis));
        }
        if members.placed < least && members.waiting.is_empty() {
            group.check_resources(least).map_err(refusal)?;
            // Otherwise every round would evict whatever had taken the room since the last.
            if group.would_preempt_in_vain(&members.pending, least - members.placed) {
                self.give_up(cycle, group, &members, round.as_ref());
                return Err(refusal("would not fit even if every pod of lower priority were evicted".into()));
            }
        }
        Ok(())
    }

    /// Ends the round and frees what it holds.
    fn give_up(&self, cycle: &Cycle, group: &Group, members: &Members, round: Option<&Round>) {
        let (id, failures) = round.map_or((cycle.now(), 1), |round| (round.id, round.failures.saturating_add(1)));
        let backoff = (MIN_PAUSE_MILLIS << (failures - 1).min(32)).min(i64::from(self.max_backoff_seconds) * 1000);
        let has_rival = cycle.cluster().waiting_pods().len() > members.waiting.len();
        let least = if has_rival && failures <= FREE_RETRIES { 0 } else { MIN_PAUSE_MILLIS.max(backoff / 4) };
        let least = least.max(i64::from(self.pod_group_backoff_seconds) * 1000);
        let pause = Pause::new(cycle.now(), least, backoff.max(least), group, members);
        // Written first, so that the Unreserve of each member rejected below finds nothing to do.
        Round { id, failures, phase: Phase::Paused(pause) }.save(cycle, group);
        waiting_siblings(cycle, members).for_each(|pod| cycle.reject(pod, "its PodGroup could not be placed whole"));
        retry_in(cycle, backoff.max(least));
    }
}

#[plugin]
impl Plugin for Gang {
    type Config = Self;
    type State = State;

    const READS: &'static [Kind<'static>] = &[POD_GROUPS];
    /// Not `POD_PENDING`: the member that completes a gang activates the others.
    const EVENTS: Events = Events::NODE_ADDED
        .union(Events::NODE_ALLOCATABLE)
        .union(Events::NODE_LABELS)
        .union(Events::NODE_TAINTS)
        .union(Events::POD_REMOVED);

    fn new(config: Self) -> Result<Self, String> {
        if config.permit_waiting_time_seconds == 0 {
            return Err("permitWaitingTimeSeconds: must be at least 1".into());
        }
        Ok(config)
    }

    /// A pod keeps its key while it is queued, so nothing in a gang's key may change between rounds.
    fn sort_key(&self, cycle: &Cycle) -> [i64; 4] {
        let priority = -i64::from(cycle.pod().priority());
        let Some(group) = Group::of(cycle).filter(Group::exists) else { return [priority, cycle.queued_at(), 0, 0] };
        let name = group.name.bytes().chain([0; 7]).take(7).fold(0, |key, byte| key << 8 | i64::from(byte));
        [priority, group.created_at().unwrap_or(0), name, hash((group.namespace, group.name)) as i64]
    }

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        let refusal = Group::of(cycle).and_then(|group| self.admit(cycle, &group).err());
        state.refused = refusal.is_some();
        refusal.unwrap_or(Status::SKIP)
    }

    fn post_filter(&self, cycle: &Cycle, state: &mut State, _: Nodes, _: &[Code]) -> Status {
        let pass = Status::unschedulable("");
        let Some(group) = Group::of(cycle).filter(|_| !state.refused) else { return pass };
        let (members, round) = (group.members(), Round::load(cycle, &group));
        let Some(least) = group.min_member().ok().filter(|least| members.placed < *least) else { return pass };
        let mut unfit = match round.as_ref().map(|round| &round.phase) {
            Some(Phase::Open { unfit }) => unfit.clone(),
            // Another plugin's PreFilter rejected the pod before ours could.
            Some(Phase::Paused(pause)) if pause.remaining(cycle.now(), &group, &members).is_some() => return pass,
            _ => Default::default(),
        };
        unfit.insert(hash(cycle.pod().uid()) as u32);
        let hopeful = members.pending.iter().filter(|pod| !unfit.contains(&(hash(pod.uid()) as u32))).count();
        if members.placed + hopeful < least || unfit.len() > MAX_MEMBERS {
            self.give_up(cycle, &group, &members, round.as_ref());
            return Status::unschedulable(format!(
                "PodGroup {group} cannot reach minMember ({least}) without this pod"
            ));
        }
        // The gang has members to spare, and they may fit.
        if !matches!(round, Some(Round { phase: Phase::Open { .. }, .. })) {
            activate(cycle, &members);
        }
        Round::open(cycle, round.as_ref(), unfit).save(cycle, &group);
        pass
    }

    fn permit(&self, cycle: &Cycle, state: &mut State, _: &str) -> Status {
        let Some(group) = Group::of(cycle) else { return Status::SUCCESS };
        let least = match group.min_member() {
            Ok(least) => least,
            Err(problem) => return Status::unschedulable(format!("PodGroup {group} {problem}")),
        };
        let (members, round) = (group.members(), Round::load(cycle, &group));
        // The round ended during this cycle, and the members that it rejected must not be counted.
        if matches!(round, Some(Round { phase: Phase::Paused(_), .. }))
            && members.bound < least
            && members.placed > members.bound + 1
        {
            return backing_off(cycle, &group, MIN_PAUSE_MILLIS);
        }
        if members.placed >= least {
            if round.is_some() {
                cycle.store_remove(&group.to_string());
                waiting_siblings(cycle, &members).for_each(|pod| cycle.allow(pod));
            }
            return Status::SUCCESS;
        }
        state.round = match round {
            Some(Round { id, phase: Phase::Open { .. }, .. }) if !members.waiting.is_empty() => Some(id),
            _ => {
                let round = Round::open(cycle, round.as_ref(), Default::default());
                round.save(cycle, &group);
                activate(cycle, &members);
                Some(round.id)
            }
        };
        // Should the round fail, this brings the pod back to PreFilter to learn how long the pause is.
        retry_in(cycle, MIN_PAUSE_MILLIS);
        Status::wait(Duration::from_secs(group.timeout_seconds().unwrap_or(self.permit_waiting_time_seconds.into())))
    }

    fn unreserve(&self, cycle: &Cycle, state: &mut State, _: &str) {
        let Some(group) = Group::of(cycle) else { return };
        let round = Round::load(cycle, &group);
        match &round {
            Some(Round { phase: Phase::Paused(_), .. }) => {}
            Some(Round { id, .. }) if state.round.is_some_and(|own| own != *id) => {}
            Some(_) => self.give_up(cycle, &group, &group.members(), round.as_ref()),
            // The gang was complete. Members that another plugin still holds must not bind short-handed.
            None => {
                let members = group.members();
                let others = members.placed.saturating_sub(cycle.pod().state().is_placed().into());
                if !members.waiting.is_empty() && !group.min_member().is_ok_and(|least| others >= least) {
                    self.give_up(cycle, &group, &members, None);
                }
            }
        }
    }
}
