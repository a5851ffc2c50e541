//! Numbers for the groups of nodes that are alike to every plugin.

use rustc_hash::FxHashMap;

/// Stands for a sequence of what plugins have said of a node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeGroupId(u32);

impl NodeGroupId {
    /// The empty sequence.
    pub const ALL: Self = Self(0);
}

#[derive(Default)]
pub struct NodeGroupIds {
    subgroups: FxHashMap<(NodeGroupId, i32), NodeGroupId>,
}

impl NodeGroupIds {
    /// The nodes of `group` of which the next thing said is `value`.
    pub fn subgroup(&mut self, group: NodeGroupId, value: i32) -> NodeGroupId {
        let next = NodeGroupId(self.subgroups.len() as u32 + 1);
        *self.subgroups.entry((group, value)).or_insert(next)
    }

    pub fn len(&self) -> usize {
        self.subgroups.len()
    }
}
