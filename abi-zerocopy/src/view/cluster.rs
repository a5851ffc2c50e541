use crate::detail::GroupKey;
use crate::layout::{Entry, Item, List, pair_key};
use crate::region::{Handle, Region};
use crate::{AffinityTerm, Kind, LabelKey, LabelValue, Labels, Node, NodeId, Objects, Pod, PodId, Store, StoreId};

/// The cluster, as it stands for the length of one call.
#[derive(Clone, Copy)]
pub struct Cluster<'a>(pub(crate) Region<'a>);

impl<'a> Cluster<'a> {
    /// Every node.
    pub fn nodes(self) -> impl ExactSizeIterator<Item = Node<'a>> + Clone + use<'a> {
        self.0.items(self.0.root().nodes).iter().map(move |item| self.node_at(NodeId(item.handle)))
    }

    /// The node with this name.
    pub fn node(self, name: &str) -> Option<Node<'a>> {
        let entry = self.0.find(self.0.root().nodes_by_name, name.as_bytes())?;
        Some(self.node_at(NodeId(self.0.get(entry).link))).filter(Node::is_present)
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
        items.iter().map(move |item| SameLabelPods { cluster: self, entry: Handle::at(item.handle) })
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
        let keys = labels.iter().map(|(key, value)| pair_key(key, value)).chain([Vec::new()]);
        keys.flat_map(move |key| self.0.filed(index, &key)).filter_map(move |item| {
            let entry = Handle::at(item.handle);
            let term: &AffinityTerm = self.0.record(entry);
            term.selector()?.matches(labels).then(|| (term, self.placements(self.0.get(entry).list)))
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
        LabelValue::new(self.0.find(self.0.root().label_values, value.as_bytes())?.0)
    }

    /// The objects of a kind. There are none unless the plugin declares it in `READS`.
    pub fn objects(self, kind: Kind<'_>) -> Objects<'a> {
        let entry = self.0.find(self.0.root().kinds, &pair_key(kind.api_version, kind.kind)).unwrap_or_default();
        Objects { region: self.0, maps: self.0.get(Handle::at(self.0.get(entry).link)) }
    }

    #[doc(hidden)]
    #[inline]
    pub fn node_at(self, id: NodeId) -> Node<'a> {
        Node { cluster: self, row: self.0.get(id.row()), id }
    }

    #[doc(hidden)]
    #[inline]
    pub fn pod_at(self, id: PodId) -> Pod<'a> {
        Pod { cluster: self, row: self.0.get(id.row()), id }
    }

    #[doc(hidden)]
    pub fn store_at(self, id: StoreId) -> Store<'a> {
        Store { region: self.0, map: Handle::at(id.0) }
    }

    #[inline]
    pub(crate) fn pods_in(self, items: &'a [Item]) -> impl ExactSizeIterator<Item = Pod<'a>> + Clone + use<'a> {
        items.iter().map(move |item| self.pod_at(PodId(item.handle)))
    }

    fn placements(self, list: Handle<List>) -> impl ExactSizeIterator<Item = (Node<'a>, u32)> + use<'a> {
        self.0.items(list).iter().map(move |item| (self.node_at(NodeId(item.handle)), item.count))
    }
}

/// The unfinished pods that share a namespace and labels, such as one ReplicaSet's. A selector
/// need be matched only once per group.
#[derive(Clone, Copy)]
pub struct SameLabelPods<'a> {
    cluster: Cluster<'a>,
    entry: Handle<Entry>,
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
        self.cluster.pods_in(region.items(Handle::at(region.get(self.entry).link)))
    }

    /// The nodes that hold these pods, and how many each holds. A node that is gone has no labels.
    pub fn placements(&self) -> impl ExactSizeIterator<Item = (Node<'a>, u32)> + use<'a> {
        self.cluster.placements(self.cluster.0.get(self.entry).list)
    }
}

/// One name of a container image that nodes report.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    pub(crate) cluster: Cluster<'a>,
    pub(crate) entry: Handle<Entry>,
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

    /// The nodes that have it.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node<'a>> + use<'a> {
        self.cluster.placements(self.cluster.0.get(self.entry).list).map(|(node, _)| node)
    }
}
