//! Having `aot` compile a plugin that the cache lacks.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::ensure;
use berth_aot_cache::Cache;
use berth_engine::{Compilation, Plugin};

use super::guest::Guest;

pub struct Compiler {
    aot: PathBuf,
    cache: Cache,
}

impl Compiler {
    /// `aot` is beside this program, or else on the `PATH`. The error says why nothing can be compiled.
    pub fn find(cache: Option<&Cache>) -> Result<Self, &'static str> {
        let beside = std::env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned()));
        let path = std::env::var_os("PATH").unwrap_or_default();
        let on_path = std::env::split_paths(&path).filter(|directory| directory.is_absolute());
        let mut candidates = beside.into_iter().chain(on_path).map(|directory| directory.join("aot"));
        let aot = candidates.find(|program| program.is_file());
        Ok(Self {
            aot: aot.ok_or("aot is neither beside this program nor on the PATH")?,
            cache: cache.ok_or("there is no cache")?.clone(),
        })
    }

    /// The plugin switches tiers when the compilation ends. A `running` guest may have started that compilation already.
    pub fn compile_in_background(&self, plugin: &Arc<Plugin>, running: &[Arc<Guest>]) -> Arc<Compilation> {
        for guest in running {
            if guest.digest() == plugin.module().digest()
                && let Some(compilation) = &guest.compilation
                && compilation.join(plugin)
            {
                return Arc::clone(compilation);
            }
        }
        Arc::new(Compilation::start(plugin, &self.aot, &self.cache))
    }

    /// Waits until the cache has the module.
    pub fn compile(&self, name: &str, module: &[u8]) -> anyhow::Result<()> {
        if self.cache.best(&berth_module::digest(module)).is_some() {
            return Ok(());
        }
        // The artifact is listed under the file's name.
        let directory = tempfile::tempdir()?;
        let file = directory.path().join(name.replace(|c: char| !c.is_alphanumeric(), "-") + ".wasm");
        std::fs::write(&file, module)?;
        let mut command = Command::new(&self.aot);
        command.arg("compile").arg(file).arg("--cache-dir").arg(self.cache.directory());
        let status = command.stdin(Stdio::null()).stdout(Stdio::null()).status()?;
        ensure!(status.success(), "aot ended with {status}");
        Ok(())
    }
}
