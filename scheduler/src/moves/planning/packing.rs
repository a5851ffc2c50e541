//! One attempt to find places for all the pods of some nodes.
//!
//! The largest pod goes first, to the node on which CPU and memory stay best balanced. A pod that finds no place may take
//! that of smaller pods, which then look again. If that fails too, its node is kept.

use std::cmp::Reverse;

use berth_abi::{NodeId, Pod, PodId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::board::Board;
use crate::framework::dry_run::check_with;
use crate::framework::pre_filter::pre_filter;

/// A pod is first offered so many nodes that have room, so that its cost does not grow with the cluster.
const WINDOW: usize = 64;
/// So many nodes are tried for a pod that needs others' places.
const OUSTINGS_TRIED: usize = 16;

/// A node that could be emptied.
#[derive(Clone)]
pub(super) struct Source {
    pub node: NodeId,
    /// Its pods, and the other members of their gangs.
    pub pods: Vec<PodId>,
}

/// A node that an attempt could not empty.
pub(super) struct Failure {
    pub node: NodeId,
    pub pod: PodId,
    /// Most of the room was still free, so the trouble is with this pod and not with the total.
    pub is_early: bool,
}

pub(super) struct Proposal {
    /// In the order in which they were given.
    pub emptied: Vec<Source>,
    pub destinations: FxHashMap<PodId, NodeId>,
    pub failures: Vec<Failure>,
}

/// A place that some moved pods would have to give up.
struct Ousting {
    node: NodeId,
    /// The largest first.
    guests: Vec<PodId>,
}

struct Packing<'p, 'a> {
    board: &'p mut Board<'a>,
    destinations: Vec<NodeId>,
    /// Where the next window begins.
    cursor: usize,
    /// The pods that have been put on each node, and have not been ousted before.
    guests: FxHashMap<NodeId, Vec<PodId>>,
    ousted: FxHashSet<PodId>,
    /// The next is last.
    waiting: Vec<PodId>,
}

/// Leaves the board as it was.
pub(super) fn pack(board: &mut Board, sources: Vec<Source>, destinations: Vec<NodeId>) -> Proposal {
    let mut needed_by = FxHashMap::<PodId, Vec<&Source>>::default();
    let mut waiting = Vec::new();
    for source in &sources {
        for pod in &source.pods {
            let needers = needed_by.entry(*pod).or_default();
            waiting.extend(needers.is_empty().then_some(*pod));
            needers.push(source);
        }
    }
    waiting.reverse();
    // A pod that must keep to its zone has fewer places.
    waiting.sort_by_cached_key(|pod| board.size_of(*pod) * if is_spread(board.pod(*pod)) { 2 } else { 1 });
    let half_way = half_way_point(board, &waiting);

    let mut packing =
        Packing { board, destinations, cursor: 0, guests: FxHashMap::default(), ousted: FxHashSet::default(), waiting };
    let mut kept = FxHashSet::default();
    let mut failures = Vec::new();
    while let Some(pod) = packing.waiting.pop() {
        let is_needed =
            |pod: PodId, kept: &FxHashSet<NodeId>| needed_by[&pod].iter().any(|it| !kept.contains(&it.node));
        if !is_needed(pod, &kept) || packing.place(pod) || packing.place_by_ousting(pod) {
            continue;
        }
        for source in &needed_by[&pod] {
            if kept.insert(source.node) {
                failures.push(Failure { node: source.node, pod, is_early: packing.waiting.len() >= half_way });
                packing.keep(source.node, source.pods.iter().copied().filter(|pod| !is_needed(*pod, &kept)));
            }
        }
    }

    let destinations = needed_by.keys().filter_map(|pod| Some((*pod, board.trial_node_of(*pod)?))).collect();
    for pod in sources.iter().flat_map(|source| &source.pods) {
        board.take_back(*pod);
    }
    let emptied = sources.iter().filter(|source| !kept.contains(&source.node)).cloned().collect();
    Proposal { emptied, destinations, failures }
}

/// How many of the smallest pods make up half of the total.
fn half_way_point(board: &Board, smallest_first: &[PodId]) -> usize {
    let sizes = Vec::from_iter(smallest_first.iter().map(|pod| board.size_of(*pod)));
    let mut left = sizes.iter().fold(0, |total: i64, size| total.saturating_add(*size)) / 2;
    let is_past = |size: &i64| {
        left = left.saturating_sub(*size);
        left <= 0
    };
    sizes.iter().position(is_past).unwrap_or(0)
}

fn is_spread(pod: Pod) -> bool {
    !pod.spread_constraints().is_empty()
}

impl Packing<'_, '_> {
    /// The destinations, from the cursor on.
    fn in_turn(&self) -> impl Iterator<Item = NodeId> {
        let (earlier, later) = self.destinations.split_at(self.cursor % self.destinations.len().max(1));
        later.iter().chain(earlier).copied()
    }

    fn place(&mut self, pod: PodId) -> bool {
        self.cursor += WINDOW;
        for limit in [WINDOW, usize::MAX] {
            let request = self.board.pod(pod).requests();
            let mut nodes =
                Vec::from_iter(self.in_turn().filter(|node| self.board.room_on(*node).holds(request)).take(limit));
            let are_all = nodes.len() < limit;
            self.sort_for(pod, &mut nodes);
            if !nodes.is_empty() && self.put(pod, nodes) {
                return true;
            }
            if are_all {
                break;
            }
        }
        false
    }

    /// A move within the pod's spread domains is valid whenever it is made, so those come first.
    fn sort_for(&self, pod: PodId, nodes: &mut [NodeId]) {
        let pod = self.board.pod(pod);
        let cluster = self.board.cluster();
        let keys = Vec::from_iter(pod.spread_constraints().iter().map(|it| cluster.label_key(it.topology_key())));
        nodes.sort_by_cached_key(|node| {
            let room = self.board.room_on(*node);
            let changes = keys
                .iter()
                .filter(|key| pod.node().and_then(|home| home.value_of(key)) != cluster.node_at(*node).value_of(key));
            (
                changes.count(),
                room.has_other_devices(pod.requests()),
                self.board.scale().imbalance(&room, pod.requests()),
            )
        });
    }

    fn put(&mut self, pod: PodId, nodes: Vec<NodeId>) -> bool {
        let Ok(node) = self.board.put(pod, nodes) else { return false };
        if !self.ousted.contains(&pod) {
            self.guests.entry(node).or_default().push(pod);
        }
        true
    }

    fn place_by_ousting(&mut self, pod: PodId) -> bool {
        let mut oustings = Vec::from_iter(self.in_turn().filter_map(|node| self.ousting_on(node, pod)).take(WINDOW));
        oustings.sort_by_cached_key(|it| (self.board.size_of(it.guests[0]), it.guests.len()));
        oustings.truncate(OUSTINGS_TRIED);
        if oustings.is_empty() {
            return false;
        }
        let allowed = self.board.ask(pod, |framework| {
            let mut nodes = Vec::from_iter(oustings.iter().map(|ousting| ousting.node));
            pre_filter(framework, &mut nodes)?;
            for ousting in oustings.into_iter().filter(|ousting| nodes.contains(&ousting.node)) {
                if check_with(framework, ousting.node, &[], &ousting.guests)?.is_none() {
                    return Ok(Some(ousting));
                }
            }
            Ok(None)
        });
        let Ok(Some(Ousting { node, guests })) = allowed else { return false };
        for &guest in guests.iter().rev() {
            self.send_home(guest);
            self.ousted.insert(guest);
            self.waiting.push(guest);
        }
        self.put(pod, vec![node])
    }

    /// The smallest guests whose CPU and memory the pod needs. `None` if that takes none, or all would not do.
    fn ousting_on(&self, node: NodeId, pod: PodId) -> Option<Ousting> {
        let mut guests = self.guests.get(&node)?.clone();
        let request_of = |pod: PodId| self.board.pod(pod).requests();
        let room = self.board.room_on(node);
        let mut spare_cpu = room.cpu_millis - request_of(pod).cpu_millis;
        let mut spare_memory = room.memory - request_of(pod).memory;
        for guest in &guests {
            spare_cpu += request_of(*guest).cpu_millis;
            spare_memory += request_of(*guest).memory;
        }
        if spare_cpu < 0 || spare_memory < 0 {
            return None;
        }
        guests.sort_by_cached_key(|guest| Reverse(self.board.size_of(*guest)));
        guests.retain(|guest| {
            let request = request_of(*guest);
            let may_stay = request.cpu_millis <= spare_cpu && request.memory <= spare_memory;
            if may_stay {
                spare_cpu -= request.cpu_millis;
                spare_memory -= request.memory;
            }
            !may_stay
        });
        (!guests.is_empty()).then_some(Ousting { node, guests })
    }

    fn send_home(&mut self, pod: PodId) {
        if let Some(guests) = self.board.trial_node_of(pod).and_then(|node| self.guests.get_mut(&node)) {
            guests.retain(|guest| *guest != pod);
        }
        self.board.take_back(pod);
    }

    /// Gives up emptying the node, which then takes pods like any other.
    fn keep(&mut self, node: NodeId, pods: impl Iterator<Item = PodId>) {
        for pod in pods {
            self.send_home(pod);
        }
        self.destinations.push(node);
    }
}
