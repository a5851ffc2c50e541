//! Compiling in the foreground, for a command that would rather wait than be interpreted.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::ensure;
use berth_aot_cache::Cache;

use super::Loader;
use crate::config::{Config, PluginKind};

impl Loader {
    /// Has `aot` compile what the cache lacks. A bad plugin is left for `load` to report.
    pub fn precompile(&mut self, config: &Config) {
        let (Some(cache), Some(aot)) = (&self.cache, &self.aot) else { return };
        for plugin in config.profiles.iter().flat_map(|profile| &profile.plugins) {
            if let PluginKind::Guest(guest) = &plugin.kind
                && let Ok(module) = self.sources.read(guest)
                && cache.best(&berth_module::digest(&module)).is_none()
                && let Err(error) = compile(aot, cache, &plugin.name, &module)
            {
                tracing::warn!(plugin = plugin.name, %error, "it could not be compiled");
            }
        }
    }
}

fn compile(aot: &Path, cache: &Cache, name: &str, module: &[u8]) -> anyhow::Result<()> {
    // The artifact is listed under the file's name.
    let directory = tempfile::tempdir()?;
    let file = directory.path().join(name.replace(|c: char| !c.is_alphanumeric(), "-") + ".wasm");
    std::fs::write(&file, module)?;
    let mut command = Command::new(aot);
    command.arg("compile").arg(file).arg("--cache-dir").arg(cache.directory());
    let status = command.stdin(Stdio::null()).stdout(Stdio::null()).status()?;
    ensure!(status.success(), "aot ended with {status}");
    Ok(())
}
