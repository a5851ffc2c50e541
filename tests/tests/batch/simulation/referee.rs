//! The rules that hold at each step, and once the cluster is calm.
//!
//! A decision is judged only if the scheduler knew the truth when it made it. Each binding is judged, in `leader`.

use std::collections::{BTreeMap, BTreeSet};

use berth_scheduler::{Action, Eviction, FailureKind, Scheduler};
use berth_sdk::PodState;
use berth_tests::devices;

use super::move_referee::MoveCounts;
use super::world::World;
use crate::RELEASE_AFTER;
use crate::manifests::{node_name, number_in};
use crate::model::rules::{self, Verdict};
use crate::model::*;

/// Beyond its limit, a gang may wait for victims that turn out to be stuck, or for a volume.
const MAX_PARTIAL: i64 = (RELEASE_AFTER + 600) * 1000;

const MAX_BACKOFF: i64 = 10_000;
const GATE_PAUSE: i64 = 1000;

/// How often each rule had something to say.
#[derive(Debug, Default)]
pub struct Counts {
    steps: usize,
    judged_preemptions: usize,
    judged_reclaims: usize,
    broken_gangs: usize,
    releases: usize,
    placements_beside_partial_gangs: usize,
    pending_in_the_end: usize,
    moves: MoveCounts,
}

impl Counts {
    pub fn moves(&self) -> &MoveCounts {
        &self.moves
    }

    pub fn has_some_of_each(&self) -> bool {
        let Self {
            judged_reclaims, broken_gangs, releases, placements_beside_partial_gangs, pending_in_the_end, ..
        } = *self;
        judged_reclaims.min(broken_gangs).min(releases).min(placements_beside_partial_gangs).min(pending_in_the_end) > 0
    }
}

/// What the scheduler holds before a step in which it knows the truth.
pub struct Knowledge {
    nominated: Vec<usize>,
}

/// The pods that the scheduler has assumed, with their nodes.
fn assumed(scheduler: &Scheduler) -> Vec<(usize, usize)> {
    let pods = scheduler.cluster().nodes().flat_map(|node| node.pods()).filter(|pod| pod.state() != PodState::Bound);
    pods.map(|pod| (number_in(pod.name()), number_in(pod.node().unwrap().name()))).collect()
}

fn allocated_devices(world: &World) -> Vec<String> {
    world.store.all("ResourceClaim").flat_map(devices::devices_of).collect()
}

/// Whether a claim has devices on the node that no placed pod holds.
fn has_loose_devices(node: usize, world: &World) -> bool {
    let held = total(world.cluster.placed().filter(|pod| pod.node == Some(node)));
    let pool = format!("{}/", node_name(node));
    allocated_devices(world).iter().filter(|device| device.starts_with(&pool)).count() as i64 > held[1] + held[2]
}

impl Knowledge {
    /// `None` if something is on its way. The caller has seen to the watches and the requests.
    pub fn of(scheduler: &Scheduler, world: &World) -> Option<Self> {
        let nominated = scheduler.cluster().nominated_pods().map(|pod| number_in(pod.name())).collect();
        let has_loose_devices = (0..world.cluster.nodes.len()).any(|node| has_loose_devices(node, world));
        (assumed(scheduler).is_empty() && !has_loose_devices).then_some(Self { nominated })
    }

    fn has_nominee_outside(&self, workload: usize, cluster: &Cluster) -> bool {
        self.nominated.iter().any(|id| cluster.pod(*id).workload != workload)
    }
}

pub struct Referee<'a> {
    counts: &'a mut Counts,
    /// Since when each gang that is partly bound has had a pending member, under this leader.
    partial_since: BTreeMap<usize, i64>,
    /// The gangs that have run out of time, and are still partly bound. They go before nobody.
    released: BTreeSet<usize>,
    /// Until when each pod rests that was last tried before its gang needed it, or before its claim was known.
    resting: BTreeMap<usize, i64>,
}

impl<'a> Referee<'a> {
    pub fn new(counts: &'a mut Counts) -> Self {
        Self { counts, partial_since: BTreeMap::new(), released: BTreeSet::new(), resting: BTreeMap::new() }
    }

    pub fn move_counts(&mut self) -> &mut MoveCounts {
        &mut self.counts.moves
    }

    pub fn note_new_leader(&mut self) {
        self.partial_since.clear();
    }

    pub fn check_state(&mut self, world: &World) -> Verdict {
        let devices = allocated_devices(world);
        if BTreeSet::from_iter(&devices).len() < devices.len() {
            return Err(format!("a device is given twice: {devices:?}"));
        }
        let cluster = &world.cluster;
        self.released.retain(|gang| cluster.is_partial(*gang));
        let waiting = cluster.pods.iter().filter(|pod| pod.node.is_none() && cluster.is_partial(pod.workload));
        let gangs = waiting.map(|pod| pod.workload).filter(|gang| !world.protected.contains(gang));
        self.partial_since = gangs.map(|gang| (gang, *self.partial_since.get(&gang).unwrap_or(&world.now))).collect();
        match self.partial_since.iter().find(|(_, since)| world.now - **since > MAX_PARTIAL) {
            Some((gang, _)) => Err(format!("gang {gang} stays partly bound")),
            None => Ok(()),
        }
    }

