//! The moves of a plan that have yet to start, and what the plan holds meanwhile.

use std::collections::VecDeque;

use berth_abi::{Pod, PodId, PodState};
use berth_default_plugins::EMPTYING;
use rustc_hash::FxHashSet;

use super::health::Health;
use super::outbox::Outbox;
use crate::events::EventSet;
use crate::framework::Environment;
use crate::moves::lone_replica::surging_deployment;
use crate::moves::marks::{self, belongs_to_its_node};
use crate::plan::{Move, Plan, Purpose, Workload};
use crate::preemption::Budgets;

/// A move may start before so many earlier ones that have to wait.
const LOOKAHEAD: usize = 64;

#[derive(Default)]
pub(super) struct Agenda {
    moves: VecDeque<Move>,
    /// Of all the plan's moves, started or not.
    uids: FxHashSet<String>,
    /// What some move has started for.
    begun: FxHashSet<Purpose>,
    /// The pending pods whose room is held.
    applicants: Vec<PodId>,
}

/// Moves that start together: one, or those of a gang.
pub(super) struct Batch {
    pub moves: Vec<Move>,
    pub workloads: Vec<Workload>,
}

pub(super) enum Next {
    Start(Batch),
    /// The first move waits for these workloads, or for their budgets.
    WaitFor(Vec<Workload>),
}

/// What decides whether a pod can be spared now.
struct Readiness<'a> {
    health: &'a Health,
    /// The workloads with a move under way.
    moving: &'a FxHashSet<Workload>,
    budgets: Budgets,
}

impl Agenda {
    /// Marks the nodes that are to be emptied, and holds the room that is to be made.
    pub fn adopt(plan: Plan, env: &mut Environment, outbox: &mut Outbox) -> Self {
        mark_nodes(&plan.freed_nodes, env, outbox);
        let makes_room = plan.moves.iter().any(|it| matches!(it.purpose, Purpose::MakeRoom(_)));
        let mut applicants = Vec::new();
        // A gang's other members need their room as much as those for which pods move.
        for placement in plan.placements.iter().filter(|_| makes_room) {
            if let Some(pod) =
                env.cache.pod_by_uid(&placement.uid).filter(|pod| env.cache.state_of(*pod) == PodState::Pending)
            {
                env.holds.destinations_mut().hold_for_applicant(pod, &placement.node);
                applicants.push(pod);
            }
        }
        let uids = plan.moves.iter().map(|it| it.uid.clone()).collect();
        Self { moves: plan.moves.into(), uids, begun: FxHashSet::default(), applicants }
    }

    pub fn has_moves(&self) -> bool {
        !self.moves.is_empty()
    }

    pub fn len(&self) -> usize {
        self.moves.len()
    }

    pub fn has_begun(&self) -> bool {
        !self.begun.is_empty()
    }

    pub fn applicants(&self) -> impl Iterator<Item = PodId> {
        self.applicants.iter().copied()
    }

    /// Gives back the room of a pod that no longer waits for it.
    #[must_use]
    pub fn release_applicant(&mut self, pod: PodId, env: &mut Environment) -> EventSet {
        let Some(position) = self.applicants.iter().position(|it| *it == pod) else { return EventSet::NONE };
        env.holds.release_destination(self.applicants.swap_remove(position), &mut env.cache)
    }

    /// Drops the moves, and gives back the room.
    #[must_use]
    pub fn clear(&mut self, env: &mut Environment) -> EventSet {
        let mut events = EventSet::NONE;
        for pod in std::mem::take(self).applicants {
            events |= env.holds.release_destination(pod, &mut env.cache);
        }
        events
    }

    /// A workload's moves keep their order, since each may be valid only after the one before. An error says how the
    /// cluster has changed since the plan was made.
    pub fn next(&self, health: &Health, moving: &FxHashSet<Workload>, env: &Environment) -> Result<Next, String> {
        let mut readiness = Readiness { health, moving, budgets: Budgets::default() };
        let mut waiting = moving.clone();
        let mut first_blockers = None;
        for first in self.moves.iter().take(LOOKAHEAD) {
            let is_peer = |other: &&Move| other.uid == first.uid || (first.gang.is_some() && other.gang == first.gang);
            let moves = if first.gang.is_some() { self.moves.iter().filter(is_peer).collect() } else { vec![first] };
            let pods = moves.iter().map(|it| self.check(it, env)).collect::<Result<Vec<_>, _>>()?;
            let workloads = Vec::from_iter(pods.iter().copied().filter_map(Workload::of));
            let blockers =
                if workloads.iter().any(|it| waiting.contains(it)) || !self.can_spare(&pods, &mut readiness, env) {
                    workloads.clone()
                } else {
                    self.blockers_of(&first.purpose, &mut readiness, env)
                };
            if blockers.is_empty() {
                return Ok(Next::Start(Batch { moves: moves.into_iter().cloned().collect(), workloads }));
            }
            first_blockers.get_or_insert(blockers);
            waiting.extend(workloads);
        }
        Ok(Next::WaitFor(first_blockers.unwrap_or_default()))
    }

