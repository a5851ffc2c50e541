//! The hooks.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::time::Duration;

use berth_sdk::{Ability, Cycle, Events, GangName, Group, Kind, Node, Plugin, Pod, Report, Status, Victim, plugin};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::annotations::Annotations;
use crate::layout::{Designer, Layout};
use crate::members::{Members, live_pods};
use crate::pod_group::{DisruptionMode, PodGroup};
use crate::progress::{Progress, Successes};
use crate::room::DEVICE_CLASSES;
use crate::settings::{self, Settings};
use crate::sources::{self, COSCHEDULING, KOORDINATOR, NATIVE, VOLCANO};
use crate::status::Reporter;

/// From this size on, it pays to count a gang's members only once for all of them that enter the queue together.
const LARGE: usize = 64;

pub struct Gang {
    settings: Settings,
    recent: RefCell<RecentlySorted>,
    reporter: RefCell<Reporter>,
}

/// Whether each large gang that was sorted at this time is partly placed, by its key.
#[derive(Default)]
struct RecentlySorted {
    at: i64,
    is_partial: FxHashMap<String, bool>,
}

#[derive(Clone, Default)]
pub struct State {
    /// Looked up when the first victim is a gang's member.
    successes: Option<Rc<Successes>>,
    /// How many members of each victim's gang have succeeded, by the gang's key.
    succeeded: FxHashMap<String, usize>,
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

/// Whether the placed members give up their room if the rest do not come. Members that may be evicted one by one, or
/// whose owner has grown, do so only if the gang has never had them all.
fn may_be_released(pod_group: &PodGroup, members: &Members) -> bool {
    let last_placement = members.placed.iter().filter_map(Pod::placed_at).max();
    let is_original = |member: &Pod| Some(member.created_at()) <= last_placement;
    let has_grown = pod_group.may_have_grown && members.lacks_only_last_indexes();
    let works_in_part = has_grown || pod_group.disruption_mode == Some(DisruptionMode::Single);
    !works_in_part || members.pending.iter().any(is_original)
}

/// Whether the gang would have its minimum if every member were replaced.
fn could_start_again<'a>(cycle: &Cycle<'a>, name: GangName<'a>, pod_group: &PodGroup) -> bool {
    let members = Members::new(name, cycle.pod(), cycle.cluster());
    members.all().count() >= pod_group.min_members
        || Progress::of(name, pod_group, &members, cycle.cluster()).missing() <= members.pending.len()
}

impl Gang {
    /// An error is the rest of a sentence that starts with the gang's name.
    fn form<'a>(&self, cycle: &Cycle<'a>, name: GangName<'a>) -> Result<Option<Group<'a>>, String> {
        let pod_group = sources::find(name, cycle.pod(), cycle.cluster())?;
        let mut members = Members::new(name, cycle.pod(), cycle.cluster());
        let progress = Progress::of(name, &pod_group, &members, cycle.cluster());
        let is_awaited = progress.is_partial() && may_be_released(&pod_group, &members);
        if members.pending.len() < progress.missing() && !is_awaited {
            return Err(pod_group.too_few());
        }

        let mut needed = progress.missing().max(1);
        if !pod_group.min_by_task.is_empty() && members.placed.is_empty() && !progress.has_successes() {
            sources::choose_by_task(&mut members, &pod_group, needed)?;
            needed = members.pending.len();
        }
        let is_complete = progress.missing() == 0;
        let designer = Designer { cycle, configured: &self.settings.topology_levels, needed, is_complete };
        let Layout { domains, unconfined, parts, has_topology } = designer.layout(&members, &pod_group)?;
        let totals_until = self.end_of_hold(&members, cycle.now());
        // Once members have succeeded, the gang needs less than its `minResources`.
        let has_totals = !progress.has_successes() && (members.placed.is_empty() || cycle.now() < totals_until);
        let totals = if has_totals { pod_group.totals()? } else { Vec::new() };
        if is_complete {
            if !has_topology && totals.is_empty() && cycle.pod().scheduling_group().is_none() {
                return Ok(None);
            }
            members.pending.truncate(1);
        }

        let timeout = pod_group.timeout_seconds.unwrap_or(self.settings.permit_waiting_time_seconds.into());
        let mut group = Group::new(name.to_string(), members.listed())
            .needing(needed)
            .needing_in_all(totals, totals_until)
            .within(domains)
            .except(unconfined)
            .split_into(parts)
            .with_timeout(Duration::from_secs(timeout))
            .with_backoff(seconds(self.settings.pod_group_backoff_seconds))
            .with_saving_limit(seconds(self.settings.max_saving_seconds));
        if !is_complete {
            let oldest_member = || members.pending.iter().map(Pod::created_at).min().unwrap_or(0);
            group = group.saving_room(pod_group.created_at.unwrap_or_else(oldest_member));
        }
        if is_awaited {
            group = group.completing_within(seconds(self.settings.release_after_seconds));
        }
        Ok(Some(group))
    }

    /// Until when the rest of `minResources` is kept for the gang.
    fn end_of_hold(&self, members: &Members, now: i64) -> i64 {
        let start = members.placed.iter().filter_map(Pod::placed_at).min().unwrap_or(now);
        start.saturating_add(i64::from(self.settings.min_resources_hold_seconds) * 1000)
    }

