//! The file as it is written. As in kube-scheduler, an unknown field is an error.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use berth_scheduler::duration::GoDuration;

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Configuration {
    pub profiles: Vec<Profile>,
    pub percentage_of_nodes_to_score: Option<i64>,
    pub pod_initial_backoff_seconds: Option<u32>,
    pub pod_max_backoff_seconds: Option<u32>,
    pub client_connection: ClientConnection,
    pub leader_election: LeaderElection,
    pub extenders: Vec<IgnoredAny>,
    pub parallelism: Option<u32>,
    percentage_of_placements_to_score: Option<u32>,
    enable_profiling: bool,
    enable_contention_profiling: bool,
    delay_cache_until_active: bool,
}

impl Configuration {
    /// The settings that ask for something that Berth does not do, and do not bear on placement.
    pub fn ignored(&self) -> impl Iterator<Item = &'static str> {
        let settings = [
            ("parallelism", self.parallelism.is_some()),
            ("percentageOfPlacementsToScore", self.percentage_of_placements_to_score.is_some()),
            ("enableProfiling", self.enable_profiling),
            ("enableContentionProfiling", self.enable_contention_profiling),
            ("delayCacheUntilActive", self.delay_cache_until_active),
            ("clientConnection.contentType", !self.client_connection.content_type.is_empty()),
            ("clientConnection.acceptContentTypes", !self.client_connection.accept_content_types.is_empty()),
        ];
        settings.into_iter().filter_map(|(name, is_set)| is_set.then_some(name))
    }
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct ClientConnection {
    pub kubeconfig: String,
    pub qps: f64,
    pub burst: u32,
    content_type: String,
    accept_content_types: String,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct LeaderElection {
    pub leader_elect: Option<bool>,
    pub lease_duration: GoDuration,
    pub renew_deadline: GoDuration,
    pub retry_period: GoDuration,
    pub resource_lock: String,
    pub resource_name: String,
    pub resource_namespace: String,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Profile {
    pub scheduler_name: Option<String>,
    pub percentage_of_nodes_to_score: Option<i64>,
    pub percentage_of_placements_to_score: Option<u32>,
    pub plugins: BTreeMap<String, PluginSet>,
    pub plugin_config: Vec<PluginArgs>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Default)]
#[serde(default, deny_unknown_fields, expecting = "a mapping with `enabled` or `disabled`")]
pub struct PluginSet {
    pub enabled: Vec<Plugin>,
    pub disabled: Vec<Plugin>,
}

impl PluginSet {
    pub fn enables(&self, name: &str) -> bool {
        self.enabled.iter().any(|plugin| plugin.name == name)
    }

    pub fn disables(&self, name: &str) -> bool {
        self.disabled.iter().any(|plugin| plugin.name == "*" || plugin.name == name)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with a `name`")]
pub struct Plugin {
    pub name: String,
    #[serde(default)]
    pub weight: i32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with `name` and `args`")]
pub struct PluginArgs {
    pub name: String,
    #[serde(default)]
    pub args: Map<String, Value>,
}

/// Go writes an empty string for a field that is not set.
pub fn non_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}
