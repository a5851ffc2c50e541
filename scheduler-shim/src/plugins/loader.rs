//! Loads configs, keeping the guests that have not changed since the last config.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berth_abi::Hook;
use berth_aot_cache::Cache;
use berth_engine::{Compilation, Plugin, Settings, Tier};
use berth_module::Module;
use berth_scheduler::configuration::{Configuration, PluginSpec, ProfileSpec};
use berth_scheduler::default_plugins::DefaultPlugin;

use super::compiler::Compiler;
use super::guest::Guest;
use super::loaded::Loaded;
use super::sandboxed;
use super::source::Sources;
use crate::config::{Config, Grant, GuestConfig, PluginConfig, PluginKind, ProfileConfig};

/// With the default timeout, a plugin that hangs while it is being compiled must not cost the leader its Lease.
const MOST_EXTRA_TIME: Duration = Duration::from_secs(4);

pub struct Loader {
    cache: Option<Cache>,
    /// The error says why nothing can be compiled.
    compiler: Result<Compiler, &'static str>,
    sources: Sources,
    most_extra_time: Duration,
    /// Weak, so that a version that is refused or replaced ends with its last user.
    running: Vec<Weak<Guest>>,
}

impl Loader {
    /// A cache that cannot be used is left out, with a warning.
    pub fn new(cache_dir: Option<&Path>) -> Self {
        let cache = match Cache::open(cache_dir) {
            Ok(cache) => Some(cache),
            Err(error) => {
                tracing::warn!("{error}; plugins stay interpreted");
                None
            }
        };
        Self {
            compiler: Compiler::find(cache.as_ref()),
            sources: Sources::new(cache.clone()),
            cache,
            most_extra_time: MOST_EXTRA_TIME,
            running: Vec::new(),
        }
    }

    pub fn cache(&self) -> Option<&Cache> {
        self.cache.as_ref()
    }

    /// For a command in which no pod waits for a plugin that is still interpreted.
    pub fn be_patient(&mut self) {
        self.most_extra_time = Duration::MAX;
    }

    /// Waits for `aot` to compile what the cache lacks. A bad plugin is left for `load` to report.
    pub fn precompile(&mut self, config: &Config) {
        let Ok(compiler) = &self.compiler else { return };
        for plugin in config.plugins() {
            if let PluginKind::Guest(guest) = &plugin.kind
                && let Ok(module) = self.sources.read(guest)
                && let Err(error) = compiler.compile(&plugin.name, &module)
            {
                tracing::warn!(plugin = plugin.name, %error, "it could not be compiled");
            }
        }
    }

    pub fn load(&mut self, config: Config) -> Result<Loaded> {
        self.load_if(config, |_| Ok(()))
    }

    /// A version that `check` refuses does not replace the last good downloads.
    pub fn load_if(&mut self, config: Config, check: impl FnOnce(&Loaded) -> Result<()>) -> Result<Loaded> {
        let loaded = self.load_profiles(config).and_then(|loaded| {
            check(&loaded)?;
            Ok(loaded)
        });
        match loaded {
            Ok(_) => self.sources.commit(),
            Err(_) => self.sources.abandon(),
        }
        loaded
    }

    fn load_profiles(&mut self, config: Config) -> Result<Loaded> {
        self.running.retain(|guest| guest.strong_count() > 0);
        let mut profiles = Vec::new();
        let mut guests_by_profile = Vec::new();
        for profile in &config.profiles {
            let mut specs = Vec::new();
            let mut guests = Vec::new();
            for plugin in &profile.plugins {
                let (spec, guest) = self.load_plugin(plugin)?;
                specs.push(spec);
                guests.push(guest);
            }
            let spec = profile_spec(profile, &specs).with_context(|| format!("profile {}", profile.scheduler_name))?;
            profiles.push(spec);
            guests_by_profile.push(guests);
        }
        let configuration = Configuration {
            profiles,
            initial_backoff: config.initial_backoff,
            max_backoff: config.max_backoff,
            is_for_plans: false,
        };
        configuration.check_reads()?;
        configuration.check_rebalancing()?;
        Ok(Loaded::new(config, configuration, guests_by_profile))
    }

    fn load_plugin(&mut self, PluginConfig { name, kind }: &PluginConfig) -> Result<(PluginSpec, Option<Arc<Guest>>)> {
        match kind {
            PluginKind::Default { args } => {
                let default = DefaultPlugin::named(name).context("there is no such default plugin")?;
                let spec = default.spec(args).with_context(|| format!("the args of plugin {name}"))?;
                Ok((spec, None))
            }
            PluginKind::Guest(config) => {
                let guest = self.guest(name, config).with_context(|| format!("plugin {name} ({})", config.source))?;
                Ok((sandboxed::spec(name, &guest), Some(guest)))
            }
        }
    }

    fn guest(&mut self, name: &str, config: &GuestConfig) -> Result<Arc<Guest>> {
        let bytes = self.sources.read(config)?;
        let mut settings = settings(name, config);
        settings.most_extra_time = self.most_extra_time;
        let running: Vec<_> = self.running.iter().filter_map(Weak::upgrade).collect();
        let unchanged = running.iter().find(|guest| {
            guest.on_failure == config.on_failure
                && *guest.plugin.settings() == settings
                && guest.plugin.module().bytes() == bytes
        });
        if let Some(guest) = unchanged {
            check_grants(guest.plugin.module(), config)?;
            return Ok(Arc::clone(guest));
        }

        let module = Module::parse(bytes)?;
        check_grants(&module, config)?;
        let plugin = Arc::new(Plugin::load(module, settings, self.cache.as_ref())?);
        let compilation = self.start_compiling(&plugin, &running);
        let guest = Arc::new(Guest { plugin, on_failure: config.on_failure, compilation });
        self.running.push(Arc::downgrade(&guest));
        Ok(guest)
    }

    fn start_compiling(&self, plugin: &Arc<Plugin>, running: &[Arc<Guest>]) -> Option<Arc<Compilation>> {
        let name = plugin.settings().name.as_str();
        if plugin.tier() == Tier::Compiled {
            tracing::debug!(plugin = name, "running compiled");
            return None;
        }
        match &self.compiler {
            Ok(compiler) => {
                tracing::info!(plugin = name, "not in the cache: running interpreted while aot compiles it");
                Some(compiler.compile_in_background(plugin, running))
            }
            Err(cause) => {
                tracing::warn!(
                    plugin = name,
                    "not compiled, and {cause}: it stays interpreted, about ten times slower"
                );
                None
            }
        }
    }
}

fn profile_spec(profile: &ProfileConfig, plugins: &[PluginSpec]) -> Result<ProfileSpec> {
    let enabled_at = |hook: Hook| profile.enabled_at(hook, |plugin| plugins[plugin].declaration.hooks.contains(hook));
    ProfileSpec::new(&profile.scheduler_name, profile.percentage_of_nodes_to_score, plugins, enabled_at)
}

fn settings(name: &str, config: &GuestConfig) -> Settings {
    let mut settings = Settings::new(name);
    settings.config.clone_from(&config.config);
    settings.args.clone_from(&config.args);
    settings.timeout = config.timeout;
    settings.log_severity = config.log_severity;
    if let Some(limit) = config.memory_limit {
        settings.memory_limit = limit as usize;
    }
    settings
}

fn check_grants(module: &Module, config: &GuestConfig) -> Result<()> {
    ensure!(
        !module.declaration().evicts_any_priority || config.grants.contains(&Grant::EvictAnyPriority),
        "it may evict pods of any priority; to allow that, add `grants: [EvictAnyPriority]` to its args in the config"
    );
    Ok(())
}
