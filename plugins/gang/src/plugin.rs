//! The hooks.

use std::hash::BuildHasher;
use std::time::Duration;

use berth_sdk::{Cycle, Events, Group, Kind, Node, Plugin, Pod, Status, Victim, is_qualified_name, plugin};
use rustc_hash::FxBuildHasher;
use serde::Deserialize;

use crate::members::Members;
use crate::min_resources::{self, DEVICE_CLASSES};
use crate::pod_group::{COSCHEDULING, NATIVE, Name};
use crate::{domains, topology};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Gang {
    /// Node labels, the widest first.
    topology_levels: Vec<String>,
    permit_waiting_time_seconds: u32,
    pod_group_backoff_seconds: u32,
    max_backoff_seconds: Option<u32>,
}

impl Default for Gang {
    fn default() -> Self {
        Self {
            topology_levels: Vec::new(),
            permit_waiting_time_seconds: 60,
            pod_group_backoff_seconds: 0,
            max_backoff_seconds: None,
        }
    }
}

impl Gang {
    /// An error is the rest of a sentence that starts with the gang's name.
    fn form<'a>(&self, cycle: &Cycle<'a>, name: Name<'a>) -> Result<Option<Group<'a>>, String> {
        let pod_group = name.find(cycle.cluster()).ok_or("not found")?;
        let least = pod_group.min_members()?;
        let mut members = Members::new(name, cycle.pod(), cycle.cluster());
        let started = members.placed.len() + members.count_succeeded(name, cycle.cluster());
        if started + members.pending.len() < least {
            return Err(format!("has fewer than {} ({least}) pods that can be scheduled", pod_group.min_field()));
        }
        let binds_only_some = topology::binds_only_some(&members.listed(), &pod_group);
        let is_confined = |member: &Pod| !binds_only_some || topology::is_annotated(member);
        let levels = topology::levels(&members.listed(), &pod_group, &self.topology_levels)?;
        let needed = least.saturating_sub(started).max(1);
        let is_complete = started >= least;
        if is_complete {
            let may_go_anywhere = levels == [topology::Level::new()];
            if may_go_anywhere && cycle.pod().scheduling_group().is_none() {
                return Ok(None);
            }
            members.pending.truncate(1);
        } else if started == members.placed.len() {
            // Once members have succeeded, the gang needs less than its `minResources`.
            min_resources::check(cycle, name, pod_group.min_resources(), &members, needed)?;
        }

        let unconfined = members.only(|member| !is_confined(member)).pending;
        let domains = domains::find(cycle, &members.only(is_confined), &levels, needed, unconfined.len());
        if let Some(required) = levels.last().filter(|level| domains.is_empty() && !level.is_empty()) {
            return Err(format!("needs nodes with the labels {}, and there are none", required.join(", ")));
        }
        let timeout = pod_group.timeout_seconds().unwrap_or(self.permit_waiting_time_seconds.into());
        let group = Group::new(name.to_string(), members.listed())
            .needing(needed)
            .within(domains)
            .except(unconfined)
            .with_timeout(Duration::from_secs(timeout))
            .with_backoff(Duration::from_secs(self.pod_group_backoff_seconds.into()));
        let oldest_member = || members.pending.iter().map(|member| member.created_at()).min().unwrap_or(0);
        Ok(Some(if is_complete {
            group
        } else {
            group.saving_room(pod_group.created_at().unwrap_or_else(oldest_member))
        }))
    }
}

#[plugin]
impl Plugin for Gang {
    type Config = Self;

    const READS: &'static [Kind<'static>] = &[COSCHEDULING];
    const OPTIONAL_READS: &'static [Kind<'static>] = &[NATIVE[0], NATIVE[1], NATIVE[2], NATIVE[3], DEVICE_CLASSES];
    const READS_POD_DOCUMENT: bool = false;
    const READS_DEVICES: bool = true;
    /// Not `POD_PENDING`: the member that completes a gang brings the others with it.
    const EVENTS: Events = Events::NODE_ADDED
        .union(Events::NODE_ALLOCATABLE)
        .union(Events::NODE_LABELS)
        .union(Events::NODE_TAINTS)
        .union(Events::POD_REMOVED);

    fn new(config: Self) -> Result<Self, String> {
        if config.permit_waiting_time_seconds == 0 {
            return Err("permitWaitingTimeSeconds: must be at least 1".into());
        }
        for (position, label) in config.topology_levels.iter().enumerate() {
            if !is_qualified_name(label) || config.topology_levels[..position].contains(label) {
                return Err(format!("topologyLevels[{position}]: {label:?} is no label's key, or is given twice"));
            }
        }
        Ok(config)
    }

    /// A gang keeps its place however often it has been tried.
    fn sort_key(&self, cycle: &Cycle) -> [i64; 4] {
        let priority = -i64::from(cycle.pod().priority());
        let name = Name::of(cycle.pod());
        let Some((name, pod_group)) = name.and_then(|name| Some((name, name.find(cycle.cluster())?))) else {
            return [priority, cycle.queued_at(), 0, 0];
        };
        let initials = name.name.bytes().chain([0; 7]).take(7).fold(0, |key, byte| key << 8 | i64::from(byte));
        let created_at = pod_group.created_at().unwrap_or(cycle.pod().created_at());
        [priority, created_at, initials, FxBuildHasher.hash_one(name) as i64]
    }

    fn form_group<'a>(&self, cycle: &Cycle<'a>) -> Result<Option<Group<'a>>, Status> {
        let Some(name) = Name::of(cycle.pod()) else { return Ok(None) };
        if let Some(seconds) = self.max_backoff_seconds {
            cycle.retry_after(Duration::from_secs(seconds.into()));
        }
        self.form(cycle, name).map_err(|problem| Status::unresolvable(format!("{name} {problem}")))
    }

    /// Below its minimum, the rest of a running gang does no work.
    fn choose_victims<'a>(&self, cycle: &Cycle<'a>, _: &mut (), _: Node<'a>, victims: &mut Vec<Victim<'a>>) {
        for victim in victims {
            let pod_group = Name::of(victim.pod()).and_then(|name| name.find(cycle.cluster()));
            if let Some(quorum) = pod_group.and_then(|pod_group| pod_group.quorum()) {
                victim.set_quorum(quorum);
            }
        }
    }
}
