//! A profile: which plugins run at each extension point, in what order and with what weight.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use berth_abi::Hook::{self, *};
use berth_scheduler::default_plugins::{DEFAULT_PLUGINS, DefaultPlugin};
use serde_json::{Map, Value};

use super::file::{self, MULTI_POINT, POINTS, Plugin, PluginSet};
use super::{GuestConfig, Source};

/// Keeps the searches by name below quick.
const MAX_PLUGINS: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct ProfileConfig {
    pub scheduler_name: String,
    /// `None` checks every node; 0 is kube-scheduler's adaptive share.
    pub percentage_of_nodes_to_score: Option<u32>,
    /// Every plugin that is enabled at any point, once, with the default plugins first.
    pub plugins: Vec<PluginConfig>,
    /// With the default plugins merged in.
    multi_point: Vec<Plugin>,
    points: BTreeMap<Hook, PluginSet>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PluginConfig {
    pub name: String,
    pub kind: PluginKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PluginKind {
    /// `args` is a JSON object, without `apiVersion` and `kind`, that the plugin accepts.
    Default {
        args: String,
    },
    Guest(GuestConfig),
}

fn find<'a>(list: &'a [Plugin], name: &str) -> Option<&'a Plugin> {
    list.iter().find(|plugin| plugin.name == name)
}

fn has(list: &[Plugin], name: &str) -> bool {
    find(list, name).is_some()
}

fn is_default(name: &str) -> bool {
    DefaultPlugin::named(name).is_some()
}

impl ProfileConfig {
    pub(super) fn new(
        profile: file::Profile,
        index: usize,
        global_percentage: Option<u32>,
        plugin_flags: &[PathBuf],
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let at = format!("profiles[{index}]");
        let scheduler_name = profile.scheduler_name.unwrap_or_else(|| "berth".into());
        ensure!(!scheduler_name.is_empty(), "{at}.schedulerName: it is empty");
        let percentage = super::percentage(profile.percentage_of_nodes_to_score).context(at.clone())?;

        let mut args = BTreeMap::new();
        for file::PluginArgs { name, args: written } in profile.plugin_config {
            ensure!(args.insert(name.clone(), written).is_none(), "{at}.pluginConfig: {name:?} is listed twice");
        }
        let flagged = flagged(plugin_flags, |name| {
            args.contains_key(name) || profile.plugins.values().any(|set| has(&set.enabled, name))
        })?;

        let (mut multi_point, mut points) = (PluginSet::default(), BTreeMap::new());
        for (point, set) in profile.plugins {
            let at = format!("{at}.plugins.{point}");
            let known = |name: &str| is_default(name) || args.contains_key(name);
            check_enabled(&set.enabled, known).with_context(|| format!("{at}.enabled"))?;
            for Plugin { name, .. } in &set.disabled {
                if name != "*" && !known(name) && !flagged.iter().any(|plugin| plugin.name == *name) {
                    warnings.push(format!("{at}.disabled: {name:?} is ignored: no plugin has this name"));
                }
            }
            match POINTS.iter().find(|(name, _)| *name == point) {
                Some((_, hook)) => drop(points.insert(*hook, set)),
                None if point == MULTI_POINT => multi_point = set,
                None => bail!("{at}: expected {MULTI_POINT}, {}", POINTS.map(|(name, _)| name).join(", ")),
            }
        }
        let mut multi_point = merge_with_defaults(multi_point);

        let enabled = || multi_point.iter().chain(points.values().flat_map(|set| &set.enabled)).map(|it| &*it.name);
        let defaults =
            DEFAULT_PLUGINS.iter().map(|default| default.name).filter(|name| enabled().any(|it| it == *name));
        let mut plugins: Vec<PluginConfig> = Vec::new();
        for name in defaults.chain(enabled()) {
            if !plugins.iter().any(|plugin| plugin.name == name) {
                let kind = PluginKind::new(name, args.remove(name).unwrap_or_default());
                let kind = kind.with_context(|| format!("{at}.pluginConfig: args of {name}"))?;
                plugins.push(PluginConfig { name: name.into(), kind });
            }
        }
        let unused = |name| format!("{at}.pluginConfig: {name:?} is ignored: the plugin is not enabled");
        warnings.extend(args.keys().map(unused));

        multi_point.extend(flagged.iter().map(|plugin| Plugin { name: plugin.name.clone(), weight: 1 }));
        plugins.extend(flagged);
        let percentage_of_nodes_to_score = percentage.or(global_percentage);
        Ok(Self { scheduler_name, percentage_of_nodes_to_score, plugins, multi_point, points })
    }

