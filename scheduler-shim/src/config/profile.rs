//! A profile: its plugins, and where each runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use berth_abi::Hook;
use berth_scheduler::configuration::{Enabled, PluginIndex};
use berth_scheduler::default_plugins::DefaultPlugin;
use serde_json::{Map, Value};

use super::extension_points::ExtensionPoints;
use super::file::{self, Plugin, PluginSet};
use super::plugin::{PluginConfig, PluginKind};

/// The most plugins at one extension point. The limit keeps searches by name quick.
const MAX_PLUGINS: usize = 256;

/// `pluginConfig`, by the plugin's name.
type ArgsByName = BTreeMap<String, Map<String, Value>>;

#[derive(Clone, Debug, PartialEq)]
pub struct ProfileConfig {
    pub scheduler_name: String,
    /// `None` checks every node; 0 is kube-scheduler's adaptive share.
    pub percentage_of_nodes_to_score: Option<u32>,
    /// Every plugin that is enabled at any point, once, with the default plugins first.
    pub plugins: Vec<PluginConfig>,
    extension_points: ExtensionPoints,
}

impl ProfileConfig {
    /// `at` is the profile's path in the file.
    pub(super) fn new(
        written: file::Profile,
        at: &str,
        global_percentage: Option<u32>,
        plugin_flags: &[PathBuf],
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let scheduler_name = written.scheduler_name.unwrap_or_else(|| "berth".into());
        ensure!(!scheduler_name.is_empty(), "{at}.schedulerName: it is empty");
        let percentage = percentage(written.percentage_of_nodes_to_score).with_context(|| at.to_owned())?;

        let mut args = args_by_name(written.plugin_config, at)?;
        let flagged = flagged_plugins(plugin_flags, &args, &written.plugins)?;
        for (point, set) in &written.plugins {
            let at = format!("{at}.plugins.{point}");
            check_enabled(&set.enabled, &args).with_context(|| format!("{at}.enabled"))?;
            for Plugin { name, .. } in &set.disabled {
                let is_flagged = flagged.iter().any(|plugin| plugin.name == *name);
                if name != "*" && !is_defined(name, &args) && !is_flagged {
                    warnings.push(format!("{at}.disabled: {name:?} is ignored: no plugin has this name"));
                }
            }
        }

        let mut extension_points = ExtensionPoints::new(written.plugins, at)?;
        let mut plugins = Vec::new();
        for name in extension_points.names() {
            let kind = PluginKind::new(name, args.remove(name).unwrap_or_default());
            let kind = kind.with_context(|| format!("{at}.pluginConfig: args of {name}"))?;
            plugins.push(PluginConfig { name: name.into(), kind });
        }
        for name in args.keys() {
            warnings.push(format!("{at}.pluginConfig: {name:?} is ignored: the plugin is not enabled"));
        }
        for plugin in flagged {
            extension_points.enable_everywhere(&plugin.name);
            plugins.push(plugin);
        }
        let percentage_of_nodes_to_score = percentage.or(global_percentage);
        Ok(Self { scheduler_name, percentage_of_nodes_to_score, plugins, extension_points })
    }

    /// Who runs at a hook, in order. `implements` says whether one of `plugins` has the hook.
    ///
    /// A plugin that is enabled at a single point must have that hook, unless kube-scheduler's
    /// plugin of the same name has the hook: Berth's may do the same work in fewer hooks.
    pub fn enabled_at(&self, hook: Hook, implements: impl Fn(PluginIndex) -> bool) -> Result<Vec<Enabled>> {
        let point = hook.extension_point().unwrap_or(hook);
        let mut enabled = Vec::new();
        for name in self.extension_points.names_at(point) {
            if let Some(plugin) = self.plugins.iter().position(|plugin| plugin.name == name)
                && implements(plugin)
            {
                enabled.push(Enabled { plugin, weight: self.extension_points.weight(name) });
                continue;
            }
            let is_demanded = hook == point && self.extension_points.written_at(point).enables(name);
            let kube_scheduler_has_it =
                DefaultPlugin::named(name).is_some_and(|default| default.extension_points.contains(&hook));
            ensure!(
                !is_demanded || kube_scheduler_has_it,
                "plugin {name:?} is enabled at {hook}, but has no such hook"
            );
        }
        Ok(enabled)
    }

    /// Whether both profiles say the same under `queueSort`, and give those plugins the same args.
    pub(super) fn sorts_like(&self, other: &Self) -> bool {
        let written = self.extension_points.written_at(Hook::QueueSort);
        let sorts = |plugin: &&PluginConfig| written.enables(&plugin.name);
        written == other.extension_points.written_at(Hook::QueueSort)
            && self.plugins.iter().filter(sorts).eq(other.plugins.iter().filter(sorts))
    }
}

pub(super) fn percentage(written: Option<i64>) -> Result<Option<u32>> {
    match written {
        None => Ok(None),
        Some(value @ 0..=100) => Ok(Some(value as u32)),
        Some(value) => bail!("percentageOfNodesToScore: {value} is not between 0 and 100"),
    }
}

fn args_by_name(entries: Vec<file::PluginArgs>, at: &str) -> Result<ArgsByName> {
    let mut by_name = ArgsByName::new();
    for file::PluginArgs { name, args } in entries {
        ensure!(!by_name.contains_key(&name), "{at}.pluginConfig: {name:?} is listed twice");
        by_name.insert(name, args);
    }
    Ok(by_name)
}

fn is_defined(name: &str, args: &ArgsByName) -> bool {
    DefaultPlugin::named(name).is_some() || args.contains_key(name)
}

fn check_enabled(enabled: &[Plugin], args: &ArgsByName) -> Result<()> {
    ensure!(enabled.len() <= MAX_PLUGINS, "more than {MAX_PLUGINS} plugins");
    for Plugin { name, .. } in enabled {
        ensure!(enabled.iter().filter(|other| other.name == *name).count() == 1, "{name:?} is listed twice");
        ensure!(
            is_defined(name, args),
            "{name:?} is not a default plugin, and no pluginConfig entry gives it a guestURL"
        );
    }
    Ok(())
}

/// The guests that `--plugin` adds, whose names must be free.
fn flagged_plugins(
    paths: &[PathBuf],
    args: &ArgsByName,
    sets: &BTreeMap<String, PluginSet>,
) -> Result<Vec<PluginConfig>> {
    let mut plugins: Vec<PluginConfig> = Vec::new();
    for path in paths {
        let plugin = PluginConfig::of_flag(path)?;
        let name = &plugin.name;
        let is_taken = is_defined(name, args)
            || sets.values().any(|set| set.enables(name))
            || plugins.iter().any(|earlier| earlier.name == *name);
        ensure!(!is_taken, "--plugin {}: there is already a plugin named {name:?}", path.display());
        plugins.push(plugin);
    }
    Ok(plugins)
}
