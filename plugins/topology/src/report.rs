//! A NodeResourceTopology object, parsed.

use std::collections::BTreeMap;

use berth_sdk::{ContainerKind, Kind, Pod, Qos, Value};
use xxhash_rust::xxh64::xxh64;

use crate::fingerprint;
use crate::request::{self, Resource};

pub const REPORTS: Kind = Kind::new("topology.node.k8s.io/v1alpha2", "NodeResourceTopology", "noderesourcetopologies");

/// One bit per zone, in order of id.
pub type Zones = u64;

const MAX_ZONE_ID: u8 = 64;
const UNKNOWN_COST: u8 = 255;
/// Bounds the table that one object can make us hold.
const MAX_RESOURCES: usize = 256;

pub fn each(mut zones: Zones) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let zone = (zones != 0).then(|| zones.trailing_zeros() as usize)?;
        zones &= zones - 1;
        Some(zone)
    })
}

/// One resource's part of a table of amounts.
#[derive(Clone, Copy)]
pub struct Row {
    resource: Resource,
    /// The zones that list the resource.
    pub listed: Zones,
    /// The index of the first zone's amount.
    pub start: usize,
}

#[derive(Default)]
pub struct Report {
    pub single_numa_node: bool,
    pub pod_scope: bool,
    pub max_zones: i64,
    pub zones: usize,
    rows: Vec<Row>,
    /// Thousandths, by resource and then zone; 0 where a zone does not list a resource.
    pub available: Vec<i64>,
    /// From each zone to each zone.
    pub costs: Vec<u8>,
    /// Whether every [plain](crate::request::Request::is_plain) request fits, whatever is in use.
    pub admits_plain: bool,
    pub fingerprint: Option<u64>,
    exclusive_only: bool,
    /// Tells a new report from a rewrite of the same one.
    pub digest: u64,
}

fn zone_id(item: Value) -> Option<u8> {
    item.get("name").as_str()?.strip_prefix("node-")?.parse().ok().filter(|id| *id <= MAX_ZONE_ID)
}

impl Report {
    pub fn parse(object: Value) -> Self {
        let mut report = Self { max_zones: 8, ..Self::default() };
        report.read_settings(object);
        report.read_zones(object.get("zones"));
        let listed = |resource| report.row(resource).map_or(0, |row| row.listed);
        report.admits_plain =
            listed(Resource::CPU) & listed(Resource::MEMORY) != 0 && listed(Resource::EPHEMERAL_STORAGE) == 0;
        let amounts = Vec::from_iter(report.available.iter().flat_map(|amount| amount.to_le_bytes()));
        report.digest = xxh64(&amounts, report.fingerprint.unwrap_or(0));
        report
    }

    fn read_settings(&mut self, object: Value) {
        let legacy = object.get("topologyPolicies").at(0).as_str().unwrap_or_default();
        for policy in ["SingleNUMANode", "Restricted", "BestEffort"] {
            if let Some(level @ ("PodLevel" | "ContainerLevel")) = legacy.strip_prefix(policy) {
                (self.single_numa_node, self.pod_scope) = (policy == "SingleNUMANode", level == "PodLevel");
            }
        }
        for attribute in object.get("attributes").items() {
            let [name, value] = ["name", "value"].map(|field| attribute.get(field).as_str().unwrap_or_default());
            match (name, value) {
                ("topologyManagerPolicy", "single-numa-node") => self.single_numa_node = true,
                ("topologyManagerPolicy", "none" | "best-effort" | "restricted") => self.single_numa_node = false,
                ("topologyManagerScope", "pod" | "container") => self.pod_scope = value == "pod",
                ("topologyManagerMaxNUMANodes", _) => {
                    if let Ok(most @ 2..) = value.parse::<i64>() {
                        self.max_zones = most.min(1024);
                    }
                }
                ("nodeTopologyPodsFingerprint", _) => self.fingerprint = fingerprint::parse(value),
                ("nodeTopologyPodsFingerprintMethod", _) => self.exclusive_only = value == "with-exclusive-resources",
                _ => {}
            }
        }
        if self.fingerprint.is_none() {
            let annotation = object.path("metadata.annotations").get("topology.node.k8s.io/fingerprint");
            (self.fingerprint, self.exclusive_only) = (annotation.as_str().and_then(fingerprint::parse), false);
        }
    }

    fn read_zones(&mut self, list: Value) {
        let numa = list.items().filter(|zone| zone.get("type").as_str() == Some("Node"));
        let by_id = BTreeMap::from_iter(numa.filter_map(|zone| Some((zone_id(zone)?, zone))));
        let zones = Vec::from_iter(by_id.into_iter().take(Zones::BITS as usize));
        self.zones = zones.len();
        self.costs = vec![UNKNOWN_COST; self.zones * self.zones];
        for (from, (_, zone)) in zones.iter().enumerate() {
            for cost in zone.get("costs").items() {
                let to = zone_id(cost).and_then(|id| zones.binary_search_by_key(&id, |zone| zone.0).ok());
                if let Some((to, value)) = to.zip(cost.get("value").as_i64()) {
                    self.costs[from * self.zones + to] = value.clamp(0, UNKNOWN_COST.into()) as u8;
                }
            }
            for item in zone.get("resources").items() {
                let Some(resource) = item.get("name").as_str().map(Resource::named) else { continue };
                if self.row(resource).is_none() && self.rows.len() < MAX_RESOURCES {
                    self.rows.push(Row { resource, listed: 0, start: self.available.len() });
                    self.available.resize(self.available.len() + self.zones, 0);
                }
                if let Some(row) = self.rows.iter_mut().find(|row| row.resource == resource) {
                    row.listed |= 1 << from;
                    self.available[row.start + from] =
                        item.get("available").as_quantity().map_or(0, |amount| amount.millis().max(0));
                }
            }
        }
    }

    /// `None` if no zone lists the resource.
    #[inline]
    pub fn row(&self, resource: Resource) -> Option<Row> {
        self.rows.iter().find(|row| row.resource == resource).copied()
    }

    /// Whether the agent takes account of pods like this one.
    pub fn covers(&self, pod: Pod) -> bool {
        let lasting = pod.containers().iter().filter(|container| container.kind() != ContainerKind::Init);
        let mut requests = lasting.flat_map(|container| container.requests()).filter(|amount| amount.value() > 0);
        !self.exclusive_only
            || requests.any(|amount| match amount.name() {
                name if request::is_extended(name) => self.row(Resource::named(name)).is_some(),
                "cpu" if amount.value() % 1000 != 0 => false,
                name => pod.qos() == Qos::Guaranteed && request::is_affine(name),
            })
    }

    /// What is left once `pods` are taken from every zone: the kubelet may choose any.
    pub fn less<'a>(&self, pods: impl Iterator<Item = Pod<'a>>) -> Vec<i64> {
        let mut available = self.available.clone();
        for (name, millis) in pods.flat_map(request::total) {
            let Some(row) = self.row(Resource::named(name)) else { continue };
            for amount in &mut available[row.start..][..self.zones] {
                *amount = (*amount - millis).max(0);
            }
        }
        available
    }
}