    /// Who runs at a hook, in order, as an index into `plugins` and a score weight. `implements`
    /// says whether the plugin at an index has the hook.
    ///
    /// It is an error to enable a plugin at a single point that it lacks, unless kube-scheduler's
    /// plugin of that name has it: ours may do the same work in fewer hooks.
    pub fn enabled_at(&self, hook: Hook, implements: impl Fn(usize) -> bool) -> Result<Vec<(usize, i64)>> {
        let point = match hook {
            Unreserve => Reserve,
            AddPod | RemovePod => PreFilter,
            other => other,
        };
        let PluginSet { enabled, disabled } = self.points.get(&point).cloned().unwrap_or_default();
        let expanded = self.multi_point.iter().filter(|it| !has(&disabled, "*") && !has(&disabled, &it.name));
        // Those that override a multiPoint entry, then the rest of multiPoint, then the point's own.
        let (overriding, own): (Vec<_>, Vec<_>) =
            enabled.iter().partition(|plugin| expanded.clone().any(|it| it.name == plugin.name));
        let ordered = overriding.into_iter().chain(expanded.filter(|it| !has(&enabled, &it.name))).chain(own);

        let mut running = Vec::new();
        for Plugin { name, .. } in ordered {
            let index = self.plugins.iter().position(|plugin| plugin.name == *name);
            match index.filter(|index| implements(*index)) {
                Some(index) => running.push((index, self.weight(name))),
                None => ensure!(
                    hook != point
                        || !has(&enabled, name)
                        || DefaultPlugin::named(name).is_some_and(|default| default.extension_points.contains(&hook)),
                    "plugin {name:?} is enabled at {hook}, but has no such hook"
                ),
            }
        }
        Ok(running)
    }

    /// An entry under `score` hides the one under `multiPoint`, even if it gives no weight.
    fn weight(&self, name: &str) -> i64 {
        let at_score = self.points.get(&Score).and_then(|set| find(&set.enabled, name));
        let weight = at_score.or_else(|| find(&self.multi_point, name)).map_or(0, |plugin| plugin.weight);
        if weight == 0 { 1 } else { weight.into() }
    }

    pub(super) fn sorts_like(&self, other: &Self) -> bool {
        let sorting = |profile: &Self| {
            let set = profile.points.get(&QueueSort).cloned().unwrap_or_default();
            (Vec::from_iter(profile.plugins.iter().filter(|it| has(&set.enabled, &it.name)).cloned()), set)
        };
        sorting(self) == sorting(other)
    }
}

impl PluginKind {
    fn new(name: &str, mut args: Map<String, Value>) -> Result<Self> {
        let Some(default) = DefaultPlugin::named(name) else {
            return GuestConfig::parse(args).map(Self::Guest);
        };
        ensure!(!args.contains_key("guestURL"), "a default plugin has this name; give the guest another");
        file::take_type(&mut args, &format!("{name}Args"))?;
        let args = Value::Object(args).to_string();
        // Here an error can still name the file and the profile.
        default.spec(&args)?;
        Ok(Self::Default { args })
    }
}

fn check_enabled(enabled: &[Plugin], known: impl Fn(&str) -> bool) -> Result<()> {
    ensure!(enabled.len() <= MAX_PLUGINS, "more than {MAX_PLUGINS} plugins");
    for Plugin { name, .. } in enabled {
        ensure!(enabled.iter().filter(|other| other.name == *name).count() == 1, "{name:?} is listed twice");
        ensure!(known(name), "{name:?} is not a default plugin, and no pluginConfig entry gives it a guestURL");
    }
    Ok(())
}

/// A default plugin that is listed again keeps its place, unless it is also disabled.
fn merge_with_defaults(PluginSet { mut enabled, disabled }: PluginSet) -> Vec<Plugin> {
    let mut merged = Vec::new();
    for &DefaultPlugin { name, weight, .. } in DEFAULT_PLUGINS {
        if !has(&disabled, "*") && !has(&disabled, name) {
            let listed = enabled.iter().position(|plugin| plugin.name == name);
            merged.push(listed.map_or_else(|| Plugin { name: name.into(), weight }, |index| enabled.remove(index)));
        }
    }
    merged.extend(enabled);
    merged
}

/// The guests that `--plugin` adds.
fn flagged(paths: &[PathBuf], in_file: impl Fn(&str) -> bool) -> Result<Vec<PluginConfig>> {
    let mut plugins: Vec<PluginConfig> = Vec::new();
    for path in paths {
        let flag = format!("--plugin {}", path.display());
        ensure!(
            path.exists() || !path.to_string_lossy().contains("://"),
            "--plugin takes a file; for a URL, set guestURL in a --config"
        );
        let name = path.file_stem().with_context(|| format!("{flag}: it names no file"))?.to_string_lossy();
        ensure!(
            !is_default(&name) && !in_file(&name) && !plugins.iter().any(|plugin| plugin.name == name),
            "{flag}: there is already a plugin named {name:?}"
        );
        let kind = PluginKind::Guest(GuestConfig::new(Source::File(path.clone())));
        plugins.push(PluginConfig { name: name.into(), kind });
    }
    Ok(plugins)
}
