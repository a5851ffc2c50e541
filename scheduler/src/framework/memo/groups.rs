//! Numbers for the groups of nodes that are alike to every plugin.

use rustc_hash::FxHashMap;

/// Stands for a sequence of what plugins have said of a node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId(u32);

impl GroupId {
    /// The empty sequence.
    pub const ALL: Self = Self(0);
}

#[derive(Default)]
pub struct GroupIds {
    subgroups: FxHashMap<(GroupId, i32), GroupId>,
}

impl GroupIds {
    /// The nodes of `group` of which the next thing said is `value`.
    pub fn subgroup(&mut self, group: GroupId, value: i32) -> GroupId {
        let next = GroupId(self.subgroups.len() as u32 + 1);
        *self.subgroups.entry((group, value)).or_insert(next)
    }

    pub fn len(&self) -> usize {
        self.subgroups.len()
    }
}
