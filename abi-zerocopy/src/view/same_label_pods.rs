//! Pods that a selector cannot tell apart.

use super::types::{Node, Pod};
use crate::container::Entry;
use crate::detail::SameLabelPodsKey;
use crate::handle::Handle;
use crate::layout::SameLabelPodsByKey;
use crate::region::Region;
use crate::selector::Labels;

/// The unfinished pods that share a namespace and labels, such as one ReplicaSet's. A selector
/// need be matched only once for all of them.
#[derive(Clone, Copy)]
pub struct SameLabelPods<'a> {
    region: Region<'a>,
    entry: Handle<Entry<SameLabelPodsByKey>>,
}

impl<'a> SameLabelPods<'a> {
    pub(super) fn new(region: Region<'a>, entry: Handle<Entry<SameLabelPodsByKey>>) -> Self {
        Self { region, entry }
    }

    fn key(&self) -> &'a SameLabelPodsKey {
        self.region.record(self.entry)
    }

    /// The pods' namespace.
    pub fn namespace(&self) -> &'a str {
        &self.key().namespace
    }

    /// The pods' labels.
    pub fn labels(&self) -> &'a Labels {
        &self.key().labels
    }

    /// Whether the pods are being deleted. Such pods form a set of their own.
    pub fn is_terminating(&self) -> bool {
        self.key().terminating
    }

    /// The pods, pending ones included.
    pub fn pods(&self) -> impl ExactSizeIterator<Item = Pod<'a>> + use<'a> {
        let region = self.region;
        region.pods(region.items(region.get(self.entry).link))
    }

    /// The nodes that hold these pods, and how many each holds. A node that is gone has no labels.
    pub fn placements(&self) -> impl ExactSizeIterator<Item = (Node<'a>, u32)> + use<'a> {
        self.region.placements(self.region.get(self.entry).list)
    }
}
