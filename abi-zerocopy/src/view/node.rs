//! What can be read of a node.

use super::image::Image;
use super::label::{LabelKey, LabelValue};
use super::resources::Resources;
use super::types::{Node, Pod};
use crate::detail::{Device, NodeDetail, Taint};
use crate::document::Value;
use crate::layout::{NODE_HOST_PORTS, NODE_PRESENT, NODE_TAINTED, NODE_UNSCHEDULABLE};
use crate::selector::Labels;

impl<'a> Node<'a> {
    #[inline]
    fn detail(&self) -> &'a NodeDetail {
        self.region().get(self.row().detail)
    }

    /// Whether the Node object exists. Pods can be bound to a node that does not.
    #[inline]
    pub fn is_present(&self) -> bool {
        self.row().flags & NODE_PRESENT != 0
    }

    /// A small number, unique among nodes, for indexing tables. A later node may reuse it.
    #[inline]
    pub fn index(&self) -> usize {
        self.row().index as usize
    }

    /// A number that no other node, view or version of this node has. It changes with the node and
    /// with anything about its pods or devices: a key for caching what you derive from them.
    #[inline]
    pub fn revision(&self) -> u64 {
        self.row().revision
    }

    /// The name.
    #[inline]
    pub fn name(&self) -> &'a str {
        self.region().text(self.row().name)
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

    /// One label's value, by a key from [`Cluster::label_key`](crate::Cluster::label_key).
    #[inline]
    pub fn label_of(&self, key: &LabelKey) -> Option<&'a str> {
        let value = key.value_at(self.region(), self.row().index);
        (!value.is_null()).then(|| self.region().text(value))
    }

    /// One label's value as a number to compare or hash.
    #[inline]
    pub fn value_of(&self, key: &LabelKey) -> Option<LabelValue> {
        LabelValue::new(key.value_at(self.region(), self.row().index))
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
        if self.row().flags & NODE_TAINTED == 0 { &[] } else { &self.detail().taints }
    }

    /// Whether the node is cordoned.
    #[inline]
    pub fn is_unschedulable(&self) -> bool {
        self.row().flags & NODE_UNSCHEDULABLE != 0
    }

    /// Whether any pod on it holds a host port.
    #[inline]
    pub fn has_host_ports(&self) -> bool {
        self.row().flags & NODE_HOST_PORTS != 0
    }

    /// What pods may use.
    #[inline]
    pub fn allocatable(&self) -> Resources<'a> {
        let [cpu_millis, memory] = self.row().allocatable;
        Resources {
            cpu_millis,
            memory,
            ephemeral_storage: self.row().allocatable_storage,
            pods: self.row().allocatable_pods.into(),
            scalars: self.region().get(self.row().allocatable_scalars),
        }
    }

    /// What its pods request, assumed and waiting ones included.
    #[inline]
    pub fn requested(&self) -> Resources<'a> {
        let [cpu_millis, memory] = self.row().requested;
        Resources {
            cpu_millis,
            memory,
            ephemeral_storage: self.row().requested_storage,
            pods: self.row().pod_count.into(),
            scalars: self.region().get(self.row().requested_scalars),
        }
    }

    /// As [`requested`](Self::requested), with 100m and 200Mi for containers that name no CPU or
    /// memory. kube-scheduler scores with these.
    #[inline]
    pub fn non_zero_requested(&self) -> Resources<'a> {
        let [cpu_millis, memory] = self.row().non_zero_requested;
        Resources { cpu_millis, memory, ..self.requested() }
    }

    /// The pods that count against it: bound, assumed and waiting.
    #[inline]
    pub fn pods(&self) -> impl ExactSizeIterator<Item = Pod<'a>> + Clone + use<'a> {
        self.region().pods(self.region().items(self.row().pods))
    }

    /// Its pods that have Succeeded or Failed.
    pub fn finished_pods(&self) -> impl ExactSizeIterator<Item = Pod<'a>> + Clone + use<'a> {
        self.region().pods(self.region().items(self.row().finished))
    }

    /// Its images, once per name.
    pub fn images(&self) -> impl ExactSizeIterator<Item = Image<'a>> + use<'a> {
        let region = self.region();
        region.items(self.row().images).iter().map(move |item| Image::new(region, item.handle))
    }

    /// The devices that its pods can be allocated, in no particular order. Other nodes may reach some of them too.
    pub fn devices(&self) -> impl Iterator<Item = &'a Device> + Clone + use<'a> {
        let region = self.region();
        region.items(self.row().devices).iter().flat_map(move |item| region.get(region.get(item.handle).link).iter())
    }

    /// The whole object; null unless the plugin declares [`Kind::NODE`](crate::Kind::NODE).
    pub fn document(&self) -> Value<'a> {
        self.region().get(self.row().document).value()
    }

    #[doc(hidden)]
    pub fn protobuf(&self) -> &'a [u8] {
        self.region().get(self.row().protobuf)
    }
}
