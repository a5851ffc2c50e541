//! Knowing that no node could hold any member of a group, whatever were evicted or waited for.
//!
//! Only a change to a node can end that. So a pod that leaves is no reason to retry the group, unless it leaves enough.

use std::cell::Cell;

use berth_abi::Node;
use berth_snapshot::{Snapshot, Version};

use super::prospects::Prospects;

pub(crate) struct DeadEnd {
    /// For each way in which pods may come to leave.
    prospects: Vec<Prospects>,
    /// When it was last known to hold.
    version: Cell<Version>,
}

impl DeadEnd {
    /// `None` if some node might hold a member.
    pub fn find(prospects: Vec<Prospects>, snapshot: &Snapshot) -> Option<Self> {
        let dead_end = Self { prospects, version: Cell::new(snapshot.version()) };
        snapshot.cluster().nodes().all(|node| dead_end.holds_on(node)).then_some(dead_end)
    }

    /// Looks only at the nodes that have changed.
    pub fn still_holds(&self, snapshot: &Snapshot) -> bool {
        let Some(changed) = snapshot.nodes_changed_since(self.version.get()) else { return false };
        let holds = changed.iter().all(|node| self.holds_on(snapshot.cluster().node_at(*node)));
        if holds {
            self.version.set(snapshot.version());
        }
        holds
    }

    fn holds_on(&self, node: Node) -> bool {
        !self.prospects.iter().any(|prospects| prospects.may_hold_a_member(node))
    }
}
