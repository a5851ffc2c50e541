//! A node's GPUs, whether claims get them or a device plugin advertises them.

use std::rc::Rc;

use berth_sdk::{Device, Node, Quantity, Resources};
use serde::Deserialize;

/// GPUs are measured in thousandths, so that devices of different sizes can be added up.
pub const WHOLE: u32 = 1000;
/// With time slicing, a node may advertise any number. More free ones than this look all the same.
const MAX_ADVERTISED: i64 = 256;

/// Which GPUs to pack: the plugin's `guestConfig`.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Kinds {
    device_class: Option<String>,
    extended_resources: Vec<Rc<str>>,
}

pub enum Gpu<'a> {
    Device(&'a Device),
    /// One free unit of this extended resource.
    Advertised(Rc<str>),
}

impl Default for Kinds {
    fn default() -> Self {
        Self { device_class: None, extended_resources: vec!["nvidia.com/gpu".into(), "amd.com/gpu".into()] }
    }
}

impl Kinds {
    pub fn check(&self) -> Result<(), String> {
        if self.device_class.as_deref() == Some("") {
            return Err("deviceClass: it is empty".into());
        }
        if let Some(name) = self.extended_resources.iter().find(|name| !name.contains('/')) {
            return Err(format!("extendedResources: {name:?} is not of the form DOMAIN/NAME"));
        }
        if self.device_class.is_none() && self.extended_resources.is_empty() {
            return Err("there is nothing to pack: set deviceClass or extendedResources".into());
        }
        Ok(())
    }

    pub fn class(&self) -> Option<&str> {
        self.device_class.as_deref()
    }

    /// How many of each extended resource are among these requests.
    pub fn extended_in(&self, requests: Resources) -> impl Iterator<Item = (&Rc<str>, usize)> {
        let counts =
            self.extended_resources.iter().map(move |name| (name, requests.get(name).clamp(0, MAX_ADVERTISED)));
        counts.filter(|(_, count)| *count > 0).map(|(name, count)| (name, count as usize))
    }

    pub fn gpus_of<'a>(&self, node: Node<'a>) -> Vec<Gpu<'a>> {
        let devices = node.devices().filter(|device| self.class().is_some_and(|class| device.is_in_class(class)));
        let mut gpus = Vec::from_iter(devices.map(Gpu::Device));
        for name in &self.extended_resources {
            let free = node.allocatable().get(name).saturating_sub(node.requested().get(name));
            gpus.extend((0..free.min(MAX_ADVERTISED)).map(|_| Gpu::Advertised(Rc::clone(name))));
        }
        gpus
    }
}

pub fn thousandths(part: Quantity, total: Quantity) -> f64 {
    f64::from(WHOLE) * part.millis() as f64 / total.millis().max(1) as f64
}

impl Gpu<'_> {
    /// What is left of the capacity of which least is.
    pub fn free_part(&self) -> u32 {
        let Self::Device(device) = self else { return WHOLE };
        let parts = device.capacities().iter().map(|capacity| thousandths(capacity.left(), capacity.total()) as u32);
        match device {
            _ if !device.is_available() => 0,
            _ if !device.is_allocated() => WHOLE,
            _ => parts.min().unwrap_or(WHOLE),
        }
    }

    pub fn is(&self, other: &Device) -> bool {
        matches!(self, Self::Device(device) if device.index() == other.index())
    }
}
