//! A pod's requests or limits, as admission adds them up.

use std::collections::BTreeMap;

use berth_abi::Quantity;
use serde_json::Value;

use crate::read::json::{items, quantities};

pub type Amounts = BTreeMap<String, Quantity>;

pub fn of_mapping(mapping: &Value) -> Amounts {
    quantities(mapping).map(|(name, amount)| (name.into(), amount)).collect()
}

pub fn add(total: &mut Amounts, mapping: &Value) {
    for (name, amount) in quantities(mapping) {
        let sum = total.entry(name.into()).or_default();
        *sum = *sum + amount;
    }
}

pub fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["spec"]["initContainers"]).iter().chain(items(&pod["spec"]["containers"]))
}

/// `key` is `requests` or `limits`. The overhead is left out.
pub fn of_pod(pod: &Value, key: &str) -> Amounts {
    let mut running = Amounts::new();
    let mut peaks = Vec::new();
    for container in items(&pod["spec"]["initContainers"]) {
        let mut with_it = running.clone();
        add(&mut with_it, &container["resources"][key]);
        if container["restartPolicy"] == "Always" {
            running = with_it;
        } else {
            peaks.extend(with_it);
        }
    }
    for container in items(&pod["spec"]["containers"]) {
        add(&mut running, &container["resources"][key]);
    }
    for (name, peak) in peaks {
        let total = running.entry(name).or_default();
        *total = peak.max(*total);
    }
    running.extend(of_mapping(&pod["spec"]["resources"][key]));
    running
}
