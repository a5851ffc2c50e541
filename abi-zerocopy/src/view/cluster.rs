//! Looking things up in the cluster.

use super::image::Image;
use super::label::{LabelKey, LabelValue};
use super::object::{Objects, Store};
use super::same_label_pods::SameLabelPods;
use super::types::{Cluster, Node, Pod};
use crate::container::pair_key;
use crate::detail::AffinityTerm;
use crate::hook::Kind;
use crate::id::{NodeId, StoreId};
use crate::selector::Labels;

impl<'a> Cluster<'a> {
    /// Every node.
    pub fn nodes(self) -> impl ExactSizeIterator<Item = Node<'a>> + Clone + use<'a> {
        self.0.items(self.0.root().nodes).iter().map(move |item| self.node_at(NodeId(item.handle)))
    }

    /// The node with this name.
    pub fn node(self, name: &str) -> Option<Node<'a>> {
        let entry = self.0.find(self.0.root().nodes_by_name, name.as_bytes())?;
        let node = self.node_at(NodeId(self.0.get(entry).link));
        node.is_present().then_some(node)
    }

    /// One more than the largest [`Node::index`]: the length for a table with a cell per node.
    pub fn node_indexes(self) -> usize {
        self.0.root().node_indexes as usize
    }

    /// A number that changes whenever a node comes or goes, or its labels, taints or cordon change:
    /// a key for caching what you derive from those.
    pub fn node_generation(self) -> u64 {
        self.0.root().generation
    }

    /// The pod with this name, whatever its state.
    pub fn pod(self, namespace: &str, name: &str) -> Option<Pod<'a>> {
        self.pods_in(self.0.filed(self.0.root().pods_by_name, &pair_key(namespace, name))).next()
    }

    /// The pods that Permit plugins hold.
    pub fn waiting_pods(self) -> impl ExactSizeIterator<Item = Pod<'a>> + use<'a> {
        self.pods_in(self.0.items(self.0.root().waiting))
    }

    /// The pending pods that have preempted, and for which room is held until their victims have left.
    pub fn nominated_pods(self) -> impl ExactSizeIterator<Item = Pod<'a>> + use<'a> {
        self.pods_in(self.0.items(self.0.root().nominated))
    }

    /// The victims of preemption that have yet to leave.
    pub fn preempted_pods(self) -> impl ExactSizeIterator<Item = Pod<'a>> + use<'a> {
        self.pods_in(self.0.items(self.0.root().preempted))
    }

    /// The unfinished pods that have this [scheduling group](Pod::scheduling_group).
    pub fn pods_in_scheduling_group(
        self,
        namespace: &str,
        group: &str,
    ) -> impl ExactSizeIterator<Item = Pod<'a>> + use<'a> {
        self.pods_in(self.0.filed(self.0.root().pods_by_scheduling_group, &pair_key(namespace, group)))
    }

    /// The placed pods that mount a PersistentVolumeClaim.
    pub fn pods_using_claim(self, namespace: &str, claim: &str) -> impl ExactSizeIterator<Item = Pod<'a>> + use<'a> {
        self.pods_in(self.0.filed(self.0.root().pods_by_claim, &pair_key(namespace, claim)))
    }

    /// Every group of unfinished pods. Prefer [`same_label_pods_with`](Self::same_label_pods_with).
    pub fn same_label_pods(self) -> impl Iterator<Item = SameLabelPods<'a>> + use<'a> {
        self.0.entries(self.0.root().groups).map(move |entry| SameLabelPods { cluster: self, entry })
    }

    /// The groups of unfinished pods, in any namespace, that have this label.
    pub fn same_label_pods_with(
        self,
        key: &str,
        value: &str,
    ) -> impl ExactSizeIterator<Item = SameLabelPods<'a>> + use<'a> {
        let items = self.0.filed(self.0.root().groups_by_label, &pair_key(key, value));
        items.iter().map(move |item| SameLabelPods { cluster: self, entry: item.handle })
    }

    /// The former name of [`same_label_pods`](Self::same_label_pods).
    #[deprecated(note = "renamed to `same_label_pods`")]
    pub fn pod_groups(self) -> impl Iterator<Item = SameLabelPods<'a>> + use<'a> {
        self.same_label_pods()
    }

    /// The former name of [`same_label_pods_with`](Self::same_label_pods_with).
    #[deprecated(note = "renamed to `same_label_pods_with`")]
    pub fn pod_groups_labelled(
        self,
        key: &str,
        value: &str,
    ) -> impl ExactSizeIterator<Item = SameLabelPods<'a>> + use<'a> {
        self.same_label_pods_with(key, value)
    }

    /// The distinct affinity terms of other pods whose pod selector matches `labels`. Each comes
    /// with the nodes that hold such pods, and how many times the term occurs on each.
    pub fn terms_selecting(
        self,
        labels: &'a Labels,
    ) -> impl Iterator<Item = (&'a AffinityTerm, impl ExactSizeIterator<Item = (Node<'a>, u32)> + use<'a>)> + use<'a>
    {
        let index = self.0.root().terms_by_label;
        // Terms with no `In` requirement to be filed under have the empty key.
        let keys = labels.iter().map(|(key, value)| pair_key(key, value)).chain([String::new()]);
        keys.flat_map(move |key| self.0.filed(index, &key)).filter_map(move |item| {
            let term = self.0.record(item.handle);
            let nodes = self.0.get(item.handle).list;
            term.selector()?.matches(labels).then(|| (term, self.placements(nodes)))
        })
    }

    /// The image with exactly this name, if any node has it.
    pub fn image(self, name: &str) -> Option<Image<'a>> {
        self.0.find(self.0.root().images, name.as_bytes()).map(|entry| Image { cluster: self, entry })
    }

    /// Looks a node label's key up once, so that reading it from each node takes two loads.
    pub fn label_key(self, key: &str) -> LabelKey {
        LabelKey::new(self.0, key)
    }

    /// What [`Node::value_of`] gives for a label with this text; `None` if no node has one.
    pub fn label_value(self, value: &str) -> Option<LabelValue> {
        LabelValue::new(self.0.find(self.0.root().label_values, value.as_bytes())?)
    }

    /// The objects of a kind. There are none unless the plugin declares it in `READS`.
    pub fn objects(self, kind: Kind<'_>) -> Objects<'a> {
        let key = pair_key(kind.api_version, kind.kind);
        let entry = self.0.find(self.0.root().kinds, key.as_bytes()).unwrap_or_default();
        let entry = self.0.get(entry);
        Objects { region: self.0, maps: self.0.get(entry.link), polled_at: entry.number }
    }

    #[doc(hidden)]
    pub fn store_at(self, id: StoreId) -> Store<'a> {
        Store { region: self.0, map: id.0 }
    }
}
