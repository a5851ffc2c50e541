//! The racks, blocks or zones that a gang may go to, the tightest first.

use std::cmp::Reverse;

use berth_sdk::{Cluster, Cycle, Domain, LabelKey, LabelValue, Node};
use rustc_hash::FxHashMap;

use crate::members::Members;
use crate::room::{Estimator, Room};
use crate::topology::Level;

/// The nodes that have the same values for a level's labels.
#[derive(Default)]
struct Part<'a> {
    nodes: Vec<Node<'a>>,
    room: Room,
    /// How many members these nodes have already.
    placed: usize,
}

struct Labels(Vec<LabelKey>);

impl Labels {
    /// `None` if the node lacks one, and so is in no domain.
    fn values_on(&self, node: Node) -> Option<Vec<LabelValue>> {
        self.0.iter().map(|key| node.value_of(key)).collect()
    }

    fn describe(&self, node: Node) -> String {
        let pairs = self.0.iter().map(|key| format!("{}={}", key.name(), node.label_of(key).unwrap_or_default()));
        Vec::from_iter(pairs).join(",")
    }

    /// In the order of their first nodes.
    fn partition<'a>(&self, cluster: Cluster<'a>, rooms: &[Room], members: &Members<'a>) -> Vec<Part<'a>> {
        let mut positions = FxHashMap::default();
        let mut parts: Vec<Part> = Vec::new();
        for (node, room) in cluster.nodes().zip(rooms) {
            let Some(values) = self.values_on(node) else { continue };
            let position = *positions.entry(values).or_insert(parts.len());
            parts.resize_with(positions.len(), Part::default);
            parts[position].nodes.push(node);
            parts[position].room.add(room);
        }
        for node in members.placed.iter().filter_map(|member| member.node()) {
            if let Some(&position) = self.values_on(node).and_then(|values| positions.get(&values)) {
                parts[position].placed += 1;
            }
        }
        parts
    }
}

/// The domains of each level in turn. `needed` is how many of the pending members must fit, counting so many `unconfined`
/// ones, which are not among `members` and may go anywhere.
pub fn find<'a>(
    cycle: &Cycle<'a>,
    members: &Members<'a>,
    levels: &[Level],
    needed: usize,
    unconfined: usize,
) -> Vec<Domain> {
    if members.pending.is_empty() {
        return vec![Domain::cluster()];
    }
    let needed = needed.saturating_sub(unconfined);
    let cluster = cycle.cluster();
    let mut estimator = Estimator::new(cycle, &members.pending);
    let rooms = Vec::from_iter(cluster.nodes().map(|node| estimator.room_on(node)));

    let mut domains = Vec::new();
    for (position, level) in levels.iter().enumerate() {
        let labels = Labels(level.iter().map(|label| cluster.label_key(label)).collect());
        let mut parts = labels.partition(cluster, &rooms, members);
        // A member that replaces a lost one joins the others.
        let most_placed = parts.iter().map(|part| part.placed).max().unwrap_or(0);
        parts.retain(|part| part.placed == most_placed);
        // A domain that could never hold the gang is kept only to say how close it comes.
        parts.sort_by_key(|part| Reverse(estimator.members_if_empty(&part.room)));
        let large_enough = parts.partition_point(|part| estimator.members_if_empty(&part.room) >= needed);
        parts.truncate(large_enough.max(1));
        parts.sort_by_key(|part| (part.room.slack() < needed, part.room.slack(), part.nodes[0].index()));

        for part in parts {
            let name = labels.describe(part.nodes[0]);
            let domain = if level.is_empty() { Some(Domain::cluster()) } else { Domain::new(name, part.nodes) };
            let now = estimator.members_now(&part.room) + unconfined;
            let if_empty = estimator.members_if_empty(&part.room) + unconfined;
            domains.extend(domain.map(|domain| domain.at_level(position).with_bounds(now, if_empty)));
        }
    }
    domains
}