    pub fn remove(&mut self, batch: &Batch) {
        self.begun.extend(batch.moves.iter().map(|it| it.purpose.clone()));
        self.moves.retain(|waiting| batch.moves.iter().all(|started| started.uid != waiting.uid));
    }

    fn can_spare(&self, pods: &[Pod], readiness: &mut Readiness, env: &Environment) -> bool {
        let mut workloads = pods.iter().copied().filter_map(Workload::of);
        let is_unsettled = workloads.any(|it| readiness.health.is_unsettled(&it, self.applicants()));
        !is_unsettled && !readiness.budgets.violations(pods, env.cluster()).contains(&true)
    }

    /// No pod moves for a purpose that another pod, which cannot be spared, would defeat.
    fn blockers_of(&self, purpose: &Purpose, readiness: &mut Readiness, env: &Environment) -> Vec<Workload> {
        if self.begun.contains(purpose) {
            return Vec::new();
        }
        let moves = self.moves.iter().skip_while(|it| it.purpose != *purpose).take_while(|it| it.purpose == *purpose);
        let pods = moves.filter_map(|it| Some(env.cluster().pod_at(env.cache.pod_by_uid(&it.uid)?)));
        let moving = readiness.moving;
        let blocked = pods.filter(|pod| !self.can_spare(&[*pod], readiness, env));
        blocked.filter_map(Workload::of).filter(|workload| !moving.contains(workload)).collect()
    }

    /// Gives the move's pod, if that is as it was and the move still has its gain.
    fn check<'e>(&self, planned: &Move, env: &'e Environment) -> Result<Pod<'e>, String> {
        let Move { namespace, name, .. } = planned;
        let is_as_planned = |pod: &Pod| {
            let is_running = pod.state() == PodState::Bound && !env.cache.is_leaving(*pod);
            let may_move = pod.owner().is_some() && marks::protection_of(*pod).is_none();
            is_running && may_move && surging_deployment(*pod, env.cluster()).is_some() == planned.surges
        };
        let pod = env.cache.pod_by_uid(&planned.uid).map(|pod| env.cluster().pod_at(pod)).filter(is_as_planned);
        let pod = pod.ok_or_else(|| format!("pod {namespace}/{name} has gone or changed"))?;
        match &planned.purpose {
            Purpose::MakeRoom(uid) if !self.is_awaited_by(uid, env) => {
                Err("the pod that room is made for no longer waits".into())
            }
            Purpose::Empty(node) if !self.can_empty(node, env) => {
                Err(format!("node {node} can no longer be emptied as planned"))
            }
            _ => Ok(pod),
        }
    }

    fn is_awaited_by(&self, uid: &str, env: &Environment) -> bool {
        let pod = env.cache.pod_by_uid(uid).filter(|pod| env.cache.state_of(*pod) == PodState::Pending);
        pod.is_some_and(|pod| self.applicants.contains(&pod))
    }

    fn can_empty(&self, node: &str, env: &Environment) -> bool {
        let is_newcomer =
            |pod: Pod| !belongs_to_its_node(pod) && !pod.is_terminating() && !self.uids.contains(pod.uid());
        env.cluster()
            .node(node)
            .is_some_and(|node| !node.pods().any(is_newcomer) && marks::protection_of_node(node).is_none())
    }
}

/// Leaves the mark on these nodes alone. It outlasts the leader, whose successor then keeps replacements off them too.
pub(super) fn mark_nodes(emptying: &[String], env: &Environment, outbox: &mut Outbox) {
    let emptying = FxHashSet::from_iter(emptying.iter().map(String::as_str));
    for node in env.cluster().nodes().filter(|node| env.cache.is_selected(*node)) {
        let is_emptying = emptying.contains(node.name());
        if is_emptying != node.annotations().get(EMPTYING).is_some() {
            outbox.mark_node(node.name(), is_emptying);
        }
    }
}
