//! Dry runs, and making room for a pod that fits nowhere: `DefaultPreemption` first, then the plugin's PostFilter.

use std::cmp::Reverse;

use berth_abi::frame::Tag;
use berth_abi::victim::VictimRecord;
use berth_abi::{Code, Hook, PodId};

use super::host::{Answer, Host, Question};
use super::phases::Statuses;
use super::pod_cycle::PodCycle;
use super::reply::{status_of, tagged, text};
use crate::status::Status;

/// A copy of the cycle's state, and how its node differs from the real one.
pub(super) struct DryRun<'a> {
    host: &'a mut Host,
    cycle: &'a mut PodCycle,
    id: u64,
    node: &'a str,
    added: Vec<PodId>,
    removed: Vec<PodId>,
}

impl<'a> DryRun<'a> {
    /// Runs `body` between Fork and Release.
    pub fn run<T>(host: &'a mut Host, cycle: &'a mut PodCycle, node: &'a str, body: impl FnOnce(&mut Self) -> T) -> T {
        let id = host.next_cycle_id();
        let mut run = Self { host, cycle, id, node, added: Vec::new(), removed: Vec::new() };
        run.ask(Hook::Fork, PodId::default());
        let outcome = body(&mut run);
        run.ask(Hook::Release, PodId::default());
        run.host.world_mut().drop_views();
        outcome
    }

    pub fn add(&mut self, pod: PodId) -> Result<(), Status> {
        record_change(pod, &mut self.added, &mut self.removed);
        self.announce(Hook::AddPod, pod)
    }

    pub fn remove(&mut self, pod: PodId) -> Result<(), Status> {
        record_change(pod, &mut self.removed, &mut self.added);
        self.announce(Hook::RemovePod, pod)
    }

    /// Filter's verdict on the node as it now stands.
    pub fn verdict(&mut self) -> Result<Status, Status> {
        if !self.filters() {
            return Ok(Status::SUCCESS);
        }
        let reply = self.ask(Hook::Filter, PodId::default()).accepted()?.reply;
        Ok(status_of(&reply, reply.results[0]))
    }

    fn filters(&self) -> bool {
        self.host.has(Hook::Filter) && !self.cycle.skips_filter()
    }

    fn announce(&mut self, hook: Hook, pod: PodId) -> Result<(), Status> {
        if self.filters() {
            self.ask(hook, pod).accepted()?;
        }
        Ok(())
    }

    fn ask(&mut self, hook: Hook, other_pod: PodId) -> Answer {
        let view = [self.host.world_mut().view(self.node, &self.added, &self.removed)];
        self.host.ask(self.cycle, Question { dry_run: Some(self.id), other_pod, ..Question::new(hook, &view) })
    }
}

/// A change undoes an earlier, opposite change of the same pod.
fn record_change(pod: PodId, same_way: &mut Vec<PodId>, other_way: &mut Vec<PodId>) {
    if other_way.extract_if(.., |other| *other == pod).count() == 0 {
        same_way.push(pod);
    }
}

#[derive(Clone, Copy)]
pub(super) struct PotentialVictim {
    pub pod: PodId,
    pub priority: i32,
    pub reluctance: u32,
}

/// The node's pods of lower priority, as ChooseVictims edits them.
pub(super) fn choose_victims(
    host: &mut Host,
    cycle: &mut PodCycle,
    node: &str,
) -> Result<Vec<PotentialVictim>, Status> {
    let priority = host.world().pod(cycle.pod()).priority();
    let lower = (0..).zip(host.world().node(node).pods()).filter(|(_, pod)| pod.priority() < priority);
    let mut records = Vec::from_iter(lower.map(|(position, _)| VictimRecord { position, reluctance: 0 }));
    if host.has(Hook::ChooseVictims) {
        let mut input = Vec::new();
        VictimRecord::put_all(&mut input, records);
        let nodes = [host.world().node(node).id()];
        let question = Question { input: &input, ..Question::new(Hook::ChooseVictims, &nodes) };
        let reply = host.ask(cycle, question).accepted()?.reply;
        records = tagged(&reply, Tag::Victims).flat_map(|record| VictimRecord::decode_all(record.fields[0])).collect();
    }

    let mut unchosen = Vec::from_iter(host.world().node(node).pods().map(Some));
    let mut victims = Vec::new();
    for VictimRecord { position, reluctance } in records {
        let Some(pod) = unchosen[position as usize].take() else { continue };
        if host.may_evict(cycle.pod(), pod) {
            victims.push(PotentialVictim { pod: pod.id(), priority: pod.priority(), reluctance });
        } else if !host.evicts_any_priority() {
            return Err(Status::error("it chose a victim of no lower priority, and has no grant for that"));
        }
    }
    Ok(victims)
}

