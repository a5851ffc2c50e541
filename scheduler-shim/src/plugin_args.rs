//! The flags that say which plugins run, which every command takes.

use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::bad_input::BadInput;
use crate::config::Config;
use crate::plugins::{Loaded, Loader};

#[derive(Clone, clap::Args)]
pub struct PluginArgs {
    /// A KubeSchedulerConfiguration, YAML or JSON
    #[arg(long, env = "BERTH_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A plugin to add to every profile, named after the file, with weight 1; may be repeated
    #[arg(long, value_name = "PATH")]
    plugin: Vec<PathBuf>,
    /// The artifact cache [default: ~/.cache/berth]
    #[arg(long, env = "BERTH_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

/// Without the folders, which mean nothing on another machine.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

impl PluginArgs {
    /// Whether the command line itself names a config or a plugin.
    pub fn is_explicit(&self) -> bool {
        let of_environment = std::env::var_os("BERTH_CONFIG").map(PathBuf::from);
        !self.plugin.is_empty() || (self.config.is_some() && self.config != of_environment)
    }

    /// For people: the config's file, and any further plugins.
    pub fn describe(&self) -> String {
        let config = self.config.as_deref().map_or("the default config".into(), name_of);
        let plugins = Vec::from_iter(self.plugin.iter().map(|path| name_of(path)));
        if plugins.is_empty() { config } else { format!("{config} with {}", plugins.join(", ")) }
    }

    pub fn read_config(&self) -> anyhow::Result<Config> {
        Config::load(self.config.as_deref(), &self.plugin)
    }

    pub fn load(&self) -> anyhow::Result<(Loader, Loaded)> {
        self.load_after(|_, _| ())
    }

    /// Gives a plugin that is still interpreted all the time that the interpreter needs.
    pub fn load_patiently(&self) -> anyhow::Result<(Loader, Loaded)> {
        self.load_after(|loader, _| loader.be_patient())
    }

    /// Waits for `aot` instead of starting interpreted.
    pub fn load_compiled(&self) -> anyhow::Result<(Loader, Loaded)> {
        self.load_after(Loader::precompile)
    }

    fn load_after(&self, prepare: fn(&mut Loader, &Config)) -> anyhow::Result<(Loader, Loaded)> {
        let config = self.read_config().context(BadInput)?;
        config.log_warnings();
        let mut loader = Loader::new(self.cache_dir.as_deref());
        prepare(&mut loader, &config);
        let loaded = loader.load(config).context(BadInput)?;
        Ok((loader, loaded))
    }
}
