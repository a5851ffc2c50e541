//! Logging what a reload changes.

use std::collections::{BTreeMap, BTreeSet};

use berth_abi::Hook;
use berth_scheduler::configuration::{PluginIndex, ProfileSpec};
use berth_scheduler::text::printable;

use crate::config::{Config, PluginKind};
use crate::plugins::{Guest, Loaded};

const MAX_NAME_BYTES: usize = 253;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PluginKey<'a> {
    profile: &'a str,
    plugin: &'a str,
}

#[derive(PartialEq)]
struct PluginVersion<'a> {
    /// `None` for a default plugin.
    digest: Option<&'a str>,
    settings: &'a PluginKind,
    weights: BTreeMap<Hook, i64>,
}

pub fn log_changes(old: &Loaded, new: &Loaded) {
    new.config.log_warnings();
    warn_of_restart(&old.config, &new.config);
    log_plugins(old, new);
}

fn warn_of_restart(old: &Config, new: &Config) {
    let old_lease = &old.leader_election;
    let new_lease = &new.leader_election;
    if old_lease.enabled && (old_lease.name != new_lease.name || old_lease.namespace != new_lease.namespace) {
        tracing::warn!(
            lease = new_lease.name.as_deref().map(|name| printable(name, MAX_NAME_BYTES)),
            "the Lease changes only at a restart, so a replica that starts now would lead beside this one; \
             restart all at once, or set leaderElection.resourceName and resourceNamespace to the Lease in use"
        );
    } else if old.client != new.client || old_lease != new_lease {
        tracing::warn!("clientConnection and leaderElection change only at a restart");
    }
}

fn log_plugins(old: &Loaded, new: &Loaded) {
    let old_versions = versions(old);
    let new_versions = versions(new);
    let keys: BTreeSet<_> = old_versions.keys().chain(new_versions.keys()).collect();
    for key in keys {
        let before = old_versions.get(key);
        let after = new_versions.get(key);
        let change = match (before, after) {
            _ if before == after => continue,
            (None, _) => "adding",
            (_, None) => "removing",
            _ => "updating",
        };
        let sha256 = after.and_then(|version| version.digest);
        let previous_sha256 = before.and_then(|version| version.digest);
        // A profile that comes or goes takes every default plugin with it.
        let is_default = sha256.is_none() && previous_sha256.is_none();
        if is_default && !(has_profile(old, key.profile) && has_profile(new, key.profile)) {
            continue;
        }
        tracing::info!(
            plugin = printable(key.plugin, MAX_NAME_BYTES),
            profile = printable(key.profile, MAX_NAME_BYTES),
            sha256,
            previous_sha256,
            "{change} a plugin"
        );
    }
}

fn has_profile(loaded: &Loaded, name: &str) -> bool {
    loaded.config.profiles.iter().any(|profile| profile.scheduler_name == name)
}

fn versions(loaded: &Loaded) -> BTreeMap<PluginKey<'_>, PluginVersion<'_>> {
    let mut versions = BTreeMap::new();
    for (position, profile) in loaded.config.profiles.iter().enumerate() {
        for (index, plugin) in profile.plugins.iter().enumerate() {
            let version = PluginVersion {
                digest: loaded.guest(position, index).map(Guest::digest),
                settings: &plugin.kind,
                weights: weights(&loaded.configuration.profiles[position], index),
            };
            versions.insert(PluginKey { profile: &profile.scheduler_name, plugin: &plugin.name }, version);
        }
    }
    versions
}

/// The hooks at which a plugin is enabled, and its weight there.
fn weights(profile: &ProfileSpec, plugin: PluginIndex) -> BTreeMap<Hook, i64> {
    let weight_at = |hook: &Hook| {
        let enabled = profile.at(*hook).iter().find(|enabled| enabled.plugin == plugin)?;
        Some((*hook, enabled.weight))
    };
    Hook::ALL.iter().filter_map(weight_at).collect()
}