    fn is_partial<'a>(&self, cycle: &Cycle<'a>, name: GangName<'a>, pod_group: &PodGroup) -> bool {
        let least = pod_group.min_members;
        let count = || {
            let members = Members::new(name, cycle.pod(), cycle.cluster());
            (1..least).contains(&members.placed.len())
                && Progress::of(name, pod_group, &members, cycle.cluster()).is_partial()
        };
        if least < LARGE {
            return least > 1 && count();
        }
        let mut recent = self.recent.borrow_mut();
        if recent.at != cycle.now() {
            *recent = RecentlySorted { at: cycle.now(), ..RecentlySorted::default() };
        }
        *recent.is_partial.entry(name.key()).or_insert_with(count)
    }
}

#[plugin]
impl Plugin for Gang {
    type Config = Settings;
    type State = State;

    const READS: &'static [Kind<'static>] = &[COSCHEDULING];
    const OPTIONAL_READS: &'static [Kind<'static>] = &[
        NATIVE[0],
        NATIVE[1],
        NATIVE[2],
        NATIVE[3],
        VOLCANO,
        KOORDINATOR,
        sources::JOBS,
        sources::JOB_SETS,
        sources::LEADER_WORKER_SETS,
        sources::STATEFUL_SETS,
        sources::PRIORITY_CLASSES,
        DEVICE_CLASSES,
    ];
    const WRITES: &'static [Kind<'static>] = &[COSCHEDULING, VOLCANO, KOORDINATOR];
    const USES: &'static [Ability] = &[Ability::GroupParts, Ability::Gangs];
    const READS_POD_DOCUMENT: bool = false;
    const READS_DEVICES: bool = true;
    /// Not `POD_PENDING`: the member that completes a gang brings the others with it.
    const EVENTS: Events = Events::NODE_ADDED
        .union(Events::NODE_ALLOCATABLE)
        .union(Events::NODE_LABELS)
        .union(Events::NODE_TAINTS)
        .union(Events::POD_REMOVED);

    fn new(settings: Settings) -> Result<Self, String> {
        settings::check(&settings)?;
        Ok(Self { settings, recent: RefCell::default(), reporter: RefCell::default() })
    }

    /// A gang keeps its place however often it has been tried. One that is partly placed goes before all else of its
    /// priority, and that is in the key's first number so that it counts before any team's turn.
    fn sort_key(&self, cycle: &Cycle) -> [i64; 4] {
        let rank = -2 * i64::from(cycle.pod().priority());
        let with_terms = |name| Some((name, sources::find(name, cycle.pod(), cycle.cluster()).ok()?));
        let Some((name, pod_group)) = cycle.pod().gang().and_then(with_terms) else {
            return [rank, cycle.queued_at(), 0, 0];
        };
        let rank = rank - i64::from(self.is_partial(cycle, name, &pod_group));
        let initials = name.name().bytes().chain([0; 7]).take(7).fold(0, |key, byte| key << 8 | i64::from(byte));
        let created_at = pod_group.created_at.unwrap_or(cycle.pod().created_at());
        [rank, created_at, initials, FxBuildHasher.hash_one(name) as i64]
    }

    fn form_group<'a>(&self, cycle: &Cycle<'a>) -> Result<Option<Group<'a>>, Status> {
        let Some(name) = cycle.pod().gang() else {
            sources::check_unmarked(cycle.pod(), cycle.cluster()).map_err(Status::unresolvable)?;
            return Ok(None);
        };
        if let Some(most) = self.settings.max_backoff_seconds {
            cycle.retry_after(seconds(most));
        }
        self.form(cycle, name).map_err(|problem| Status::unresolvable(format!("{name} {problem}")))
    }

    /// Berth moves a gang's members one by one, which would not keep them in their domains.
    fn move_cost(&self, cycle: &Cycle) -> Result<u32, Status> {
        let pod = cycle.pod();
        let Some(name) = pod.gang() else { return Ok(0) };
        let pod_group = sources::find(name, pod, cycle.cluster()).ok().filter(|it| could_start_again(cycle, name, it));
        let Some(pod_group) = pod_group else { return Err(Status::unresolvable("its gang could not start again")) };
        if pod_group.topology_key.is_some() || !matches!(Annotations::of(pod), Ok(None)) {
            return Err(Status::unresolvable("its gang must stay close together"));
        }
        Ok(0)
    }

    /// Below its minimum, the rest of a running gang does no work.
    fn choose_victims<'a>(&self, cycle: &Cycle<'a>, state: &mut State, _: Node<'a>, victims: &mut Vec<Victim<'a>>) {
        let cluster = cycle.cluster();
        for victim in victims {
            let Some(name) = victim.pod().gang() else { continue };
            let succeeded = || {
                let successes = state.successes.get_or_insert_with(|| Rc::new(Successes::find(cluster, |_| true)));
                *state
                    .succeeded
                    .entry(name.key())
                    .or_insert_with(|| successes.count(name, &live_pods(name, cluster), cluster))
            };
            let pod_group = sources::find(name, victim.pod(), cluster).ok();
            if let Some(quorum) = pod_group.and_then(|pod_group| pod_group.quorum(succeeded)) {
                victim.set_quorum(quorum);
            }
        }
    }

    fn report(&self, report: &Report) {
        self.reporter.borrow_mut().report(report);
    }
}
