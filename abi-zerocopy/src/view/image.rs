//! Container images.

use super::types::{Cluster, Node};
use crate::container::Entry;
use crate::handle::Handle;
use crate::layout::Images;

/// One name of a container image that nodes report.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    pub(super) cluster: Cluster<'a>,
    pub(super) entry: Handle<Entry<Images>>,
}

impl<'a> Image<'a> {
    /// The name, with its tag or digest.
    pub fn name(&self) -> &'a str {
        self.cluster.0.text(self.entry)
    }

    /// The size in bytes, from the first node that reported it, as in kube-scheduler.
    pub fn size(&self) -> i64 {
        self.cluster.0.get(self.entry).number
    }

    /// Whether the node has it.
    pub fn is_on(&self, node: Node) -> bool {
        let images = self.cluster.0.items(node.row.images);
        images.binary_search_by_key(&self.entry, |item| item.handle).is_ok()
    }

    /// The nodes that have it.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node<'a>> + use<'a> {
        self.cluster.placements(self.cluster.0.get(self.entry).list).map(|(node, _)| node)
    }
}
