//! From a config to running plugins.

pub mod defaults;
mod precompile;
mod source;

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use anyhow::{Context, ensure};
use berth_abi::Kind;
use berth_abi::declaration::Declaration;
use berth_aot_cache::Cache;
use berth_engine::{Compilation, Settings, Tier};
use berth_module::{Abi, Module};

use self::source::Sources;
use crate::config::{Config, GuestConfig, OnFailure, PluginKind, ProfileConfig};
use berth_scheduler::ingest::{Form, Keep, Wants};

/// A WebAssembly plugin, started.
pub struct Guest {
    pub plugin: Arc<berth_engine::Plugin>,
    pub on_failure: OnFailure,
    compilation: Option<Arc<Compilation>>,
}

/// What runs when a plugin is called.
#[derive(Clone)]
pub enum Code {
    /// Its args. Native plugins are made on the thread that runs them.
    Default(String),
    Guest(Arc<Guest>),
}

#[derive(Clone)]
pub struct LoadedPlugin {
    pub name: String,
    pub declaration: Declaration,
    pub code: Code,
}

/// A config whose plugins have all been loaded and have accepted their settings.
#[derive(Clone)]
pub struct Loaded {
    pub config: Config,
    /// In step with each profile's `plugins`.
    pub plugins: Vec<Vec<LoadedPlugin>>,
}

impl Loaded {
    pub fn profiles(&self) -> impl Iterator<Item = (&ProfileConfig, &[LoadedPlugin])> {
        self.config.profiles.iter().zip(self.plugins.iter().map(Vec::as_slice))
    }

    pub fn guests(&self) -> impl Iterator<Item = &Arc<Guest>> {
        self.plugins
            .iter()
            .flatten()
            .filter_map(|plugin| if let Code::Guest(guest) = &plugin.code { Some(guest) } else { None })
    }

    /// With `guests_only`, what the default plugins read is left out.
    pub fn wants(&self, guests_only: bool) -> Wants {
        let mut wants = Wants::default();
        for plugin in self.plugins.iter().flatten() {
            let (document, protobuf) = match &plugin.code {
                Code::Guest(guest) => (Keep::Whole, guest.plugin.module().abi() == Abi::Protobuf),
                Code::Default(_) if guests_only => continue,
                Code::Default(_) if plugin.name == "PodTopologySpread" => (Keep::Selector, false),
                Code::Default(_) => (Keep::Whole, false),
            };
            for kind in &plugin.declaration.reads {
                wants.add(kind.clone(), Form { document, protobuf: false });
            }
            for kind in [Kind::NODE, Kind::POD] {
                wants.add(kind.into(), Form { document: Keep::Nothing, protobuf });
            }
        }
        wants
    }
}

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
        for profile in &config.profiles {
            let mut plugins = Vec::new();
            for plugin in &profile.plugins {
                let name = plugin.name.clone();
                let (declaration, code) = match &plugin.kind {
                    PluginKind::Default { args } => {
                        let declaration =
                            defaults::check(&name, args).with_context(|| format!("the args of plugin {name}"))?;
                        (declaration, Code::Default(args.clone()))
                    }
                    PluginKind::Guest(config) => {
                        let guest =
                            self.guest(&name, config).with_context(|| format!("plugin {name} ({})", config.source))?;
                        (guest.plugin.declaration().clone(), Code::Guest(guest))
                    }
                };
                plugins.push(LoadedPlugin { name, declaration, code });
            }
            crate::framework::points(profile, &plugins)
                .with_context(|| format!("profile {}", profile.scheduler_name))?;
            profiles.push(plugins);
        }
        Ok(Loaded { config, plugins: profiles })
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
