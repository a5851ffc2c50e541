//! Looking things up in the cluster.

use super::image::Image;
use super::label::{LabelKey, LabelValue};
use super::object::{Objects, Store};
use super::same_label_pods::SameLabelPods;
use super::types::{Cluster, Node, Pod};
use crate::container::pair_key;
use crate::detail::AffinityTerm;
use crate::gang::GangName;
use crate::hook::Kind;
use crate::id::StoreId;
use crate::selector::Labels;

impl<'a> Cluster<'a> {
    /// Every node.
    pub fn nodes(self) -> impl ExactSizeIterator<Item = Node<'a>> + Clone + use<'a> {
        self.region().items(self.region().root().nodes).iter().map(move |item| self.region().node(item.handle))
    }

    /// The node with this name.
    pub fn node(self, name: &str) -> Option<Node<'a>> {
        let entry = self.region().find(self.region().root().nodes_by_name, name.as_bytes())?;
        let node = self.region().node(self.region().get(entry).link);
        node.is_present().then_some(node)
    }

    /// One more than the largest [`Node::index`]: the length for a table with a cell per node.
    pub fn node_indexes(self) -> usize {
        self.region().root().node_indexes as usize
    }

    /// A number that changes whenever a node comes or goes, or its labels, taints or cordon change, and with
    /// the cluster's [version](Self::kubernetes_minor): a key for caching what you derive from those.
    pub fn node_generation(self) -> u64 {
        self.region().root().generation
    }

    /// A number that changes whenever any node's [revision](Node::revision) does. Declare
    /// [`Ability::Revisions`](crate::declaration::Ability::Revisions).
    pub fn nodes_revision(self) -> u64 {
        self.region().root().nodes_revision
    }

    /// The cluster's version, such as 36 for Kubernetes 1.36, if it is known. An upgrade changes it.
    #[inline]
    pub fn kubernetes_minor(self) -> Option<u32> {
        Some(self.region().root().kubernetes_minor).filter(|minor| *minor != 0)
    }

    /// Whether the cluster is known to run Kubernetes 1.`minor` or later.
    #[inline]
    pub fn is_at_least(self, minor: u32) -> bool {
        self.kubernetes_minor() >= Some(minor)
    }

    /// The pod with this name, whatever its state.
    pub fn pod(self, namespace: &str, name: &str) -> Option<Pod<'a>> {
        self.region().pods(self.region().filed(self.region().root().pods_by_name, &pair_key(namespace, name))).next()
    }

    /// The pods that Permit plugins hold.
    pub fn waiting_pods(self) -> impl ExactSizeIterator<Item = Pod<'a>> + use<'a> {
        self.region().pods(self.region().items(self.region().root().waiting))
    }

    /// The pending pods that have preempted, and for which room is held until their victims have left.
    pub fn nominated_pods(self) -> impl ExactSizeIterator<Item = Pod<'a>> + use<'a> {
        self.region().pods(self.region().items(self.region().root().nominated))
    }

    /// The victims of preemption that have yet to leave.
    pub fn preempted_pods(self) -> impl ExactSizeIterator<Item = Pod<'a>> + use<'a> {
        self.region().pods(self.region().items(self.region().root().preempted))
    }

    /// The unfinished pods that have this [scheduling group](Pod::scheduling_group).
    pub fn pods_in_scheduling_group(
        self,
        namespace: &str,
        group: &str,
    ) -> impl ExactSizeIterator<Item = Pod<'a>> + use<'a> {
        self.region()
            .pods(self.region().filed(self.region().root().pods_by_scheduling_group, &pair_key(namespace, group)))
    }

    /// The unfinished pods of a gang. Declare [`Ability::Gangs`](crate::declaration::Ability::Gangs).
    pub fn pods_in_gang(self, gang: GangName<'_>) -> impl ExactSizeIterator<Item = Pod<'a>> + Clone + use<'a> {
        self.region().pods(self.region().filed(self.region().root().pods_by_scheduling_group, &gang.key()))
    }

    /// The placed pods that mount a PersistentVolumeClaim.
    pub fn pods_using_claim(self, namespace: &str, claim: &str) -> impl ExactSizeIterator<Item = Pod<'a>> + use<'a> {
        self.region().pods(self.region().filed(self.region().root().pods_by_claim, &pair_key(namespace, claim)))
    }

    /// The unfinished pods, in sets that share a namespace and labels. Prefer [`same_label_pods_with`](Self::same_label_pods_with).
    pub fn same_label_pods(self) -> impl Iterator<Item = SameLabelPods<'a>> + use<'a> {
        self.region()
            .entries(self.region().root().same_label_pods)
            .map(move |entry| SameLabelPods::new(self.region(), entry))
    }

    /// The sets of unfinished pods, in any namespace, that have this label.
    pub fn same_label_pods_with(
        self,
        key: &str,
        value: &str,
    ) -> impl ExactSizeIterator<Item = SameLabelPods<'a>> + use<'a> {
        let items = self.region().filed(self.region().root().same_label_pods_by_label, &pair_key(key, value));
        items.iter().map(move |item| SameLabelPods::new(self.region(), item.handle))
    }

    /// The distinct affinity terms of other pods whose pod selector matches `labels`. Each comes
    /// with the nodes that hold such pods, and how many times the term occurs on each.
    pub fn terms_selecting(
        self,
        labels: &'a Labels,
    ) -> impl Iterator<Item = (&'a AffinityTerm, impl ExactSizeIterator<Item = (Node<'a>, u32)> + use<'a>)> + use<'a>
    {
        let index = self.region().root().terms_by_label;
        // Terms with no `In` requirement to be filed under have the empty key.
        let keys = labels.iter().map(|(key, value)| pair_key(key, value)).chain([String::new()]);
        keys.flat_map(move |key| self.region().filed(index, &key)).filter_map(move |item| {
            let term = self.region().record(item.handle);
            let nodes = self.region().get(item.handle).list;
            term.selector()?.matches(labels).then(|| (term, self.region().placements(nodes)))
        })
    }

    /// The image with exactly this name, if any node has it.
    pub fn image(self, name: &str) -> Option<Image<'a>> {
        self.region().find(self.region().root().images, name.as_bytes()).map(|entry| Image::new(self.region(), entry))
    }

    /// Looks a node label's key up once, so that reading it from each node takes two loads.
    pub fn label_key(self, key: &str) -> LabelKey {
        LabelKey::new(self.region(), key)
    }

    /// What [`Node::value_of`] gives for a label with this text; `None` if no node has one.
    pub fn label_value(self, value: &str) -> Option<LabelValue> {
        LabelValue::new(self.region().find(self.region().root().label_values, value.as_bytes())?)
    }

    /// The objects of a kind. There are none unless the plugin declares it in `READS`.
    pub fn objects(self, kind: Kind<'_>) -> Objects<'a> {
        let key = pair_key(kind.api_version, kind.kind);
        let entry = self.region().find(self.region().root().kinds, key.as_bytes()).unwrap_or_default();
        Objects::new(self.region(), entry)
    }

    /// An id at which this snapshot has no store gives an empty store.
    #[doc(hidden)]
    pub fn store_at(self, id: StoreId) -> Store<'a> {
        Store::new(self.region(), self.region().store_map(id).unwrap_or_default())
    }
}
