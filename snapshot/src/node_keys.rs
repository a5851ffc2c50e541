//! Naming a node across changes to the snapshot.

use berth_abi::{Node, NodeId};

/// Names one node until it is removed, and from then on no node, not even a new node of the same name.
///
/// A [`NodeId`] is an address, which the next node may reuse. Hold a key instead across any change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeKey {
    index: u32,
    generation: u64,
}

impl NodeKey {
    /// Generations start at 1, so no node has this key.
    const NONE: Self = Self { index: 0, generation: 0 };
}

#[derive(Clone, Copy)]
struct Present {
    id: NodeId,
    generation: u64,
}

/// The nodes that are present, by their index.
#[derive(Default)]
pub(super) struct NodeKeys(Vec<Option<Present>>);

impl NodeKeys {
    pub fn insert(&mut self, index: u32, id: NodeId, generation: u64) {
        let index = index as usize;
        if index >= self.0.len() {
            self.0.resize(index + 1, None);
        }
        self.0[index] = Some(Present { id, generation });
    }

    pub fn remove(&mut self, index: u32) {
        self.0[index as usize] = None;
    }

    #[inline]
    pub fn key_of(&self, node: Node) -> NodeKey {
        let index = node.index() as u32;
        match self.present(index) {
            Some(present) if node.is_present() => NodeKey { index, generation: present.generation },
            _ => NodeKey::NONE,
        }
    }

    #[inline]
    pub fn id(&self, key: NodeKey) -> Option<NodeId> {
        let node = self.present(key.index)?;
        (node.generation == key.generation).then_some(node.id)
    }

    #[inline]
    pub fn id_at(&self, index: u32) -> Option<NodeId> {
        Some(self.present(index)?.id)
    }

    #[inline]
    fn present(&self, index: u32) -> Option<Present> {
        *self.0.get(index as usize)?
    }
}
