//! The lowest priority on each node, so that a search for victims need not read every pod.

use berth_abi::Node;

#[derive(Clone, Copy, Default)]
struct Known {
    /// No node has the revision 0.
    revision: u64,
    priority: i32,
}

/// By node index.
#[derive(Default)]
pub(super) struct LowestPriorities(Vec<Known>);

impl LowestPriorities {
    /// `i32::MAX` for a node with no pod.
    pub fn of(&mut self, node: Node) -> i32 {
        if self.0.len() <= node.index() {
            self.0.resize(node.index() + 1, Known::default());
        }
        let known = &mut self.0[node.index()];
        if known.revision != node.revision() {
            let priority = node.pods().map(|pod| pod.priority()).min().unwrap_or(i32::MAX);
            *known = Known { revision: node.revision(), priority };
        }
        known.priority
    }
}