    /// After a step that began with this knowledge: the pods that it has placed leave room for the partly bound gangs.
    pub fn check_order(&mut self, known: &Knowledge, scheduler: &Scheduler, world: &World) -> Verdict {
        let before = &world.cluster;
        self.counts.steps += 1;
        let placed = assumed(scheduler);
        let Some(first) = placed.first().map(|(id, _)| before.pod(*id)) else { return Ok(()) };
        if before.workload_of(first).is_gang() && before.missing_in(first.workload) > placed.len() {
            return Err(format!("only {placed:?} of a gang are placed"));
        }
        let mut after = before.clone();
        for (id, node) in placed {
            after = after.with_placed(id, node, before.pod(id).holds);
        }
        let pending = || before.pods.iter().filter(|pod| pod.node.is_none());
        for member in pending().filter(|pod| before.is_partial(pod.workload) && !before.is_partial(first.workload)) {
            // Room may be held against the gang, and not against the pod.
            let priority = before.workload_of(member).priority;
            let has_rival = |pod: &Pod| {
                let outranks = before.workload_of(pod).priority > priority;
                pod.workload != member.workload && (outranks || before.is_partial(pod.workload))
            };
            let rests = self.resting.get(&member.id).is_some_and(|until| world.now <= *until);
            if rests
                || self.released.contains(&member.workload)
                || pending().any(has_rival)
                || known.has_nominee_outside(member.workload, before)
            {
                continue;
            }
            self.counts.placements_beside_partial_gangs += 1;
            let fits = |cluster| can_be_placed(&Applicant::of(member, before), Means::IdleRoom, cluster);
            if fits(before) && !fits(&after) {
                return Err(format!("{first:?} takes the room of partly bound gang {}", member.workload));
            }
        }
        Ok(())
    }

    pub fn note(&mut self, action: &Action, is_informed: bool, world: &World) {
        let find = |name: &str| world.find(number_in(name));
        match action {
            Action::Evict { evictions } => {
                let releases = evictions.iter().filter(|eviction| eviction.node.is_none());
                self.released.extend(releases.filter_map(|eviction| Some(find(&eviction.victim.name)?.workload)));
            }
            Action::Gated { pod, .. } => drop(self.resting.insert(number_in(&pod.name), world.now + GATE_PAUSE)),
            Action::Failed { pod, kind, .. } => {
                let may_be_misjudged = !is_informed && *kind != FailureKind::Error;
                let seems_spare = |pod: &&Pod| world.cluster.missing_in(pod.workload) == 0 || may_be_misjudged;
                let spare = find(&pod.name).filter(seems_spare);
                self.resting.extend(spare.map(|pod| (pod.id, world.now + MAX_BACKOFF)));
            }
            _ => {}
        }
    }

    pub fn check_evictions(&mut self, evictions: &[Eviction], known: &Knowledge, cluster: &Cluster) -> Verdict {
        let preemptor = cluster.pod(number_in(&evictions[0].preemptor.name));
        let mut victims = Vec::from_iter(evictions.iter().map(|eviction| number_in(&eviction.victim.name)));
        victims.retain(|victim| !cluster.pod(*victim).is_leaving);
        if evictions[0].node.is_none() {
            self.counts.releases += 1;
            let is_own = |victim: &usize| cluster.pod(*victim).workload == preemptor.workload;
            let is_right = cluster.is_partial(preemptor.workload) && victims.iter().all(is_own);
            return if is_right { Ok(()) } else { Err(format!("{victims:?} are released for nothing")) };
        }
        if victims.is_empty() || known.has_nominee_outside(preemptor.workload, cluster) {
            return Ok(());
        }
        let workload = cluster.workload_of(preemptor);
        let applicant = Applicant::of(preemptor, cluster);
        let debtor = possible_debtors(&applicant, &cluster.without(&victims)).first().copied();
        self.counts.judged_preemptions += 1;
        self.counts.broken_gangs += rules::units_of(&victims, cluster).iter().filter(|unit| unit.len() > 1).count();
        rules::check_victims(workload, debtor, &victims, cluster)?;

        // Only a guarantee may take the room that gangs have saved, and not even that from one that is partly bound.
        let is_reclaim =
            victims.iter().any(|victim| cluster.workload_of(cluster.pod(*victim)).priority >= workload.priority);
        let has_partial_gang =
            (0..cluster.workloads.len()).any(|gang| gang != preemptor.workload && cluster.is_partial(gang));
        self.counts.judged_reclaims += usize::from(is_reclaim);
        let fits = |means| can_be_placed(&applicant, means, cluster);
        if is_reclaim && !has_partial_gang && fits(Means::IdleRoom) && fits(Means::OwedIdleRoom) {
            return Err(format!("{victims:?} are evicted for {preemptor:?}, beside idle room"));
        }
        Ok(())
    }

    /// Nothing has happened for a long time.
    pub fn check_settled(&mut self, scheduler: &Scheduler, world: &World) -> Verdict {
        let cluster = &world.cluster;
        let nominated = Vec::from_iter(scheduler.cluster().nominated_pods().map(|pod| pod.name()));
        let holds_room = !nominated.is_empty() || !assumed(scheduler).is_empty();
        let mut open_nodes = (0..cluster.nodes.len()).filter(|node| cluster.nodes[*node].is_open);
        if open_nodes.any(|node| holds_room || has_loose_devices(node, world)) {
            let allocated = world.store.all("ResourceClaim").filter(|claim| !devices::devices_of(claim).is_empty());
            let allocated = Vec::from_iter(allocated.map(|claim| claim["metadata"]["name"].to_string()));
            return Err(format!("a pending pod still holds room or devices: {nominated:?}, or some of {allocated:?}"));
        }
        for pod in cluster.pods.iter().filter(|pod| pod.node.is_none()) {
            self.counts.pending_in_the_end += 1;
            let applicant = Applicant::of(pod, cluster);
            for means in [Means::IdleRoom, Means::Guarantee] {
                if can_be_placed(&applicant, means, cluster) {
                    return Err(format!("{applicant:?} is left pending, and could be placed by {means:?}"));
                }
            }
        }
        Ok(())
    }
}
