//! The plugin's `guestConfig`.

use berth_sdk::is_qualified_name;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// Node labels, the widest first.
    pub topology_levels: Vec<String>,
    pub permit_waiting_time_seconds: u32,
    pub pod_group_backoff_seconds: u32,
    pub max_backoff_seconds: Option<u32>,
    pub max_saving_seconds: u32,
    pub release_after_seconds: u32,
    pub min_resources_hold_seconds: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            topology_levels: Vec::new(),
            permit_waiting_time_seconds: 60,
            pod_group_backoff_seconds: 0,
            max_backoff_seconds: None,
            max_saving_seconds: 3600,
            release_after_seconds: 300,
            min_resources_hold_seconds: 300,
        }
    }
}

pub fn check(settings: &Settings) -> Result<(), String> {
    let waits = [
        ("permitWaitingTimeSeconds", settings.permit_waiting_time_seconds),
        ("releaseAfterSeconds", settings.release_after_seconds),
    ];
    if let Some((name, _)) = waits.iter().find(|(_, seconds)| *seconds == 0) {
        return Err(format!("{name}: must be at least 1"));
    }
    for (position, label) in settings.topology_levels.iter().enumerate() {
        if !is_qualified_name(label) || settings.topology_levels[..position].contains(label) {
            return Err(format!("topologyLevels[{position}]: {label:?} is no label's key, or is given twice"));
        }
    }
    Ok(())
}
