//! The plugin's `guestConfig`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::score::Strategy;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    pub(crate) strategy: Strategy,
    pub(crate) weights: BTreeMap<String, i32>,
    pub(crate) charge_placed_pods: bool,
    pub(crate) charge_timeout_seconds: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            strategy: Strategy::LeastAllocated,
            weights: BTreeMap::new(),
            charge_placed_pods: true,
            charge_timeout_seconds: 120,
        }
    }
}
