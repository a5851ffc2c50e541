//! From the devices that were picked to each claim's `status.allocation`.

use sha2::{Digest, Sha256};

use super::candidates::{Candidates, Pick, consumption};
use super::demand::{Alternative, Demand};
use crate::api::{AllocatedDevice, Allocation, Amount, Config, NodeSelector, Reach};
use crate::inventory::Listed;

/// In the order of the demands.
pub fn allocations(candidates: &Candidates, picks: &[Pick], node: &str, now: jiff::Timestamp) -> Vec<Allocation> {
    let mut allocations = Vec::new();
    for (claim, demand) in candidates.demands.iter().enumerate() {
        let picks: Vec<&Pick> = picks.iter().filter(|pick| pick.claim == claim).collect();
        let listed = |pick: &&Pick| candidates.devices[pick.device].listed;
        let mut alternatives: Vec<&Alternative> = picks.iter().map(|pick| pick.alternative).collect();
        alternatives.dedup_by(|one, other| std::ptr::eq(*one, *other));

        let mut allocation = Allocation::default();
        allocation.devices.results = picks.iter().map(|pick| result(demand, pick.alternative, listed(pick))).collect();
        allocation.devices.config = configs(demand, &alternatives);
        allocation.node_selector = node_selector(&Vec::from_iter(picks.iter().map(listed)), node);
        if allocation.has_binding_conditions() {
            allocation.allocation_timestamp = jiff::Timestamp::from_second(now.as_second()).ok();
        }
        allocations.push(allocation);
    }
    allocations
}

fn result(demand: &Demand, alternative: &Alternative, listed: &Listed) -> AllocatedDevice {
    let device = listed.device();
    let wish = alternative.wish();
    let mut result = AllocatedDevice {
        request: alternative.name.clone(),
        driver: listed.slice.driver.clone(),
        pool: listed.slice.pool.name.clone(),
        device: device.name.clone(),
        admin_access: wish.admin_access,
        tolerations: wish.tolerations.clone(),
        binding_conditions: device.binding_conditions.clone(),
        binding_failure_conditions: device.binding_failure_conditions.clone(),
        skip_node_operations: listed.slice.skip_node_operations.clone(),
        ..AllocatedDevice::default()
    };
    if device.allow_multiple_allocations {
        result.share_id = Some(share_id(demand, alternative));
        let amounts = consumption(wish, listed).map(|(name, amount)| (name.into(), Amount(amount.unwrap_or_default())));
        result.consumed_capacity = amounts.collect();
    }
    result
}

/// A UUID that no other share of the device has. It is derived, so that a simulation is repeatable.
fn share_id(demand: &Demand, alternative: &Alternative) -> String {
    let digest = Sha256::digest(format!("{}/{}/{}", demand.key, demand.claim.uid(), alternative.name));
    let hex = hex::encode(digest);
    format!("{}-{}-8{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}

/// Each class's, once for all its requests, and then the claim's own for the alternatives that were chosen.
fn configs(demand: &Demand, chosen: &[&Alternative]) -> Vec<Config> {
    let mut configs = Vec::new();
    for (position, alternative) in chosen.iter().enumerate() {
        let has_same_class =
            |other: &&&Alternative| other.wish().device_class_name == alternative.wish().device_class_name;
        if chosen[..position].iter().any(|other| has_same_class(&other)) {
            continue;
        }
        let requests: Vec<String> = chosen.iter().filter(has_same_class).map(|other| other.name.clone()).collect();
        for settings in &alternative.class.config {
            configs.push(Config { source: "FromClass".into(), requests: requests.clone(), settings: settings.clone() });
        }
    }
    for config in &demand.claim.spec().config {
        if config.requests.is_empty() || chosen.iter().any(|alternative| alternative.is_among(&config.requests)) {
            configs.push(Config { source: "FromClaim".into(), ..config.clone() });
        }
    }
    for config in &mut configs {
        if chosen.iter().all(|alternative| alternative.is_among(&config.requests)) {
            config.requests.clear();
        }
    }
    configs
}

/// The nodes that reach all the devices.
fn node_selector(devices: &[&Listed], node: &str) -> Option<NodeSelector> {
    let mut selectors = Vec::new();
    for listed in devices {
        match listed.slice.reach_of(listed.device()) {
            Reach::Selected(selector) if !listed.device().binds_to_node => selectors.push(selector),
            Reach::All if !listed.device().binds_to_node => {}
            _ => return Some(NodeSelector::of_node(node)),
        }
    }
    NodeSelector::of_all(selectors.into_iter())
}
