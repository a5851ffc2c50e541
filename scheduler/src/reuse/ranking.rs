//! The nodes that may be feasible, in groups, and each group in order of score.
//!
//! The plugins that answer per node give a node its score here. Those that answer per group add the
//! same to all of a group, so only the best of each group can win.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use berth_abi::{Cluster, Node, NodeId};
use berth_snapshot::{Snapshot, Version};
use rustc_hash::FxHashMap;

use super::marks::Marks;
use super::node_groups::{NodeGroupId, NodeGroupIds};

/// Group ids are never freed. With this many more than nodes, the ranking is made anew.
const SPARE_GROUP_IDS: usize = 4096;
/// A group's heap is rid of outdated entries when they outnumber its nodes by this many.
const SPARE_ENTRIES: usize = 16;

/// What plugins say of some nodes that pass the filters that answer per node. Lists are in one order.
pub struct NodeAnswers {
    pub nodes: Vec<NodeId>,
    /// Weighted and added up. Each fits an `i32`.
    pub scores: Vec<i64>,
    /// Each plugin's groups.
    pub groups: Vec<Vec<i32>>,
}

/// The best node of a group.
#[derive(Clone, Copy)]
pub struct Finalist {
    pub node: NodeId,
    pub score: i64,
    pub group_size: u32,
}

#[derive(Clone, Copy)]
struct Place {
    score: i32,
    /// The node's group, leaving its marks aside.
    unmarked: NodeGroupId,
    group: NodeGroupId,
}

/// The place of a node that is rejected. Any other is in a subgroup.
const NONE: Place = Place { score: 0, unmarked: NodeGroupId::ALL, group: NodeGroupId::ALL };

/// The greatest is the best: of equal scores, the first node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    score: i32,
    node: Reverse<NodeId>,
    index: u32,
}

/// An entry stays in the heap when its node changes, and is passed over once it comes to the top.
#[derive(Default)]
struct NodeGroup {
    size: u32,
    heap: BinaryHeap<Entry>,
}

pub struct Ranking {
    version: Version,
    /// By node index.
    places: Vec<Place>,
    ids: NodeGroupIds,
    /// No group is empty.
    groups: BTreeMap<NodeGroupId, NodeGroup>,
    marks: Vec<Marks>,
}

impl Ranking {
    /// The ranking is empty until nodes are [added](Self::add).
    pub fn new(snapshot: &Snapshot) -> Self {
        Self {
            version: snapshot.version(),
            places: vec![NONE; snapshot.cluster().node_indexes()],
            ids: NodeGroupIds::default(),
            groups: BTreeMap::new(),
            marks: Vec::new(),
        }
    }

    /// Takes out the nodes that have changed, and gives them. `None` if the ranking must be made anew.
    pub fn forget_changed(&mut self, snapshot: &Snapshot) -> Option<Vec<NodeId>> {
        if self.ids.len() > 4 * self.places.len() + SPARE_GROUP_IDS {
            return None;
        }
        let changed = snapshot.nodes_changed_since(self.version)?;
        self.version = snapshot.version();
        for node in &changed {
            self.remove(snapshot.cluster().node_at(*node).index() as u32);
        }
        Some(changed)
    }

    pub fn add(&mut self, answers: &NodeAnswers, snapshot: &Snapshot) {
        let first = self.ids.subgroup(NodeGroupId::ALL, 0);
        for (position, node) in answers.nodes.iter().enumerate() {
            let mut unmarked = first;
            for groups in &answers.groups {
                unmarked = self.ids.subgroup(unmarked, groups[position]);
            }
            let index = snapshot.cluster().node_at(*node).index() as u32;
            self.insert(*node, index, answers.scores[position] as i32, unmarked);
        }
    }

    /// Moves the nodes whose marks differ from the last cycle's.
    pub fn set_marks(&mut self, marks: Vec<Marks>, snapshot: &Snapshot) {
        let old = std::mem::replace(&mut self.marks, marks);
        let none = Marks::default();
        let mut moved = Vec::new();
        for position in 0..old.len().max(self.marks.len()) {
            let before = old.get(position).unwrap_or(&none);
            before.find_differences(self.marks.get(position).unwrap_or(&none), &mut moved);
        }
        for index in moved {
            if let Some(node) = snapshot.node_by_index(index)
                && let Some(place) = self.remove(index)
            {
                self.insert(node, index, place.score, place.unmarked);
            }
        }
    }

    fn insert(&mut self, node: NodeId, index: u32, score: i32, unmarked: NodeGroupId) {
        let mut id = unmarked;
        for (position, marks) in self.marks.iter().enumerate() {
            let amount = marks.amount(index);
            if amount != 0 {
                id = self.ids.subgroup(id, position as i32);
                id = self.ids.subgroup(id, amount);
            }
        }
        self.places[index as usize] = Place { score, unmarked, group: id };
        let group = self.groups.entry(id).or_default();
        group.size += 1;
        group.heap.push(Entry { score, node: Reverse(node), index });
    }

    fn remove(&mut self, index: u32) -> Option<Place> {
        let place = std::mem::replace(&mut self.places[index as usize], NONE);
        let group = self.groups.get_mut(&place.group)?;
        group.size -= 1;
        if group.size == 0 {
            self.groups.remove(&place.group);
        }
        Some(place)
    }

    /// In the order of the cluster's nodes.
    pub fn finalists(&mut self) -> Vec<Finalist> {
        let mut finalists = Vec::with_capacity(self.groups.len());
        for (id, group) in &mut self.groups {
            let is_current = |entry: &Entry| {
                let place = self.places[entry.index as usize];
                place.group == *id && place.score == entry.score
            };
            if let Some(best) = group.best(is_current) {
                finalists.push(Finalist { node: best.node.0, score: best.score.into(), group_size: group.size });
            }
        }
        finalists.sort_unstable_by_key(|finalist| finalist.node);
        finalists
    }

    /// Whether the node passes the filters that answer per node.
    pub fn has(&self, node: Node) -> bool {
        self.places[node.index()].group != NONE.group
    }

    /// As [`finalists`](Self::finalists), if the ranking had only these of its nodes, which are in the cluster's order.
    pub fn finalists_among(&self, nodes: &[NodeId], cluster: Cluster) -> Vec<Finalist> {
        let mut by_group = FxHashMap::default();
        for &node in nodes {
            let place = self.places[cluster.node_at(node).index()];
            let score = place.score.into();
            let best = by_group.entry(place.group).or_insert(Finalist { node, score, group_size: 0 });
            best.group_size += 1;
            if score > best.score {
                *best = Finalist { node, score, ..*best };
            }
        }
        let mut finalists = Vec::from_iter(by_group.into_values());
        finalists.sort_unstable_by_key(|finalist| finalist.node);
        finalists
    }

    pub fn bytes(&self) -> usize {
        let entries: usize = self.groups.values().map(|group| group.heap.len() + SPARE_ENTRIES).sum();
        let marks: usize = self.marks.iter().map(Marks::bytes).sum();
        size_of_val(self.places.as_slice()) + (entries + self.ids.len()) * size_of::<Entry>() + marks
    }
}

impl NodeGroup {
    fn best(&mut self, is_current: impl Fn(&Entry) -> bool) -> Option<Entry> {
        if self.heap.len() > 2 * self.size as usize + SPARE_ENTRIES {
            let mut entries: Vec<Entry> = self.heap.drain().filter(&is_current).collect();
            entries.sort_unstable();
            entries.dedup();
            self.heap = entries.into();
        }
        while !is_current(self.heap.peek()?) {
            self.heap.pop();
        }
        self.heap.peek().copied()
    }
}
