//! Adding up what pods request and what nodes have.

use std::collections::{BTreeMap, HashMap, HashSet};

use berth_abi::{Node, Pod, Resources};
use berth_scheduler::Scheduler;
use serde::Serialize;

use crate::controllers::claims;
use crate::error::Error;
use crate::read::Manifest;
use crate::read::json::{items, text};

/// By resource, with `cpu` in millicores. A driver's devices go by `devices/DRIVER`.
pub type Amounts = BTreeMap<String, i64>;

#[derive(Clone, Serialize)]
pub struct Resource {
    pub name: String,
    pub requested: i64,
    pub allocatable: i64,
}

fn add(amounts: &mut Amounts, resource: &str, amount: i64) {
    match amounts.get_mut(resource) {
        Some(total) => *total = total.saturating_add(amount),
        None if amount == 0 => {}
        None => {
            amounts.insert(resource.into(), amount);
        }
    }
}

fn add_resources(amounts: &mut Amounts, resources: Resources, sign: i64) {
    let names = ["cpu", "memory", "ephemeral-storage", "pods"].into_iter();
    for name in names.chain(resources.scalars().iter().map(|scalar| scalar.name())) {
        add(amounts, name, resources.get(name).saturating_mul(sign));
    }
}

#[derive(Default)]
pub struct Usage {
    amounts: Amounts,
    /// How many pods have each device, which counts once however many share it.
    holders: HashMap<[String; 3], i64>,
}

impl Usage {
    pub fn amounts(&self) -> &Amounts {
        &self.amounts
    }

    pub fn add(&mut self, scheduler: &Scheduler, pod: Pod) {
        self.count(scheduler, pod, 1);
    }

    pub fn remove(&mut self, scheduler: &Scheduler, pod: Pod) {
        self.count(scheduler, pod, -1);
    }

    pub fn add_node(&mut self, scheduler: &Scheduler, node: Node) {
        add_resources(&mut self.amounts, node.requested(), 1);
        for pod in node.pods() {
            self.count_devices(scheduler, pod, 1);
        }
    }

    fn count(&mut self, scheduler: &Scheduler, pod: Pod, sign: i64) {
        add_resources(&mut self.amounts, pod.requests(), sign);
        self.count_devices(scheduler, pod, sign);
    }

    fn count_devices(&mut self, scheduler: &Scheduler, pod: Pod, sign: i64) {
        for device in claims::devices_of(scheduler, pod) {
            let resource = format!("devices/{}", device.driver);
            let holders = self.holders.entry([device.driver, device.pool, device.device]).or_default();
            let was_held = *holders > 0;
            *holders += sign;
            add(&mut self.amounts, &resource, i64::from(*holders > 0) - i64::from(was_held));
        }
    }
}

/// How many devices the ResourceSlices publish.
#[derive(Default)]
pub struct DeviceCounts {
    by_node: HashMap<String, Amounts>,
    /// The devices that belong to no single node.
    shared: Amounts,
    seen: HashSet<[String; 3]>,
}

impl DeviceCounts {
    pub fn count(&mut self, manifests: &[Manifest]) -> Result<(), Error> {
        for slice in manifests.iter().filter(|manifest| manifest.kind == "ResourceSlice") {
            let spec = &slice.tree()?["spec"];
            let driver = text(&spec["driver"]);
            for device in items(&spec["devices"]) {
                let amounts = match spec["nodeName"].as_str().or(device["nodeName"].as_str()) {
                    Some(node) => self.by_node.entry(node.into()).or_default(),
                    None => &mut self.shared,
                };
                // Two generations of a pool may both be there.
                let is_new =
                    self.seen.insert([driver, text(&spec["pool"]["name"]), text(&device["name"])].map(String::from));
                add(amounts, &format!("devices/{driver}"), is_new.into());
            }
        }
        Ok(())
    }

    pub fn shared(&self) -> &Amounts {
        &self.shared
    }

    /// Adds the node's allocatable resources and its devices.
    pub fn add_capacity(&self, amounts: &mut Amounts, node: Node) {
        add_resources(amounts, node.allocatable(), 1);
        for (resource, count) in self.by_node.get(node.name()).into_iter().flatten() {
            add(amounts, resource, *count);
        }
    }
}
