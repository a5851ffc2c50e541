//! The racks, blocks or zones that a gang may go to, the tightest first.

use std::cmp::Reverse;

use berth_sdk::{Cluster, Cycle, Domain, LabelKey, LabelValue, Node};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::levels::Level;
use crate::members::Members;
use crate::room::{Estimator, Room};

/// The nodes that have the same values for a level's labels.
#[derive(Default)]
struct Area<'a> {
    nodes: Vec<Node<'a>>,
    room: Room,
    /// How many members these nodes have already.
    placed: usize,
}

struct Labels(Vec<LabelKey>);

impl Labels {
    /// `None` if the node lacks one, and so is in no domain.
    fn values_on(&self, node: Node) -> Option<SmallVec<[LabelValue; 4]>> {
        self.0.iter().map(|key| node.value_of(key)).collect()
    }

    fn describe(&self, node: Node) -> String {
        let pairs = self.0.iter().map(|key| format!("{}={}", key.name(), node.label_of(key).unwrap_or_default()));
        Vec::from_iter(pairs).join(",")
    }

    /// In the order of their first nodes.
    fn partition<'a>(&self, cluster: Cluster<'a>, rooms: &[Room], members: &Members<'a>) -> Vec<Area<'a>> {
        let mut positions = FxHashMap::default();
        let mut areas: Vec<Area> = Vec::new();
        for (node, room) in cluster.nodes().zip(rooms) {
            let Some(values) = self.values_on(node) else { continue };
            let position = *positions.entry(values).or_insert(areas.len());
            areas.resize_with(positions.len(), Area::default);
            areas[position].nodes.push(node);
            areas[position].room.add(room);
        }
        for node in members.placed.iter().filter_map(|member| member.node()) {
            if let Some(&position) = self.values_on(node).and_then(|values| positions.get(&values)) {
                areas[position].placed += 1;
            }
        }
        areas
    }
}

/// What the domains are for.
#[derive(Clone, Copy)]
pub struct Goal {
    /// How many pending members must fit.
    pub needed: usize,
    /// So many of them may be members that the domain does not bind.
    pub others: usize,
}

/// The domains of each level in turn, for members of which some are pending. An error is the rest of a sentence that
/// starts with the gang's name.
pub fn find<'a>(cycle: &Cycle<'a>, members: &Members<'a>, levels: &[Level], goal: Goal) -> Result<Vec<Domain>, String> {
    let needed = goal.needed.saturating_sub(goal.others);
    let cluster = cycle.cluster();
    let mut estimator = Estimator::new(cycle, &members.pending);
    let rooms = Vec::from_iter(cluster.nodes().map(|node| estimator.room_on(node)));

    let mut domains = Vec::new();
    for (position, level) in levels.iter().enumerate() {
        let labels = Labels(level.iter().map(|label| cluster.label_key(label)).collect());
        let mut areas = labels.partition(cluster, &rooms, members);
        // A member that replaces a lost one joins the others.
        let most_placed = areas.iter().map(|area| area.placed).max().unwrap_or(0);
        areas.retain(|area| area.placed == most_placed);
        // A domain that could never hold the gang is kept only to say how close it comes.
        areas.sort_by_key(|area| Reverse(estimator.members_if_empty(&area.room)));
        let large_enough = areas.partition_point(|area| estimator.members_if_empty(&area.room) >= needed);
        areas.truncate(large_enough.max(1));
        areas.sort_by_key(|area| (area.room.slack() < needed, area.room.slack(), area.nodes[0].index()));

        for area in areas {
            let name = labels.describe(area.nodes[0]);
            let domain = if level.is_empty() { Some(Domain::cluster()) } else { Domain::new(name, area.nodes) };
            let now = estimator.members_now(&area.room) + goal.others;
            let if_empty = estimator.members_if_empty(&area.room) + goal.others;
            domains.extend(domain.map(|domain| domain.at_level(position).with_bounds(now, if_empty)));
        }
    }
    match levels.last() {
        Some(required) if domains.is_empty() && !required.is_empty() => {
            Err(format!("needs nodes with the labels {}, and there are none", required.join(", ")))
        }
        _ if domains.is_empty() => Ok(vec![Domain::cluster()]),
        _ => Ok(domains),
    }
}
