use std::num::NonZeroU32;

use crate::detail::NodeDetail;
use crate::layout::{COLUMN_PAGE, NODE_HOST_PORTS, NODE_PRESENT, NODE_TAINTED, NODE_UNSCHEDULABLE, NodeRow};
use crate::region::{Handle, Region};
use crate::{Cluster, Image, Labels, NodeId, Pod, Resources, Taint, Value};

/// A node. In Filter it may be a view with some pods added or removed, and totals to match.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(crate) cluster: Cluster<'a>,
    pub(crate) row: &'a NodeRow,
    pub(crate) id: NodeId,
}

impl<'a> Node<'a> {
    #[inline]
    fn detail(&self) -> &'a NodeDetail {
        self.cluster.0.get(self.row.detail)
    }

    #[doc(hidden)]
    #[inline]
    pub fn id(&self) -> NodeId {
        self.id
    }

    /// Whether the Node object exists. Pods can be bound to a node that does not.
    #[inline]
    pub fn is_present(&self) -> bool {
        self.row.flags & NODE_PRESENT != 0
    }

    /// A small number, unique among nodes, for indexing tables. A later node may reuse it.
    #[inline]
    pub fn index(&self) -> usize {
        self.row.index as usize
    }

    /// A number that no other node, view or version of this node has. It changes with the node and
    /// with anything about its pods: a key for caching what you derive from them.
    #[inline]
    pub fn revision(&self) -> u64 {
        self.row.revision
    }

    /// The name.
    #[inline]
    pub fn name(&self) -> &'a str {
        self.cluster.0.text(self.row.name)
    }

    /// The labels.
    #[inline]
    pub fn labels(&self) -> &'a Labels {
        &self.detail().labels
    }

    /// One label's value. To read it from many nodes, [`label_of`](Self::label_of) is faster.
    #[inline]
    pub fn label(&self, key: &str) -> Option<&'a str> {
        self.labels().get(key)
    }

    /// One label's value, by a key from [`Cluster::label_key`].
    #[inline]
    pub fn label_of(&self, key: &LabelKey) -> Option<&'a str> {
        self.value_of(key).map(|value| self.cluster.0.text(Handle::at(value.0.get())))
    }

    /// One label's value as a number to compare or hash.
    #[inline]
    pub fn value_of(&self, key: &LabelKey) -> Option<LabelValue> {
        let region = self.cluster.0;
        let (pages, len) =
            if key.generation == region.root().generation { key.column } else { column(region, &key.name) };
        let page = *region.slice(pages, len).get((self.row.index / COLUMN_PAGE) as usize)?;
        LabelValue::new(region.get(page)[(self.row.index % COLUMN_PAGE) as usize])
    }

    /// The annotations.
    pub fn annotations(&self) -> &'a Labels {
        &self.detail().annotations
    }

    /// The status of a condition, such as `True` for `Ready`.
    pub fn condition(&self, condition: &str) -> Option<&'a str> {
        self.detail().conditions.get(condition)
    }

    /// The taints.
    #[inline]
    pub fn taints(&self) -> &'a [Taint] {
        if self.row.flags & NODE_TAINTED == 0 { &[] } else { &self.detail().taints }
    }

    /// Whether the node is cordoned.
    #[inline]
    pub fn is_unschedulable(&self) -> bool {
        self.row.flags & NODE_UNSCHEDULABLE != 0
    }

    /// Whether any pod on it holds a host port.
    #[inline]
    pub fn has_host_ports(&self) -> bool {
        self.row.flags & NODE_HOST_PORTS != 0
    }

    /// What pods may use.
    #[inline]
    pub fn allocatable(&self) -> Resources<'a> {
        let [cpu_millis, memory] = self.row.allocatable;
        Resources {
            cpu_millis,
            memory,
            ephemeral_storage: self.row.allocatable_storage,
            pods: self.row.allocatable_pods.into(),
            scalars: self.cluster.0.get(self.row.allocatable_scalars),
        }
    }

    /// What its pods request, assumed and waiting ones included.
    #[inline]
    pub fn requested(&self) -> Resources<'a> {
        let [cpu_millis, memory] = self.row.requested;
        Resources {
            cpu_millis,
            memory,
            ephemeral_storage: self.row.requested_storage,
            pods: self.row.pod_count.into(),
            scalars: self.cluster.0.get(self.row.requested_scalars),
        }
    }

    /// As [`requested`](Self::requested), with 100m and 200Mi for containers that name no CPU or
    /// memory. kube-scheduler scores with these.
    #[inline]
    pub fn non_zero_requested(&self) -> Resources<'a> {
        let [cpu_millis, memory] = self.row.non_zero_requested;
        Resources { cpu_millis, memory, ..self.requested() }
    }

    /// The pods that count against it: bound, assumed and waiting.
    #[inline]
    pub fn pods(&self) -> impl ExactSizeIterator<Item = Pod<'a>> + Clone + use<'a> {
        self.cluster.pods_in(self.cluster.0.items(self.row.pods))
    }

    /// Its pods that have Succeeded or Failed.
    pub fn finished_pods(&self) -> impl ExactSizeIterator<Item = Pod<'a>> + Clone + use<'a> {
        self.cluster.pods_in(self.cluster.0.items(self.row.finished))
    }

    /// Its images, once per name.
    pub fn images(&self) -> impl ExactSizeIterator<Item = Image<'a>> + use<'a> {
        let cluster = self.cluster;
        cluster.0.items(self.row.images).iter().map(move |item| Image { cluster, entry: Handle::at(item.handle) })
    }

    /// The whole object; null unless the plugin declares [`Kind::NODE`](crate::Kind::NODE).
    pub fn document(&self) -> Value<'a> {
        Value(self.cluster.0.get(self.row.document))
    }

    #[doc(hidden)]
    pub fn protobuf(&self) -> &'a [u8] {
        self.cluster.0.get(self.row.protobuf)
    }
}

type Column = (Handle<Handle<[u32; COLUMN_PAGE as usize]>>, u32);

#[cold]
fn column(region: Region<'_>, key: &str) -> Column {
    let entry = region.get(region.find(region.root().columns, key.as_bytes()).unwrap_or_default());
    (Handle::at(entry.link), entry.number as u32)
}

/// A node label's key, resolved against one [`Cluster::node_generation`]. It stays correct in later
/// ones, but is no longer fast there, so make it in PreFilter or PreScore.
#[derive(Clone, Default)]
pub struct LabelKey {
    name: Box<str>,
    generation: u64,
    column: Column,
}

impl LabelKey {
    pub(crate) fn new(region: Region<'_>, name: &str) -> Self {
        Self { name: name.into(), generation: region.root().generation, column: column(region, name) }
    }

    /// The key's text.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// Stands for a node label's text: within one [`Cluster::node_generation`], two are equal exactly
/// when the texts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LabelValue(NonZeroU32);

impl LabelValue {
    #[inline]
    pub(crate) fn new(handle: u32) -> Option<Self> {
        NonZeroU32::new(handle).map(Self)
    }
}
