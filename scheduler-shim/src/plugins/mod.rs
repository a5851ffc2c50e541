//! From a config to running plugins.

mod guest;
mod loaded;
mod precompile;
mod sandboxed;
mod source;

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use anyhow::{Context, ensure};
use berth_abi::{Hook, Kind};
use berth_aot_cache::Cache;
use berth_engine::{Compilation, Settings, Tier};
use berth_module::Module;

pub use self::guest::Guest;
pub use self::loaded::Loaded;
use self::source::Sources;
use crate::config::{Config, GuestConfig, PluginKind, ProfileConfig};
use berth_scheduler::configuration::{Configuration, Enabled, PluginSpec, ProfileSpec};
use berth_scheduler::default_plugins::DefaultPlugin;

/// Loads configs, keeping the guests that have not changed since the last one.
pub struct Loader {
    cache: Option<Cache>,
    aot: Option<PathBuf>,
    sources: Sources,
    /// Weak, so that a version that is refused or replaced ends with its last user.
    running: Vec<Weak<Guest>>,
}

/// `aot` beside this program, or else on the `PATH`.
fn find_aot() -> Option<PathBuf> {
    let beside = std::env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned()));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let directories =
        beside.into_iter().chain(std::env::split_paths(&path).filter(|directory| directory.is_absolute()));
    directories.map(|directory| directory.join("aot")).find(|program| program.is_file())
}

fn profile_spec(profile: &ProfileConfig, plugins: &[PluginSpec]) -> anyhow::Result<ProfileSpec> {
    let enabled_at = |hook: Hook| {
        let enabled = profile.enabled_at(hook, |index| plugins[index].declaration.hooks.contains(hook))?;
        Ok(enabled.into_iter().map(|(plugin, weight)| Enabled { plugin, weight }).collect())
    };
    ProfileSpec::new(&profile.scheduler_name, profile.percentage_of_nodes_to_score, plugins, enabled_at)
}

impl Loader {
    /// A cache that cannot be used is left out, with a warning.
    pub fn new(cache_dir: Option<&std::path::Path>) -> Self {
        let cache =
            Cache::open(cache_dir).inspect_err(|error| tracing::warn!("{error}; plugins stay interpreted")).ok();
        Self { aot: find_aot(), sources: Sources::new(cache.clone()), cache, running: Vec::new() }
    }

    pub fn cache(&self) -> Option<&Cache> {
        self.cache.as_ref()
    }

    pub fn load(&mut self, config: Config) -> anyhow::Result<Loaded> {
        let loaded = self.start_plugins(config);
        match loaded {
            Ok(_) => self.sources.commit(),
            Err(_) => self.sources.abandon(),
        }
        loaded
    }

    fn start_plugins(&mut self, config: Config) -> anyhow::Result<Loaded> {
        self.running.retain(|guest| guest.strong_count() > 0);
        let mut profiles = Vec::new();
        let mut guests_by_profile = Vec::new();
        for profile in &config.profiles {
            let mut specs = Vec::new();
            let mut guests = Vec::new();
            for plugin in &profile.plugins {
                let name = &plugin.name;
                match &plugin.kind {
                    PluginKind::Default { args } => {
                        let default = DefaultPlugin::named(name).context("there is no such default plugin")?;
                        specs.push(default.spec(args).with_context(|| format!("the args of plugin {name}"))?);
                        guests.push(None);
                    }
                    PluginKind::Guest(config) => {
                        let guest =
                            self.guest(name, config).with_context(|| format!("plugin {name} ({})", config.source))?;
                        specs.push(sandboxed::spec(name, &guest));
                        guests.push(Some(guest));
                    }
                }
            }
            profiles
                .push(profile_spec(profile, &specs).with_context(|| format!("profile {}", profile.scheduler_name))?);
            guests_by_profile.push(guests);
        }
        let configuration =
            Configuration { profiles, initial_backoff: config.initial_backoff, max_backoff: config.max_backoff };
        Ok(Loaded { config, configuration, guests_by_profile })
    }

    fn guest(&mut self, name: &str, config: &GuestConfig) -> anyhow::Result<Arc<Guest>> {
        let bytes = self.sources.read(config)?;
        let mut settings = Settings::new(name);
        (settings.config, settings.args) = (config.config.clone(), config.args.clone());
        (settings.timeout, settings.log_severity) = (config.timeout, config.log_severity);
        settings.memory_limit = config.memory_limit.map_or(settings.memory_limit, |limit| limit as usize);
        let same = |guest: &&Arc<Guest>| {
            guest.on_failure == config.on_failure
                && *guest.plugin.settings() == settings
                && guest.plugin.module().bytes() == bytes
        };
        let running: Vec<_> = self.running.iter().filter_map(Weak::upgrade).collect();
        if let Some(guest) = running.iter().find(same) {
            return Ok(guest.clone());
        }

        let module = Module::parse(bytes)?;
        for read in &module.declaration().reads {
            let built_in = [Kind::NODE, Kind::POD]
                .into_iter()
                .find(|it| it.api_version() == read.api_version && it.kind() == read.kind);
            ensure!(
                built_in.is_none_or(|kind| kind == read.as_kind()),
                "it declares {} with the wrong resource name",
                read.kind
            );
        }
        let plugin = Arc::new(berth_engine::Plugin::load(module, settings, self.cache.as_ref())?);
        let compilation = match (plugin.tier(), &self.cache, &self.aot) {
            (Tier::Compiled, ..) => {
                tracing::debug!(plugin = name, "running compiled");
                None
            }
            (_, Some(cache), Some(aot)) => {
                tracing::info!(plugin = name, "not in the cache: running interpreted while aot compiles it");
                let twins = running.iter().filter(|guest| guest.plugin.module().digest() == plugin.module().digest());
                let under_way = twins.filter_map(|guest| guest.compilation.clone()).find(|it| it.join(&plugin));
                under_way.or_else(|| Some(Compilation::start(&plugin, aot, cache).into()))
            }
            (_, _, aot) => {
                let cause = if aot.is_none() {
                    "aot is neither beside this program nor on the PATH"
                } else {
                    "there is no cache"
                };
                tracing::warn!(
                    plugin = name,
                    "not compiled, and {cause}: it stays interpreted, about ten times slower"
                );
                None
            }
        };
        let guest = Arc::new(Guest { plugin, on_failure: config.on_failure, compilation });
        self.running.push(Arc::downgrade(&guest));
        Ok(guest)
    }
}
