//! Emptying the nodes that free the most CPU for the fewest moves.
//!
//! A *round* takes the nodes with the fewest moves for each core, as far as the others' idle room goes, and packs their pods.
//! If that is too tight, it tries again with fewer. It then makes the moves node by node, each checked as things then stand.

use std::cmp::Reverse;

use berth_abi::{NodeId, PodId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::board::Board;
use super::packing::{Proposal, Source, pack};
use super::sizes::{Totals, amounts_in};
use crate::moves::marks::{self, MOVED_FROM};
use crate::plan::{KeptNode, Plan, Purpose};

/// The part of the idle room that the first attempt leaves unused, and the least that each further one adds to that.
const FIRST_SLACK: f64 = 0.02;
const SLACK_STEP: f64 = 0.01;
const MAX_ATTEMPTS: usize = 8;
const MAX_ROUNDS: usize = 8;
/// Among at most so many nodes, a round also tries adding one node at a time, which packs once for each.
const FEW_NODES: usize = 32;
/// For so long, a pod that has been moved is not moved again to empty a node.
const REST_AFTER_MOVE: i64 = 60 * 60 * 1000;

const NO_ROOM: &str =
    "the other nodes that are in use and open to moves have too little room for its pods, after any headroom";
const TOO_MANY_MOVES: &str = "emptying the node would pass the limit on moves";

/// A node that nothing keeps from being emptied, if its pods find places.
struct Candidate {
    source: Source,
    cpu_millis: i64,
    cost: u64,
    evictions: usize,
    /// What the rest of the cluster loses of its idle room: the node's own, and what its pods take.
    takes: Totals,
}

struct Consolidation<'c, 'a> {
    board: &'c mut Board<'a>,
    plan: &'c mut Plan,
    /// The nodes that take part and that have pods, by name.
    used: Vec<NodeId>,
    /// The nodes that get pods, which would then move twice.
    hosts: FxHashSet<NodeId>,
    /// For each node that an attempt could not empty, the pod that found no place.
    homeless: FxHashMap<NodeId, PodId>,
    /// The nodes for which that was not for want of room in all.
    hopeless: FxHashSet<NodeId>,
}

pub(super) fn extend(plan: &mut Plan, board: &mut Board) {
    let destinations = plan.moves.iter().map(|it| &it.to).chain(plan.placements.iter().map(|it| &it.node));
    let hosts = FxHashSet::from_iter(destinations.filter_map(|name| Some(board.cluster().node(name)?.id())));
    let is_used = |node: &NodeId| hosts.contains(node) || !staying_on(*node, board).is_empty();
    let used = board.mobility().nodes().iter().copied().filter(is_used).collect();
    let mut consolidation =
        Consolidation { board, plan, used, hosts, homeless: FxHashMap::default(), hopeless: FxHashSet::default() };
    // A last round that frees nothing shows that a plan made afterwards would not either.
    for _ in 0..MAX_ROUNDS {
        let Some(proposal) = consolidation.propose() else { break };
        if !consolidation.make_moves(proposal) {
            break;
        }
    }
    consolidation.explain_the_rest();
}

/// The node's own pods that have not been moved.
fn staying_on(node: NodeId, board: &Board) -> Vec<PodId> {
    board.mobility().tenants_of(node).iter().copied().filter(|pod| board.trial_node_of(*pod).is_none()).collect()
}

impl Consolidation<'_, '_> {
    fn kept(&self, node: NodeId, reason: &str, pod: Option<PodId>) -> KeptNode {
        let pod = pod.map(|pod| self.board.pod(pod));
        KeptNode {
            name: self.board.cluster().node_at(node).name().into(),
            reason: if pod.is_some() { format!("a pod {reason}") } else { reason.into() },
            pod: pod.map(|pod| format!("{}/{}", pod.namespace(), pod.name())),
        }
    }

    /// An error says what keeps the node.
    fn candidate(&self, node: NodeId) -> Result<Candidate, KeptNode> {
        let board = &*self.board;
        let view = board.cluster().node_at(node);
        if let Some(annotation) = marks::protection_of_node(view) {
            return Err(self.kept(node, &format!("the node has the annotation {annotation}"), None));
        }
        let mut pods = Vec::new();
        for pod in staying_on(node, board) {
            if let Some(reason) =
                board.mobility().pin_of(pod).or(self.has_just_moved(pod).then_some("was moved lately"))
            {
                return Err(self.kept(node, reason, Some(pod)));
            }
            if !pods.contains(&pod) {
                pods.extend(board.mobility().with_peers(pod));
            }
        }
        if self.hosts.contains(&node) {
            return Err(self.kept(node, "the node takes in other nodes' pods", None));
        }
        let costs = Vec::from_iter(pods.iter().filter_map(|pod| board.mobility().cost_of(*pod)));
        let mut takes = self.idle_room_on(node);
        for pod in &pods {
            takes.add_all(board.pod(*pod).requests());
        }
        Ok(Candidate {
            source: Source { node, pods },
            cpu_millis: view.allocatable().cpu_millis.max(1),
            cost: costs.iter().sum(),
            evictions: costs.iter().filter(|cost| **cost > 0).count(),
            takes,
        })
    }

    fn has_just_moved(&self, pod: PodId) -> bool {
        let pod = self.board.pod(pod);
        pod.annotations().get(MOVED_FROM).is_some() && self.board.env().now() - pod.created_at() < REST_AFTER_MOVE
    }

    fn idle_room_on(&self, node: NodeId) -> Totals {
        let mut idle = Totals::default();
        let view = self.board.cluster().node_at(node);
        if !view.is_unschedulable() {
            let room = self.board.room_on(node);
            for (resource, _) in amounts_in(view.allocatable()) {
                idle.add(resource, room.of(resource).unwrap_or(0).max(0));
            }
        }
        idle
    }

    fn moves_left(&self) -> usize {
        let limits = self.board.limits();
        let made = self.plan.moves.iter().filter(|it| !limits.unstarted.contains(&it.uid)).count();
        limits.max_moves.map_or(usize::MAX, |most| most.saturating_sub(made))
    }

    /// The best of several attempts. `None` if there is no node to try.
    fn propose(&mut self) -> Option<Proposal> {
        let mut candidates = Vec::from_iter(self.used.iter().filter_map(|node| self.candidate(*node).ok()));
        candidates.sort_by(|one, other| {
            let cost_times_cpu = |one: &Candidate, other: &Candidate| u128::from(one.cost) * other.cpu_millis as u128;
            cost_times_cpu(one, other).cmp(&cost_times_cpu(other, one)).then(other.cpu_millis.cmp(&one.cpu_millis))
        });
        let mut idle = Totals::default();
        for node in &self.used {
            for (resource, amount) in self.idle_room_on(*node).iter() {
                idle.add(resource, amount);
            }
        }

        self.hopeless.clear();
        let mut slack = FIRST_SLACK;
        let mut best: Option<(i64, Proposal)> = None;
        for _ in 0..MAX_ATTEMPTS {
            let Some(proposal) = self.attempt(&candidates, &idle, slack) else { break };
            let freed = self.cpu_of(proposal.emptied.iter().map(|source| source.node));
            let missed = self.cpu_of(proposal.failures.iter().map(|failure| failure.node));
            if !self.note_failures(&proposal) {
                slack += SLACK_STEP.max(missed as f64 / idle.get("cpu").max(1) as f64 / 2.0);
            }
            // An attempt that has kept some of the cheapest nodes needs more moves for what it frees.
            let is_clean = missed <= freed / 100;
            let worth = if is_clean { freed + freed / 20 } else { freed };
            if best.as_ref().is_none_or(|(best, _)| worth > *best) {
                best = Some((worth, proposal));
            }
            if is_clean {
                break;
            }
        }
        let estimated = best.map(|(_, proposal)| proposal);
        let careful = if self.used.len() <= FEW_NODES { self.attempt_one_by_one(&candidates) } else { None };
        let merit = |proposal: &Proposal| {
            let moves: usize = proposal.emptied.iter().map(|source| source.pods.len()).sum();
            (self.cpu_of(proposal.emptied.iter().map(|source| source.node)), Reverse(moves))
        };
        careful.into_iter().chain(estimated).max_by_key(merit)
    }

    /// Idle room that the pods may not use, such as another pool's, does not mislead this.
    fn attempt_one_by_one(&mut self, candidates: &[Candidate]) -> Option<Proposal> {
        let mut moves_left = self.moves_left();
        let mut sources = Vec::new();
        let mut best = None;
        for candidate in candidates {
            let Some(left) = moves_left.checked_sub(candidate.evictions) else { continue };
            sources.push(candidate.source.clone());
            let proposal = self.pack_away(sources.clone());
            if proposal.failures.is_empty() {
                moves_left = left;
                best = Some(proposal);
            } else {
                sources.pop();
            }
        }
        best
    }

    fn cpu_of(&self, nodes: impl Iterator<Item = NodeId>) -> i64 {
        nodes
            .map(|node| self.board.cluster().node_at(node).allocatable().cpu_millis.max(1))
            .fold(0, i64::saturating_add)
    }

    /// Tells whether any node has turned out to be hopeless.
    fn note_failures(&mut self, proposal: &Proposal) -> bool {
        let hopeless_before = self.hopeless.len();
        for failure in &proposal.failures {
            self.homeless.insert(failure.node, failure.pod);
            self.hopeless.extend(failure.is_early.then_some(failure.node));
        }
        self.hopeless.len() > hopeless_before
    }

    fn attempt(&mut self, candidates: &[Candidate], idle: &Totals, slack: f64) -> Option<Proposal> {
        let mut sources = self.choose(candidates, idle, slack);
        // The last node that can go may need all the room there is.
        if sources.is_empty() {
            sources = self.choose(candidates, idle, 0.0);
        }
        (!sources.is_empty()).then(|| self.pack_away(sources))
    }

    fn pack_away(&mut self, sources: Vec<Source>) -> Proposal {
        let chosen = FxHashSet::from_iter(sources.iter().map(|source| source.node));
        let destinations = self.used.iter().copied().filter(|node| !chosen.contains(node)).collect();
        pack(self.board, sources, destinations)
    }

    /// The first candidates that the idle room is enough for, if it could all be used but for the slack.
    fn choose(&self, candidates: &[Candidate], idle: &Totals, slack: f64) -> Vec<Source> {
        let mut taken = Totals::default();
        let mut moves_left = self.moves_left();
        let mut sources = Vec::new();
        for candidate in candidates.iter().filter(|candidate| !self.hopeless.contains(&candidate.source.node)) {
            let fits = |(resource, amount): (&str, i64)| {
                let usable = if ["cpu", "memory"].contains(&resource) { 1.0 - slack } else { 1.0 };
                // No node has a resource that devices stand for.
                idle.get(resource) == 0
                    || taken.get(resource).saturating_add(amount) as f64 <= idle.get(resource) as f64 * usable
            };
            if candidate.evictions <= moves_left && candidate.takes.iter().all(fits) {
                for (resource, amount) in candidate.takes.iter() {
                    taken.add(resource, amount);
                }
                moves_left -= candidate.evictions;
                sources.push(candidate.source.clone());
            }
        }
        sources
    }

    /// Empties one node after another, and tells whether it emptied any. A node whose moves are not valid yet waits.
    fn make_moves(&mut self, proposal: Proposal) -> bool {
        let mut waiting = proposal.emptied;
        let mut freed = FxHashSet::default();
        loop {
            let freed_before = freed.len();
            waiting.retain(|source| !(self.empty(source, &proposal.destinations) && freed.insert(source.node)));
            if freed.len() == freed_before {
                break;
            }
        }
        self.used.retain(|node| !freed.contains(node));
        !freed.is_empty()
    }

    /// Makes all the node's moves, or none.
    fn empty(&mut self, source: &Source, destinations: &FxHashMap<PodId, NodeId>) -> bool {
        let mut left =
            Vec::from_iter(source.pods.iter().copied().filter(|pod| self.board.trial_node_of(*pod).is_none()));
        let mut made = Vec::new();
        while !left.is_empty() {
            let made_before = made.len();
            left.retain(|pod| {
                let request = self.board.pod(*pod).requests();
                let destination =
                    destinations.get(pod).copied().filter(|node| self.board.room_on(*node).holds(request));
                let is_made = destination.is_some_and(|node| self.board.put(*pod, vec![node]).is_ok());
                made.extend(is_made.then_some(*pod));
                !is_made
            });
            if made.len() == made_before {
                self.homeless.insert(source.node, left[0]);
                for pod in made.into_iter().rev() {
                    self.board.take_back(pod);
                }
                return false;
            }
        }
        self.hosts.extend(made.iter().filter_map(|pod| self.board.trial_node_of(*pod)));
        let name = self.board.cluster().node_at(source.node).name();
        let purpose = Purpose::Empty(name.into());
        self.plan.moves.extend(made.iter().filter_map(|pod| self.board.describe_move(*pod, &purpose)));
        self.plan.freed_nodes.push(name.into());
        true
    }

    fn explain_the_rest(self) {
        let moves_left = self.moves_left();
        let reason_for = |node: &NodeId| match (self.candidate(*node), self.homeless.get(node)) {
            (Err(kept), _) => kept,
            (Ok(candidate), _) if candidate.evictions > moves_left => self.kept(*node, TOO_MANY_MOVES, None),
            (Ok(_), Some(pod)) => self.kept(*node, "fits none of the nodes that stay", Some(*pod)),
            (Ok(_), None) => self.kept(*node, NO_ROOM, None),
        };
        let mut kept = Vec::from_iter(self.used.iter().map(reason_for));
        let mobility = self.board.mobility();
        let excluded = mobility.exclusions().filter(|(node, _)| !mobility.tenants_of(*node).is_empty());
        kept.extend(excluded.map(|(node, reason)| self.kept(node, reason, None)));
        kept.sort_by(|one, other| one.name.cmp(&other.name));
        self.plan.kept_nodes = kept;
    }
}
