use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use berth_aot_cache::Cache;
use berth_engine::{Plugin, Settings, Tier};
use berth_module::Module;

/// What `make` has built.
pub struct Products {
    dist: PathBuf,
    pub cache: Cache,
}

impl Products {
    pub fn open() -> Result<Self> {
        let dist = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("dist");
        Ok(Self { cache: Cache::open(Some(&dist.join("test-cache")))?, dist })
    }

    /// A file such as `plugins/gang.wasm`.
    pub fn path(&self, file: &str) -> Result<PathBuf> {
        let path = self.dist.join(file);
        ensure!(path.exists(), "{} is missing; run `make dist bench-plugins`", path.display());
        Ok(path)
    }

    /// Has `aot` compile a plugin with its default settings, unless the cache has it.
    pub fn compile(&self, file: &str, cache: &Path) -> Result<PathBuf> {
        let mut aot = Command::new(self.path("bin/aot")?);
        let path = self.path(file)?;
        let output = aot.arg("compile").arg(&path).arg("--cache-dir").arg(cache).output()?;
        ensure!(output.status.success(), "aot failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(path)
    }

    pub(crate) fn load(&self, file: &str, tier: Tier, mut settings: Settings) -> Result<Plugin> {
        let cache = (tier == Tier::Compiled).then_some(&self.cache);
        let path = match cache {
            Some(cache) => self.compile(file, cache.directory())?,
            None => self.path(file)?,
        };
        settings.timeout = Some(Duration::from_secs(600));
        let plugin = Plugin::load(Module::parse(std::fs::read(path)?)?, settings, cache)?;
        ensure!(plugin.tier() == tier, "{file} is not {}", tier.name());
        Ok(plugin)
    }
}
