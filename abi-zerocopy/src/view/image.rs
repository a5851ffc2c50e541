//! Container images.

use super::types::Node;
use crate::container::Entry;
use crate::handle::Handle;
use crate::layout::Images;
use crate::region::Region;

/// One name of a container image that nodes report.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    region: Region<'a>,
    entry: Handle<Entry<Images>>,
}

impl<'a> Image<'a> {
    pub(super) fn new(region: Region<'a>, entry: Handle<Entry<Images>>) -> Self {
        Self { region, entry }
    }

    /// The name, with its tag or digest.
    pub fn name(&self) -> &'a str {
        self.region.text(self.entry)
    }

    /// The size in bytes, from the first node that reported it, as in kube-scheduler.
    pub fn size(&self) -> i64 {
        self.region.get(self.entry).number
    }

    /// Whether the node has the image.
    pub fn is_on(&self, node: Node) -> bool {
        // The node may be of another snapshot, so its list is read through its own region.
        let images = node.region().items(node.row().images);
        images.binary_search_by_key(&self.entry, |item| item.handle).is_ok()
    }

    /// The nodes that have the image.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node<'a>> + use<'a> {
        self.region.placements(self.region.get(self.entry).list).map(|(node, _)| node)
    }
}
