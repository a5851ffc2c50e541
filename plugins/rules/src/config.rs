//! `guestConfig`.

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(default)]
    pub filter: Vec<FilterConfig>,
    #[serde(default)]
    pub score: Vec<ScoreConfig>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FilterConfig {
    pub expression: String,
    pub message: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScoreConfig {
    pub expression: String,
    pub weight: Option<u32>,
}
