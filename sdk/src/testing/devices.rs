//! Devices and requests for them, as tests write them.

use berth_abi::Quantity;
use berth_abi::device_request::DeviceRequestRecord;
use berth_snapshot::{CapacityRecord, DeviceRecord};
use serde_json::Value as Json;

fn text(value: &Json) -> String {
    value.as_str().unwrap_or_default().into()
}

pub(super) fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn quantities(mapping: &Json) -> Vec<(String, Quantity)> {
    let quantity = |value: &Json| value.as_str().map_or_else(|| value.to_string(), String::from).parse().unwrap();
    mapping.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), quantity(value))).collect()
}

pub(super) fn device(written: &Json, node: &str, index: usize) -> DeviceRecord {
    let is_shareable = written["allowMultipleAllocations"] == true;
    let consumed = quantities(&written["consumed"]);
    let is_allocated = written["allocated"] == true || !consumed.is_empty();
    let is_available = is_shareable || !is_allocated;
    let capacity = |(name, total): (String, Quantity)| {
        let used = consumed.iter().find(|(other, _)| *other == name).map(|(_, amount)| *amount);
        let left = if is_available { total - used.unwrap_or_default() } else { Quantity::default() };
        CapacityRecord { name, total, left }
    };
    DeviceRecord {
        index: index as u32,
        driver: text(&written["driver"]),
        pool: node.into(),
        name: text(&written["name"]),
        classes: vec![text(&written["class"])],
        attributes: written["attributes"].clone(),
        capacities: quantities(&written["capacity"]).into_iter().map(capacity).collect(),
        is_shareable,
        is_allocated,
        is_available,
        is_tainted: false,
    }
}

/// `devices` are all that have been set, by index.
pub(super) fn request(written: &Json, devices: &[Json]) -> DeviceRequestRecord {
    let mut accepted = vec![0; devices.len().div_ceil(8)];
    for (index, device) in devices.iter().enumerate() {
        let mut wanted = written["attributes"].as_object().into_iter().flatten();
        if device["class"] == written["class"] && wanted.all(|(name, value)| device["attributes"][name] == *value) {
            accepted[index / 8] |= 1 << (index % 8);
        }
    }
    DeviceRequestRecord {
        claim: text(&written["claim"]),
        name: text(&written["name"]),
        class: text(&written["class"]),
        extended_resource: text(&written["extendedResource"]),
        count: written["count"].as_u64().unwrap_or(1) as u32,
        capacity: quantities(&written["capacity"]),
        accepted,
    }
}
