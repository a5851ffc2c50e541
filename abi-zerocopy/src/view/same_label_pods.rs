//! Pods that a selector cannot tell apart.

use super::types::{Cluster, Node, Pod};
use crate::container::Entry;
use crate::detail::GroupKey;
use crate::handle::Handle;
use crate::layout::Groups;
use crate::selector::Labels;

/// The unfinished pods that share a namespace and labels, such as one ReplicaSet's. A selector
/// need be matched only once per group.
#[derive(Clone, Copy)]
pub struct SameLabelPods<'a> {
    pub(super) cluster: Cluster<'a>,
    pub(super) entry: Handle<Entry<Groups>>,
}

impl<'a> SameLabelPods<'a> {
    fn key(&self) -> &'a GroupKey {
        self.cluster.0.record(self.entry)
    }

    /// The pods' namespace.
    pub fn namespace(&self) -> &'a str {
        &self.key().namespace
    }

    /// The pods' labels.
    pub fn labels(&self) -> &'a Labels {
        &self.key().labels
    }

    /// Whether the pods are being deleted. Such pods form their own group.
    pub fn is_terminating(&self) -> bool {
        self.key().terminating
    }

    /// The pods, pending ones included.
    pub fn pods(&self) -> impl ExactSizeIterator<Item = Pod<'a>> + use<'a> {
        let region = self.cluster.0;
        self.cluster.pods_in(region.items(region.get(self.entry).link))
    }

    /// The nodes that hold these pods, and how many each holds. A node that is gone has no labels.
    pub fn placements(&self) -> impl ExactSizeIterator<Item = (Node<'a>, u32)> + use<'a> {
        self.cluster.placements(self.cluster.0.get(self.entry).list)
    }
}