/// A node that the pod fits once the victims have left.
pub(super) struct Nomination {
    pub node: String,
    pub victims: Vec<PodId>,
}

/// `Err` says why there is no room, and is an Error if a hook failed.
pub(super) fn make_room(host: &mut Host, cycle: &mut PodCycle, rejections: &Statuses) -> Result<Nomination, Status> {
    if let Some(nomination) = preempt(host, cycle, rejections)? {
        return Ok(nomination);
    }
    if !host.has(Hook::PostFilter) {
        return Err(Status::unschedulable(""));
    }
    let reply = post_filter(host, cycle, rejections).accepted()?.reply;
    let node = tagged(&reply, Tag::Nominate).last().map(|record| text(record.fields[0])).unwrap_or_default();
    let victims = tagged(&reply, Tag::Evict).filter_map(|record| host.world().pod_with_uid(&text(record.fields[0])));
    let mut victims = Vec::from_iter(victims.filter(|pod| pod.node().is_some_and(|its| its.name() == node)));
    victims.sort_by_key(|pod| pod.id());
    victims.dedup_by_key(|pod| pod.id());
    Ok(Nomination { victims: victims.iter().map(|pod| pod.id()).collect(), node })
}

/// PostFilter gets every node. A node that has not been rejected counts as `Unschedulable`, for the sake of
/// tests in which another plugin is imagined to have rejected it.
pub(super) fn post_filter(host: &mut Host, cycle: &mut PodCycle, statuses: &Statuses) -> Answer {
    let nodes = host.world().node_names();
    let code_of = |node: &String| match statuses.get(node).map(Status::code) {
        Some(code) if code.is_rejection() => code as i32,
        _ => Code::Unschedulable as i32,
    };
    let rejections = Vec::from_iter(nodes.iter().map(code_of));
    let ids = host.world().node_ids(&nodes);
    host.ask(cycle, Question { rejections: &rejections, ..Question::new(Hook::PostFilter, &ids) })
}

/// The lowest is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    reluctance: u64,
    highest_priority: Option<i32>,
    /// Each priority is first made positive, so that fewer victims cost less.
    priority_sum: i64,
}

impl Cost {
    fn of(victims: &[PotentialVictim]) -> Self {
        Self {
            reluctance: victims.iter().map(|victim| u64::from(victim.reluctance)).sum(),
            highest_priority: victims.iter().map(|victim| victim.priority).max(),
            priority_sum: victims.iter().map(|victim| i64::from(victim.priority) - i64::from(i32::MIN)).sum(),
        }
    }
}

fn preempt(host: &mut Host, cycle: &mut PodCycle, rejections: &Statuses) -> Result<Option<Nomination>, Status> {
    if !host.world().pod(cycle.pod()).may_preempt() {
        return Ok(None);
    }
    let mut candidates = Vec::new();
    for node in host.world().node_names() {
        let may_have_victims = host.world().node(&node).pods().any(|pod| host.may_evict(cycle.pod(), pod));
        if rejections[&node].code() != Code::Unschedulable || !may_have_victims {
            continue;
        }
        let potential = choose_victims(host, cycle, &node)?;
        if potential.is_empty() {
            continue;
        }
        let victims = DryRun::run(host, cycle, &node, |run| fewest_victims(run, potential))?;
        if !victims.is_empty() {
            candidates.push((node, victims));
        }
    }
    let best = candidates.into_iter().min_by_key(|(_, victims)| Cost::of(victims));
    Ok(best.map(|(node, victims)| Nomination { node, victims: victims.iter().map(|victim| victim.pod).collect() }))
}

/// Removes all the pods, then gives back as many as still let the pod fit. Empty if evicting does not help.
fn fewest_victims(run: &mut DryRun, mut potential: Vec<PotentialVictim>) -> Result<Vec<PotentialVictim>, Status> {
    potential.sort_by_key(|victim| Reverse(victim.priority));
    potential.iter().try_for_each(|victim| run.remove(victim.pod))?;
    if !run.verdict()?.is_success() {
        return Ok(Vec::new());
    }
    potential.sort_by_key(|victim| Reverse(victim.reluctance));
    let mut victims = Vec::new();
    for victim in potential {
        run.add(victim.pod)?;
        if !run.verdict()?.is_success() {
            run.remove(victim.pod)?;
            victims.push(victim);
        }
    }
    Ok(victims)
}
