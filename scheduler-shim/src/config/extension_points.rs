//! A profile's `plugins`: who runs at each extension point, in what order and with what weight.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use berth_abi::Hook;
use berth_scheduler::default_plugins::{DEFAULT_PLUGINS, DefaultPlugin};

use super::file::{Plugin, PluginSet};

const MULTI_POINT: &str = "multiPoint";

#[derive(Clone, Debug, PartialEq)]
pub struct ExtensionPoints {
    /// The entries of `multiPoint`, with the default plugins merged in.
    multi_point: Vec<Plugin>,
    points: BTreeMap<Hook, PluginSet>,
}

fn find<'a>(list: &'a [Plugin], name: &str) -> Option<&'a Plugin> {
    list.iter().find(|plugin| plugin.name == name)
}

impl ExtensionPoints {
    /// `at` is the profile's path in the file.
    pub fn new(written: BTreeMap<String, PluginSet>, at: &str) -> Result<Self> {
        let mut multi_point = PluginSet::default();
        let mut points = BTreeMap::new();
        for (key, set) in written {
            if key == MULTI_POINT {
                multi_point = set;
            } else if let Some((_, hook)) = Hook::extension_points().find(|(name, _)| *name == key) {
                points.insert(hook, set);
            } else {
                let keys = Vec::from_iter(Hook::extension_points().map(|(name, _)| name));
                bail!("{at}.plugins.{key}: expected {MULTI_POINT}, {}", keys.join(", "));
            }
        }
        Ok(Self { multi_point: merge_with_defaults(multi_point), points })
    }

    pub fn enable_everywhere(&mut self, name: &str) {
        self.multi_point.push(Plugin { name: name.into(), weight: 1 });
    }

    /// Every plugin that is enabled at any point, once, with the default plugins first.
    pub fn names(&self) -> Vec<&str> {
        let at_one_point = self.points.values().flat_map(|set| &set.enabled);
        let enabled: Vec<&str> = self.multi_point.iter().chain(at_one_point).map(|plugin| &*plugin.name).collect();
        let defaults = DEFAULT_PLUGINS.iter().map(|default| default.name);
        let mut names: Vec<&str> = defaults.filter(|name| enabled.contains(name)).collect();
        for name in enabled {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// The entries under one point, without those of `multiPoint`.
    pub fn written_at(&self, point: Hook) -> &PluginSet {
        static NOTHING: PluginSet = PluginSet { enabled: Vec::new(), disabled: Vec::new() };
        self.points.get(&point).unwrap_or(&NOTHING)
    }

    /// In kube-scheduler's order: the point's entries that override one of `multiPoint`, then the
    /// rest of `multiPoint`, then the point's other entries.
    pub fn names_at(&self, point: Hook) -> Vec<&str> {
        let written = self.written_at(point);
        let multi_point = self.multi_point.iter().map(|plugin| plugin.name.as_str());
        let inherited: Vec<&str> = multi_point.filter(|name| !written.disables(name)).collect();
        let own = written.enabled.iter().map(|plugin| plugin.name.as_str());
        let (mut names, others): (Vec<_>, Vec<_>) = own.partition(|name| inherited.contains(name));
        names.extend(inherited.into_iter().filter(|name| !written.enables(name)));
        names.extend(others);
        names
    }

    /// An entry under `score` hides the one under `multiPoint`, even if it gives no weight.
    pub fn weight(&self, name: &str) -> i64 {
        let entry = find(&self.written_at(Hook::Score).enabled, name).or_else(|| find(&self.multi_point, name));
        match entry {
            Some(plugin) if plugin.weight != 0 => plugin.weight.into(),
            _ => DefaultPlugin::implied_weight(name).into(),
        }
    }
}

/// A default plugin that is listed again keeps its place, unless it is also disabled.
fn merge_with_defaults(mut written: PluginSet) -> Vec<Plugin> {
    let mut merged = Vec::new();
    for default in DEFAULT_PLUGINS {
        if written.disables(default.name) {
            continue;
        }
        match written.enabled.iter().position(|plugin| plugin.name == default.name) {
            Some(position) => merged.push(written.enabled.remove(position)),
            None => merged.push(Plugin { name: default.name.into(), weight: default.weight }),
        }
    }
    merged.extend(written.enabled);
    merged
}
