//! The order in which the parts of a group are placed.

use std::cmp::Reverse;
use std::ops::Range;
use std::rc::Rc;

use berth_abi::PodId;
use rustc_hash::FxHashMap;

use super::members::{Member, Members};
use crate::pod_group::{Domain, PodGroup};

/// One part, or else the members that are in none. Its own parts follow it.
pub(super) struct Stage {
    pub name: String,
    /// Without those of its own parts.
    pub members: Members,
    pub domains: Rc<[Rc<Domain>]>,
    pub parent: Option<usize>,
    pub is_unconfined: bool,
    /// The position after the last stage that lies within this one.
    pub end: usize,
    /// How many members this stage and those within it have.
    pub size: usize,
    /// How many members the stages from `end` on have.
    pub later_members: usize,
    /// The stage before this one in its parent, if the two could change places.
    pub twin: Option<usize>,
}

/// A stage whose position is not known yet.
struct Node {
    name: String,
    members: Vec<Member>,
    domains: Rc<[Rc<Domain>]>,
    children: Vec<usize>,
    // These three cover the children too.
    size: usize,
    has_leader: bool,
    is_unconfined: bool,
}

/// Empty if the group has no parts.
pub(super) fn stages_of(group: &PodGroup, members: &Members) -> Vec<Stage> {
    if group.parts.is_empty() {
        return Vec::new();
    }
    let (nodes, roots) = tree_of(group, members);
    let mut stages: Vec<Stage> = Vec::new();
    let mut unvisited = Vec::from_iter(in_order(roots, &nodes).rev().map(|root| (root, None)));
    while let Some((position, parent)) = unvisited.pop() {
        let node = &nodes[position];
        unvisited.extend(in_order(node.children.clone(), &nodes).rev().map(|child| (child, Some(stages.len()))));
        stages.push(Stage {
            name: node.name.clone(),
            members: members.only(node.members.clone()),
            domains: Rc::clone(&node.domains),
            parent,
            is_unconfined: node.is_unconfined,
            end: stages.len() + 1,
            size: node.size,
            later_members: 0,
            twin: None,
        });
    }
    link(&mut stages);
    stages
}

/// Gives every node, and the positions of those that have no parent.
fn tree_of(group: &PodGroup, members: &Members) -> (Vec<Node>, Vec<usize>) {
    let mut loose: FxHashMap<PodId, Member> = members.iter().map(|member| (member.pod, member)).collect();
    let node = |name: &str, members: Vec<Member>, domains, is_unconfined| Node {
        name: name.into(),
        size: members.len(),
        has_leader: members.iter().any(Member::is_leader),
        members,
        domains,
        children: Vec::new(),
        is_unconfined,
    };
    let mut nodes = Vec::new();
    for part in &group.parts {
        let own = part.members.iter().filter_map(|pod| loose.remove(pod)).collect();
        nodes.push(node(&part.name, own, Rc::clone(&part.domains), part.is_unconfined));
    }
    let mut roots = Vec::new();
    for (position, part) in group.parts.iter().enumerate().rev() {
        let Some(parent) = part.parent else {
            roots.push(position);
            continue;
        };
        let Node { size, has_leader, is_unconfined, .. } = nodes[position];
        nodes[parent].children.push(position);
        nodes[parent].size += size;
        nodes[parent].has_leader |= has_leader;
        nodes[parent].is_unconfined &= is_unconfined;
    }
    for is_unconfined in [false, true] {
        let is_wanted =
            |it: &Member| loose.contains_key(&it.pod) && group.unconfined.contains(&it.pod) == is_unconfined;
        let anywhere = Rc::from([Rc::clone(&group.whole_cluster)]);
        roots.push(nodes.len());
        nodes.push(node("the other members", members.iter().filter(is_wanted).collect(), anywhere, is_unconfined));
    }
    (nodes, roots)
}

/// Leaders go first, then those with the least choice, and then those with the most and the largest members.
fn in_order(mut siblings: Vec<usize>, nodes: &[Node]) -> impl DoubleEndedIterator<Item = usize> + use<> {
    siblings.retain(|sibling| nodes[*sibling].size > 0);
    siblings.sort_by_cached_key(|&sibling| {
        let Node { has_leader, is_unconfined, size, ref members, .. } = nodes[sibling];
        let mut sizes = Vec::from_iter(members.iter().map(|member| Reverse(member.size)));
        sizes.sort_unstable();
        (!has_leader, is_unconfined, Reverse(size), sizes, sibling)
    });
    siblings.into_iter()
}

/// Sets what each stage knows of the others.
fn link(stages: &mut [Stage]) {
    let mut members_from = vec![0; stages.len() + 1];
    for position in (0..stages.len()).rev() {
        let Stage { end, parent, .. } = stages[position];
        members_from[position] = members_from[position + 1] + stages[position].members.len();
        stages[position].later_members = members_from[end];
        if let Some(parent) = parent {
            stages[parent].end = stages[parent].end.max(end);
        }
    }
    let mut last_children = FxHashMap::default();
    for position in 0..stages.len() {
        let earlier = last_children.insert(stages[position].parent, position);
        let span = |first: usize| first..stages[first].end;
        stages[position].twin = earlier.filter(|earlier| are_alike(stages, span(*earlier), span(position)));
    }
}

fn are_alike(stages: &[Stage], one: Range<usize>, other: Range<usize>) -> bool {
    let is_like = |(one, other): (&Stage, &Stage)| {
        Rc::ptr_eq(&one.domains, &other.domains)
            && (one.size, one.is_unconfined) == (other.size, other.is_unconfined)
            && one.members.can_replace(&other.members)
    };
    one.len() == other.len() && stages[one].iter().zip(&stages[other]).all(is_like)
}
