//! `guestConfig`.

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    pub max_cpu_percent: u32,
    pub max_memory_percent: u32,
    pub max_sample_age_seconds: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_cpu_percent: 90, max_memory_percent: 95, max_sample_age_seconds: 180 }
    }
}

impl Config {
    pub fn check(&self) -> Result<(), String> {
        let settings = [
            ("maxCpuPercent", self.max_cpu_percent),
            ("maxMemoryPercent", self.max_memory_percent),
            ("maxSampleAgeSeconds", self.max_sample_age_seconds),
        ];
        match settings.into_iter().find(|(_, value)| *value == 0) {
            Some((name, _)) => Err(format!("{name}: must be at least 1")),
            None => Ok(()),
        }
    }
}
