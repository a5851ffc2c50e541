//! Sorting nodes into classes that look alike to one rule.

use berth_sdk::{Cluster, Node};
use rustc_hash::FxHashMap;

use crate::selection::Fingerprint;
use crate::subject::Subject;

/// A longer fingerprint is not worth its memory, and its node gets a class of its own.
const MAX_FINGERPRINT_BYTES: usize = 512;
/// Room for changes in a small cluster.
const SPARE_CLASSES: usize = 256;

#[derive(Clone, Copy)]
struct Member {
    revision: u64,
    class: usize,
}

/// Classes are numbered from 0.
#[derive(Default)]
pub struct Classes {
    count: usize,
    by_fingerprint: FxHashMap<Fingerprint, usize>,
    by_node_index: Vec<Option<Member>>,
}

impl Classes {
    /// A node's document is read only if the node has changed.
    #[inline]
    pub fn of(&mut self, node: Node, subject: &Subject) -> usize {
        match self.by_node_index.get(node.index()) {
            Some(Some(member)) if member.revision == node.revision() => member.class,
            _ => self.classify(node, subject),
        }
    }

    #[cold]
    fn classify(&mut self, node: Node, subject: &Subject) -> usize {
        let fingerprint = subject.fingerprint(node);
        let class = match fingerprint.size() {
            ..=MAX_FINGERPRINT_BYTES => *self.by_fingerprint.entry(fingerprint).or_insert(self.count),
            _ => self.count,
        };
        self.count = self.count.max(class + 1);
        self.by_node_index.resize(self.by_node_index.len().max(node.index() + 1), None);
        self.by_node_index[node.index()] = Some(Member { revision: node.revision(), class });
        class
    }

    /// Whether most classes have lost their nodes, as happens when a rule reads a field that keeps changing.
    pub fn is_outgrown(&self, cluster: Cluster) -> bool {
        self.count > 2 * cluster.node_indexes() + SPARE_CLASSES
    }
}
