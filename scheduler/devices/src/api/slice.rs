//! ResourceSlice: some of a pool's devices.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use berth_abi::{Node, Quantity};
use serde::Deserialize;
use serde_json::Value;

use super::common::{Amount, nullable};
use super::node_resources::{Mapping, NodeResource};
use super::node_selector::NodeSelector;
use super::taints::Taint;

/// A ResourceSlice's `spec`.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Slice {
    pub driver: String,
    pub pool: PoolInfo,
    node_name: Option<String>,
    node_selector: Option<NodeSelector>,
    all_nodes: Option<bool>,
    per_device_node_selection: Option<bool>,
    #[serde(default, deserialize_with = "nullable")]
    pub devices: Vec<Device>,
    #[serde(default)]
    pub shared_counters: Vec<CounterSet>,
    /// Kubernetes 1.37: the calls to the driver that the kubelet leaves out.
    #[serde(default, deserialize_with = "nullable")]
    pub skip_node_operations: Vec<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolInfo {
    pub name: String,
    #[serde(default)]
    pub generation: i64,
    #[serde(default)]
    pub resource_slice_count: i64,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Device {
    pub name: String,
    pub attributes: BTreeMap<String, Attribute>,
    pub capacity: BTreeMap<String, Capacity>,
    pub consumes_counters: Vec<CounterSet>,
    node_name: Option<String>,
    node_selector: Option<NodeSelector>,
    all_nodes: Option<bool>,
    pub taints: Vec<Taint>,
    pub binds_to_node: bool,
    pub binding_conditions: Vec<String>,
    pub binding_failure_conditions: Vec<String>,
    pub allow_multiple_allocations: bool,
    /// Kubernetes 1.36: the device takes CPU or memory from its node.
    #[serde(deserialize_with = "nullable")]
    pub node_allocatable_resource_mappings: BTreeMap<String, Mapping>,
    /// Kubernetes 1.37 has this field in place of the last.
    #[serde(deserialize_with = "nullable")]
    pub node_allocatable_resources: BTreeMap<String, NodeResource>,
}

/// What a pool's partitions share, or what one of them takes of that.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CounterSet {
    #[serde(alias = "counterSet")]
    pub name: String,
    #[serde(default)]
    pub counters: BTreeMap<String, Counter>,
    /// Kubernetes 1.37: the partitions in use together must all have a group in common, or all have none.
    #[serde(default, deserialize_with = "nullable")]
    pub compatibility_groups: Vec<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counter {
    value: Option<Amount>,
    /// Kubernetes 1.38: each share of the device takes as much as it has of some capacity.
    value_from: Option<Value>,
    /// Kubernetes 1.38: what a device takes of the counter is rounded up.
    consumption_policy: Option<Value>,
}

impl Counter {
    pub fn amount(&self) -> Quantity {
        self.value.unwrap_or_default().0
    }

    /// Whether a device may take another amount than its slice states.
    pub fn is_variable(&self) -> bool {
        self.value_from.is_some() || self.consumption_policy.is_some()
    }
}

/// The nodes from which a device can be used.
#[derive(Clone, Copy)]
pub enum Reach<'a> {
    Node(&'a str),
    Selected(&'a NodeSelector),
    All,
    /// A sort of selection that a later Kubernetes has added.
    Unknown,
}

impl<'a> Reach<'a> {
    fn new(name: Option<&'a str>, selector: Option<&'a NodeSelector>, all: Option<bool>) -> Self {
        match (name.filter(|name| !name.is_empty()), selector) {
            (Some(name), _) => Self::Node(name),
            _ if all == Some(true) => Self::All,
            (_, Some(selector)) => Self::Selected(selector),
            _ => Self::Unknown,
        }
    }

    pub fn includes(self, node: Node) -> bool {
        match self {
            Self::Node(name) => node.name() == name,
            Self::Selected(selector) => selector.selects(node),
            Self::All => true,
            Self::Unknown => false,
        }
    }
}

impl Slice {
    pub fn selects_nodes_per_device(&self) -> bool {
        self.per_device_node_selection == Some(true)
    }

    pub fn reach(&self) -> Reach<'_> {
        Reach::new(self.node_name.as_deref(), self.node_selector.as_ref(), self.all_nodes)
    }

    pub fn reach_of<'a>(&'a self, device: &'a Device) -> Reach<'a> {
        if self.selects_nodes_per_device() {
            Reach::new(device.node_name.as_deref(), device.node_selector.as_ref(), device.all_nodes)
        } else {
            self.reach()
        }
    }

    /// Those that the slice defines, and those that its devices consume.
    pub fn counters(&self) -> impl Iterator<Item = (&String, &Counter)> {
        let consumed = self.devices.iter().flat_map(|device| &device.consumes_counters);
        self.shared_counters.iter().chain(consumed).flat_map(|set| &set.counters)
    }

    /// The checks of the API server that allocation relies on.
    pub(super) fn check(&self) -> Result<()> {
        let of_devices = self.devices.iter().map(|device| &device.node_selector);
        for selector in of_devices.chain([&self.node_selector]).flatten() {
            ensure!(selector.terms() == 1, "nodeSelector: it must have exactly one term");
        }
        for (name, counter) in self.counters() {
            ensure!(counter.value.is_some() || counter.value_from.is_some(), "counter {name}: missing field `value`");
        }
        Ok(())
    }
}

/// Whether the node's kubelet honours `skipNodeOperations`.
pub fn can_skip_operations(node: Node) -> bool {
    node.condition(&berth_objects::declared_condition("DRAOptionalNodeOperations")).is_some()
}

impl Device {
    pub fn takes_node_resources(&self) -> bool {
        !self.node_allocatable_resource_mappings.is_empty() || !self.node_allocatable_resources.is_empty()
    }

    pub fn attribute(&self, qualified_name: &str, driver: &str) -> Option<&Attribute> {
        let own_name = || qualified_name.strip_prefix(driver)?.strip_prefix('/');
        self.attributes.get(qualified_name).or_else(|| self.attributes.get(own_name()?))
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "WrittenAttribute")]
pub enum Attribute {
    One(Scalar),
    List(Vec<Scalar>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool(bool),
    Int(i64),
    Text(String),
    Version(String),
}

/// A value as constraints compare it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Comparable<'a> {
    Exact(&'a Scalar),
    /// Without its build metadata.
    Version(&'a str),
}

impl Scalar {
    pub fn comparable(&self) -> Comparable<'_> {
        match self {
            Self::Version(version) => Comparable::Version(version.split_once('+').map_or(version, |(core, _)| core)),
            other => Comparable::Exact(other),
        }
    }
}

impl Attribute {
    /// `None` if the attribute is of a type that a later Kubernetes has added.
    pub fn values(&self) -> &[Scalar] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::List(values) => values,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a mapping such as {string: A100}")]
struct WrittenAttribute {
    bool: Option<bool>,
    int: Option<i64>,
    string: Option<String>,
    version: Option<String>,
    bools: Vec<bool>,
    ints: Vec<i64>,
    strings: Vec<String>,
    versions: Vec<String>,
}

impl TryFrom<WrittenAttribute> for Attribute {
    type Error = &'static str;

    fn try_from(written: WrittenAttribute) -> Result<Self, Self::Error> {
        let WrittenAttribute { bool, int, string, version, bools, ints, strings, versions } = written;
        let single =
            [bool.map(Scalar::Bool), int.map(Scalar::Int), string.map(Scalar::Text), version.map(Scalar::Version)];
        let mut single = single.into_iter().flatten();
        let mut list = Vec::from_iter(bools.into_iter().map(Scalar::Bool));
        list.extend(ints.into_iter().map(Scalar::Int));
        list.extend(strings.into_iter().map(Scalar::Text));
        list.extend(versions.into_iter().map(Scalar::Version));
        match single.next() {
            None => Ok(Self::List(list)),
            Some(value) if list.is_empty() && single.next().is_none() => Ok(Self::One(value)),
            Some(_) => Err("an attribute has one type"),
        }
    }
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a mapping such as {value: 80Gi}")]
pub struct Capacity {
    pub value: Amount,
    #[serde(default)]
    request_policy: RequestPolicy,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RequestPolicy {
    default: Option<Amount>,
    valid_values: Vec<Amount>,
    valid_range: Option<Range>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Range {
    min: Amount,
    max: Option<Amount>,
    step: Option<Amount>,
}

impl Capacity {
    /// What an allocation takes, after the policy has rounded its request up. `None` if no such amount is allowed.
    pub fn consumed_by(&self, requested: Option<Quantity>) -> Option<Quantity> {
        let policy = &self.request_policy;
        let Some(requested) = requested.or_else(|| policy.default.is_none().then_some(self.value.0)) else {
            return policy.default.map(|default| default.0);
        };
        if let Some(range) = &policy.valid_range {
            return range.round_up(requested);
        }
        if policy.valid_values.is_empty() {
            return Some(requested);
        }
        policy.valid_values.iter().map(|valid| valid.0).filter(|valid| *valid >= requested).min()
    }
}

impl Range {
    fn round_up(&self, requested: Quantity) -> Option<Quantity> {
        let mut rounded = requested.max(self.min.0);
        if let Some(step) = self.step.map(|step| step.0.millis()).filter(|step| *step > 0) {
            let excess = (rounded - self.min.0).millis() % step;
            rounded = rounded + Quantity::from_millis((step - excess) % step);
        }
        self.max.is_none_or(|max| rounded <= max.0).then_some(rounded)
    }
}
