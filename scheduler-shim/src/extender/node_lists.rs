//! The nodes that each unschedulable pod was offered, in bounded memory.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashSet;

/// Keeps equal lists once, since the replicas of a workload are offered the same nodes.
pub struct NodeLists<Node> {
    lists: FxHashSet<Arc<[Node]>>,
    /// The sum of the lists' lengths.
    stored: usize,
    capacity: usize,
}

impl<Node: Eq + Hash> NodeLists<Node> {
    /// `capacity` is how many nodes all the distinct lists may hold together.
    pub fn new(capacity: usize) -> Self {
        Self { lists: FxHashSet::default(), stored: 0, capacity }
    }

    /// `None` if the list is new and there is no room for it.
    pub fn share(&mut self, nodes: Vec<Node>) -> Option<Arc<[Node]>> {
        if let Some(list) = self.lists.get(nodes.as_slice()) {
            return Some(Arc::clone(list));
        }
        if self.stored + nodes.len() > self.capacity {
            return None;
        }
        let list = Arc::<[Node]>::from(nodes);
        self.stored += list.len();
        self.lists.insert(Arc::clone(&list));
        Some(list)
    }

    pub fn free_unused(&mut self) {
        self.lists.retain(|list| Arc::strong_count(list) > 1);
        self.stored = self.lists.iter().map(|list| list.len()).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_lists_are_kept_once_and_others_only_while_there_is_room() {
        let mut lists = NodeLists::new(5);
        let replicas: Vec<_> = (0..100).map(|_| lists.share(vec![1, 2, 3]).unwrap()).collect();
        assert!(replicas.iter().all(|list| Arc::ptr_eq(list, &replicas[0])));

        lists.free_unused();
        assert_eq!(lists.share(vec![2, 3, 4]), None);
        assert_eq!(*lists.share(vec![4, 5]).unwrap(), [4, 5]);

        drop(replicas);
        lists.free_unused();
        assert_eq!(*lists.share(vec![1, 2, 3, 4, 5]).unwrap(), [1, 2, 3, 4, 5]);
    }
}
